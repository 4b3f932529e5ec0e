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


def metric_in(plan, box, name, *, is_mask):
    """Return a DVH metric of a box's voxels or, for contours, of a lattice that is four times as fine."""
    doses = plan.dose[box]
    if not is_mask:
        # The hottest point may lie on a face of the box. All other metrics take the middles of equal cells.
        inset = 0 if name == "max" else 1 / 8
        lattice = (
            step * np.arange(part.start - 1 / 2 + inset, part.stop - 1 / 2 + 1e-9, 1 / 4)
            for part, step in zip(box, plan.spacing, strict=True)
        )
        doses = plan.at(np.meshgrid(*lattice, indexing="ij"))
    if name.startswith("D"):
        return np.percentile(doses, 100 - float(name[1:-1]), method="inverted_cdf")
    return {"mean": np.mean, "max": np.max}[name](doses)
