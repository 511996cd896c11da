"""A module for each part of the workbench. Each has a blueprint, `pages`."""
