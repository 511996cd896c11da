"""The parts of the page of a segmentation."""
