"""One customer: the home's use, its place among the segments, its traits, bills and data faults."""
