"""The reader of TIFF, with its conventions for stacks and maps."""

import lazy_loader

# The stub beside this file lists the readers that are imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
