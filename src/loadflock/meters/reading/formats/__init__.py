"""Meter formats that a standard defines."""
