"""Check numbers that others have reported."""
