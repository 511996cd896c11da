"""Sections of the forecast report."""
