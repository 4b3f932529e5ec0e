"""The gamma index: its criteria, and the search that computes it."""
