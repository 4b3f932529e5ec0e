"""Stated limits, in a module light enough for `--help` to import."""

MAX_GB = 8.0
"""A file that declares more decoded data than this many gigabytes is refused."""

MAX_DEFAULT_THREADS = 8
"""Memory bandwidth is saturated by about this many threads, and each holds a few blocks."""
