"""Readers of the files that hold only doses."""
