"""Readers of the files that hold only doses. `loaders.formats` lists them."""
