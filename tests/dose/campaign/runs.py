"""Draw one whole check from a seed, and run it."""

import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

import imgmetrics as im
from tests.dose.campaign import measurements, volumes

KINDS = {
    **dict.fromkeys(("film", "array", "profile"), (measurements.measurement_check, measurements.NUISANCES)),
    **dict.fromkeys(("secondary check", "goals"), (volumes.volume_check, volumes.NUISANCES)),
}


class Run(NamedTuple):
    seed: int
    kind: str
    nuisances: tuple
    outcome: str
    """The verdict, or "refused"."""
    words: str


def run(seed, public, *, is_faulty):
    """A faulty check has none, one or two nuisances. A sound one has none."""
    rng, kind = np.random.default_rng([seed, is_faulty]), list(KINDS)[seed % len(KINDS)]
    draw, possible = KINDS[kind]
    count = rng.choice(3, p=(0.2, 0.4, 0.4)) if is_faulty else 0
    nuisances = tuple(sorted(rng.choice(possible, count, replace=False).tolist()))
    with tempfile.TemporaryDirectory() as folder:
        while not (check := draw(kind, rng, public, Path(folder), is_faulty, nuisances)):
            pass
        reference, prediction, options = check
        try:
            # The cap saves time, and changes no pass rate.
            result = im.compare_dose(reference, prediction, max_gamma=1.01, threads=1, **options)
        except im.InputError as error:
            return Run(seed, kind, nuisances, "refused", str(error))
    return Run(seed, kind, nuisances, result.verdict, str(result.record["limits"]))


def is_wrong_pass(found):
    """ "review" also ends the command with status 0, and so counts as a pass."""
    return found.outcome in ("pass", "review")
