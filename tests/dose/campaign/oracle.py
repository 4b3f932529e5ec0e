"""Plain calculations that tell a faulty check from a sound one. They share no code with the package."""

import itertools

import numpy as np

PERCENT, DISTANCE_MM, CUTOFF = 3, 2, 0.1


def most_pass_rate(measured, positions, plan, counted=True):
    """Return an upper bound of the pass rate at 3%/2 mm.

    A point surely fails if its dose is over 3% away from all of the plan within 2 mm along each axis. A dose
    that is linear between voxels has its extremes in that box on a corner, or where a voxel's plane cuts it.
    """
    maximum, cuts = measured.max(), []
    is_analysed = (measured >= CUTOFF * maximum) & counted
    for along, step in zip(positions, plan.spacing, strict=True):
        low, high = along[is_analysed] - DISTANCE_MM, along[is_analysed] + DISTANCE_MM
        count = int(2 * DISTANCE_MM / step) + 1
        cuts.append([low, high, *(np.minimum((np.ceil(low / step) + n) * step, high) for n in range(count))])
    doses = np.array([plan.at(corner) for corner in itertools.product(*cuts)])
    gaps = np.maximum(doses.min(axis=0) - measured[is_analysed], measured[is_analysed] - doses.max(axis=0))
    return 100 * np.mean(gaps <= PERCENT / 100 * maximum) if gaps.size else 100


def doses_in(plan, box, *, is_mask):
    """Return the doses of a box's voxels or, for contours, those on a lattice that is four times as fine."""
    if is_mask:
        return plan.dose[box].ravel()
    lattice = (
        step * np.arange(part.start - 3 / 8, part.stop - 1 / 2, 1 / 4)
        for part, step in zip(box, plan.spacing, strict=True)
    )
    return plan.at(np.meshgrid(*lattice, indexing="ij")).ravel()


def metric_of(doses, name):
    if name.startswith("D"):
        return np.percentile(doses, 100 - float(name[1:-1]), method="inverted_cdf")
    return {"mean": np.mean, "max": np.max}[name](doses)
