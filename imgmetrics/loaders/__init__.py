"""Read image files into one loaded form: pages first, channels last, stored precision."""

from imgmetrics.loaders.formats import load

__all__ = ["load"]
