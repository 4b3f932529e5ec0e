"""Read EGSnrc's .3ddose: the numbers of voxels, their boundaries, the doses and their uncertainties."""

import math
from dataclasses import replace

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.errors import InputError
from imgmetrics._core.geometry import MILLIMETRES, Geometry
from imgmetrics._core.image import Image
from imgmetrics.loaders.formats import Format
from imgmetrics.loaders.numbers import count_words, fortran_numbers_in
from imgmetrics.loaders.request import Request
from imgmetrics.loaders.tables import pieces_of_text, unfinished

_SHORTEST_NUMBER = len("0 ")


def read(request: Request) -> Image:
    """Read the doses at the voxels' centres. No unit is stated."""
    numbers = _Numbers(request)
    given = numbers.take(3, "numbers of voxels")
    if not (np.isfinite(given) & (given >= 1) & (given == given.round())).all():
        raise request.damaged("it does not start with the numbers of voxels along x, y and z")
    counts = [int(count) for count in given]
    request.admit(counts[::-1], 8, can_hold=8 * request.size / _SHORTEST_NUMBER)
    centres, spacing, widths = [], [], []
    for letter, count in zip("xyz", counts, strict=True):
        edges = numbers.take(count + 1, f"boundaries along {letter}") * MILLIMETRES["cm"]
        if not (np.isfinite(edges).all() and (np.diff(edges) > 0).all()):
            raise request.damaged(f"its {count + 1:,} boundaries along {letter} do not rise")
        centres.append((edges[:-1] + edges[1:]) / 2)
        spacing.append(float(np.diff(centres[-1] if count > 1 else edges).mean()))
        widths.append(tuple(np.diff(edges).tolist()))
    doses = numbers.take(math.prod(counts), "doses")
    uncertainties = numbers.count_rest()
    if uncertainties not in (0, doses.size):
        raise request.damaged(f"it has {doses.size:,} doses, but {uncertainties:,} uncertainties after them")
    if not (uncertainties or numbers.last_piece[-1].isspace()):
        raise unfinished(request.name)
    geometry = Geometry.at(centres[::-1], counts[::-1])
    geometry = replace(geometry, spacing=tuple(spacing[::-1]), widths=tuple(widths[::-1]))
    return Image(doses.reshape(counts[::-1]), axes="ZYX").replace(geometry=geometry)


class _Numbers:
    """The numbers of a file in their order. Lines mean nothing, as each compiler breaks them elsewhere."""

    def __init__(self, request: Request) -> None:
        self._request, self._pieces = request, pieces_of_text(request, " \t\n")
        self._unused: Array = np.zeros(0)
        self.last_piece = ""

    def take(self, count: int, what: str) -> Array:
        taken, done = np.empty(count), 0
        while done < count:
            if not self._unused.size:
                self.last_piece = next(self._pieces, "")
                if not self.last_piece:
                    raise self._request.damaged(f"it ends after {done:,} of its {count:,} {what}")
                self._unused = self._parsed(self.last_piece)
            part, self._unused = np.split(self._unused, [count - done])
            taken[done : done + part.size] = part
            done += part.size
        return taken

    def count_rest(self) -> int:
        return self._unused.size + sum(map(count_words, self._pieces))

    def _parsed(self, piece: str) -> Array:
        try:
            return fortran_numbers_in(piece)
        except ValueError:  # its text is not passed on, as it quotes the file
            raise InputError(
                f"{self._request.name} holds something other than numbers with decimal points and with "
                "spaces between them, so it is not a .3ddose file as EGSnrc writes it. Copy it again."
            ) from None


FORMATS = (Format(".3ddose", None, read, suffixes=(".3ddose",)),)
