"""Compare one pair."""
