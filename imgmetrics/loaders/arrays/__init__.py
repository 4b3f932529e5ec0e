"""Readers of files that hold arrays."""
