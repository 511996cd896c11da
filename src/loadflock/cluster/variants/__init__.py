"""Other forms of fuzzy c-means. Each changes the memberships, the rows or the distance."""
