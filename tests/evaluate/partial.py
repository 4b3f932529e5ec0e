"""Predictions that leave samples out, and what an evaluation says of them."""

import numpy as np


def text_of(evaluation):
    return " ".join(str(evaluation).split())


def hiding(images, hidden, how="nan"):
    return np.where(hidden, np.nan, images) if how == "nan" else np.ma.array(images, mask=hidden)


def first_samples(counts):
    """Mark that many of each image's 100 samples."""
    return np.arange(100).reshape(10, 10) < np.reshape(counts, (-1, 1, 1))
