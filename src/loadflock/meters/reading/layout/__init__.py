"""Stage 1: from a table's headings and a sample to readings as written."""
