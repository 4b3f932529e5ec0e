"""Regression tests of images. pytest imports this for every run, so it loads nothing until it is used."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
