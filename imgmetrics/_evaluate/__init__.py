"""Evaluate data sets, batch by batch or from files."""
