"""Find the causes of the errors in a pair."""
