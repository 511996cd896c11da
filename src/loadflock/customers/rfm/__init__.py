"""Recency, frequency and money from sales lines."""
