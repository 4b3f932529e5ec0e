"""Pair the files of references and predictions."""
