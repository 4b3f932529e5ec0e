"""Stated limits, in a module light enough for `--help` to import."""

MAX_GB = 8.0
"""A file that declares more decoded data than this many gigabytes is refused."""

MAX_DEFAULT_THREADS = 8
"""Memory bandwidth is saturated by about this many threads, and each holds a few blocks."""

MAX_TABLE_MB = 100
"""The largest table file, after decompression."""

MAX_TABLE_CELLS = 5_000_000
MAX_TABLE_DEPTH = 32
