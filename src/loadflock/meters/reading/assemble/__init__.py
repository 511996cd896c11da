"""Stage 2: from readings as written to days of slots, a bucket of meters at a time."""
