"""Stage 1: from a table's headings and a sample to a reading plan, and by it to readings."""
