"""The reader of TIFF, with its conventions for stacks and maps."""
