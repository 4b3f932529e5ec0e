"""A seeded campaign of whole studies, in which the true difference between the models is known.

    python -m tests.evaluate.campaign STUDIES [FIRST_SEED]

runs that many studies of each design with no difference, and a quarter as many with a true lead, and prints
the tables of docs/validation.md.
"""

import itertools
import sys
from typing import NamedTuple

import numpy as np
from scipy import stats

import imgmetrics as im

TRUE_PSNR = 30
REFERENCE = np.array([[0.25, 0.5], [0.5, 0.25]])


class Design(NamedTuple):
    """Effects are standard deviations of the PSNR in dB, and are drawn anew for each model."""

    patients: int
    slices: tuple[int, ...] = (1,)
    """The patients take these numbers of slices in turn."""
    seeds: tuple[int, ...] = (1, 1)
    """The number of runs of each model."""
    patient_effect: float = 0.0
    seed_effect: float = 0.0


UNEQUAL = (1, 1, 2, 2, 3, 9)
DESIGNS = {
    "Independent images": Design(30),
    "Alike slices": Design(12, (4,), patient_effect=0.4),
    "Lucky seeds": Design(12, seeds=(3, 3), seed_effect=0.3),
    "Lucky seeds, 2 against 8": Design(10, seeds=(2, 8), seed_effect=0.3),
    "Seeds and patients alike in effect": Design(10, seeds=(5, 5), patient_effect=0.4, seed_effect=0.3),
    "Unequal patients, with seeds": Design(12, UNEQUAL, (3, 3), patient_effect=0.4, seed_effect=0.2),
    "Three models": Design(30, seeds=(1, 1, 1)),
    "Three models, with seeds": Design(12, seeds=(3, 3, 3), patient_effect=0.4, seed_effect=0.2),
}
LEADS = 0.25, 1.0


class Tally(NamedTuple):
    """Shares of the studies."""

    claimed: float
    """Any pair of models is significant."""
    naive: float
    """The same, by Wilcoxon's test over all rows."""
    found: float
    """The first model is significantly better than every other."""
    held: float
    """The share of all intervals that hold their true difference."""


def scores_of(design, rng, lead=0.0):
    """Return the patient of each image, and for each model the PSNRs by seed and image."""
    patients = np.repeat(range(design.patients), np.resize(design.slices, design.patients))
    difficulty = rng.normal(0, 2, design.patients)[patients] + rng.normal(0, 1, len(patients))
    scores = {}
    for index, seeds in enumerate(design.seeds):
        scores["abc"[index]] = (
            TRUE_PSNR
            + (0 if index else lead)
            + difficulty
            + rng.normal(0, design.patient_effect, design.patients)[patients]
            + rng.normal(0, design.seed_effect, (seeds, 1))
            + rng.normal(0, 0.2, len(patients))
            + rng.normal(0, 0.1, (seeds, len(patients)))
        )
    return patients, scores


def evaluated(scores, patients=None):
    """Score tiny images that have the given PSNRs, by model, seed and image."""
    accumulator = im.Accumulator(
        "psnr", batch_axis=0, data_range=1, subject=None if patients is None else "patient"
    )
    for model, runs in scores.items():
        for seed, psnrs in enumerate(np.atleast_2d(runs)):
            reference = np.tile(REFERENCE, (len(psnrs), 1, 1))
            factors = {"model": model, "seed": seed} | ({} if patients is None else {"patient": patients})
            accumulator.update(reference, reference + 10 ** (-psnrs[:, None, None] / 20), factors=factors)
    return accumulator.result()


def naive_p_value(first, second):
    """Take every slice of every seed as independent. The model with fewer seeds uses its own in turn."""
    shape = max(first.shape, second.shape)
    return stats.wilcoxon((np.resize(first, shape) - np.resize(second, shape)).ravel()).pvalue


def study(design, seed, lead):
    patients, scores = scores_of(design, np.random.default_rng(seed), lead)
    differences = evaluated(scores, patients if max(design.slices) > 1 else None).differences
    truths = [lead * ((each.model == "a") - (each.against == "a")) for each in differences]
    return Tally(
        any(each.significant for each in differences),
        any(naive_p_value(*pair) < 0.05 for pair in itertools.combinations(scores.values(), 2)),
        sum(each.significant and each.model == "a" and each.lead > 0 for each in differences)
        == len(scores) - 1,
        np.mean(
            [
                each.interval[0] <= true <= each.interval[1]
                for each, true in zip(differences, truths, strict=True)
            ]
        ),
    )


def tally(design, seeds, lead=0.0):
    return Tally(*np.mean([study(design, seed, lead) for seed in seeds], axis=0))


def share_of_means_held(design, seeds):
    """Return how often the interval of one model's mean holds the true mean."""
    held = []
    for seed in seeds:
        patients, scores = scores_of(design._replace(seeds=(1,)), np.random.default_rng(seed))
        low, high = evaluated(scores, patients).models["a"].interval["psnr"]
        held.append(low <= TRUE_PSNR <= high)
    return np.mean(held)


def print_row(*cells):
    print(
        "|", " | ".join(cell if isinstance(cell, str) else f"{cell:.1%}" for cell in cells), "|", flush=True
    )


def print_header(*cells):
    print_row(*cells)
    print("|" + "---|" * len(cells))


def main(count, first=0):
    seeds = range(first, first + count)
    powers = (f"Power at {lead:g} dB" for lead in LEADS)
    print_header("Design", "False claims", "Naive test", *powers, "Interval holds")
    for name, design in DESIGNS.items():
        null = tally(design, seeds)
        found = (tally(design, seeds[: count // 4], lead).found for lead in LEADS)
        print_row(name, null.claimed, null.naive, *found, null.held)
    print()
    print_header("Subjects", "One image each", "Unequal patients")
    for patients in (3, 6, 12, 30):
        designs = Design(patients), Design(patients, UNEQUAL[::-1])
        print_row(str(patients), *(share_of_means_held(design, seeds) for design in designs))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
