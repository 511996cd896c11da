"""Text cells to dates and numbers."""
