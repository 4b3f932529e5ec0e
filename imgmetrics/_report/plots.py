"""The figure class, the colours and the saving that all plots share."""

import io
import warnings

import matplotlib as mpl
import numpy as np
from matplotlib.colors import Colormap, ListedColormap
from matplotlib.figure import Figure

from imgmetrics._core.marks import MARK

DPI = 100
ERROR_LABEL = "prediction - reference"
INK = "#2166ac"


class Plot(Figure):
    """A figure that needs no pyplot, and shows itself in a notebook."""

    def _repr_png_(self) -> bytes:
        return as_bytes(self, "png")


def error_colours() -> Colormap:
    """Return a blue to red map that colour-blind readers can read. Uncounted samples are grey."""
    return mpl.colormaps["RdBu_r"].with_extremes(bad="#b0b0b0")


def gamma_colours() -> Colormap:
    """Return the colours for gamma from 0 to 2. Blues pass and reds fail, with a sharp step at 1."""
    passing, failing = np.linspace(0.1, 0.6, 128), np.linspace(0.5, 1, 128)
    return ListedColormap(np.concatenate([mpl.colormaps["Blues"](passing), mpl.colormaps["OrRd"](failing)]))


def as_bytes(figure: Figure, kind: str, dpi: int = DPI) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a font may lack a letter of a file's name
        figure.savefig(buffer, format=kind, dpi=dpi, metadata={"Creator": MARK})
    return buffer.getvalue()
