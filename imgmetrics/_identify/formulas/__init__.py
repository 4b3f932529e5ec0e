"""Search for the formula behind a number."""
