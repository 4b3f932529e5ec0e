"""Directions in the patient, named by their letters: left, posterior, superior, and their opposites."""

import numpy as np

from imgmetrics._core.arrays import Array

LETTERS = "LPSRAI"
OPPOSITE = str.maketrans(LETTERS, "RAILPS")


def directions_of(letters: str) -> Array | None:
    """Return a unit vector for each letter, or None unless they name directions at right angles."""
    found = [LETTERS.find(letter) for letter in str(letters).upper()]
    if not found or -1 in found or len({index % 3 for index in found}) != len(found):
        return None
    return np.concatenate([np.eye(3), -np.eye(3)])[found]


def letter_of(direction: Array) -> str:
    """Return the letter of the direction that is nearest to a vector."""
    return LETTERS[np.concatenate([direction, -direction]).argmax()]
