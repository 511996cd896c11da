"""Frames and documents to files."""
