"""What a baseline and an output must both declare."""

import numpy as np
import pytest

import imgmetrics as im
from imgmetrics.testing.metadata import changed_fact, fact_on_one_side

PLAIN = im.Image(np.zeros((4, 4)))


@pytest.mark.parametrize("modality", [None, "CT", "DX"])
def test_a_geometry_on_one_side_is_a_change_for_every_kind_of_image(modality):
    output = im.Image(np.zeros((4, 4)), spacing=2).replace(modality=modality)
    assert "declares its geometry (spacing (2, 2))" in fact_on_one_side(PLAIN, output)


def test_a_unit_is_compared_where_both_declare_one():
    assert fact_on_one_side(PLAIN, PLAIN.replace(unit="HU")) is None
    assert "HU became BQML" in changed_fact(PLAIN.replace(unit="HU"), PLAIN.replace(unit="BQML"))
