"""Segments of homes: meter features in; household names, load curves and seasons on top."""
