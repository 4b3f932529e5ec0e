"""The one pass behind the pixel metrics: its sums, its plain definition and its kernels."""
