"""`cluster` and `assign` for any customer table."""
