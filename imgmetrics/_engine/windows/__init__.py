"""Sliding windows and filters: their plain definitions and their kernels."""
