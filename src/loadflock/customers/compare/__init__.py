"""Ways of fitting fuzzy c-means, tried side by side on one table."""
