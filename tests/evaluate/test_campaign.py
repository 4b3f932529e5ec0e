"""A quick sample of the campaign of studies, whose full figures are in docs/validation.md."""

import numpy as np
import pytest
from scipy import stats

from tests.evaluate.campaign import DESIGNS, Design, evaluated, scores_of, share_of_means_held, tally
from tests.helpers import precisely


def most_by_chance(count, rate):
    """Return the share that a sample of this size exceeds once in a thousand times, at this true rate."""
    return stats.binom.isf(0.001, count, rate) / count


def test_the_images_have_the_planned_scores(rng):
    patients, scores = scores_of(DESIGNS["Unequal patients, with seeds"], rng)
    for name, summary in evaluated(scores, patients).models.items():
        assert [each["psnr"] for each in summary.images.values()] == precisely(list(scores[name].ravel()))
        assert (summary.subject_count, len(summary.repeats)) == (12, 3)


def test_chance_seldom_makes_a_lead():
    tallies = [tally(design, range(25)) for design in DESIGNS.values()]
    claimed, naive, _, held = np.mean(tallies, axis=0)
    assert max(each.claimed for each in tallies) <= most_by_chance(25, 0.05)
    assert max(claimed, 1 - held) <= most_by_chance(25 * len(DESIGNS), 0.05) < naive


@pytest.mark.parametrize("name", DESIGNS)
def test_a_large_lead_is_found(name):
    assert tally(DESIGNS[name], range(3), lead=8).found == 1  # claiming nothing would not do


def test_the_interval_of_a_mean_holds_with_three_subjects():
    assert 1 - share_of_means_held(Design(3), range(200)) <= most_by_chance(200, 0.05)
