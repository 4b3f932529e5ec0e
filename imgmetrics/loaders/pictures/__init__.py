"""Readers of everyday and HDR pictures."""
