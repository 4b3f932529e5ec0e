"""Check a table of results without its images."""
