"""What a baseline and an output must both declare."""

import nibabel
import numpy as np
import pytest

import imgmetrics as im
from imgmetrics.testing.metadata import changed_fact, fact_on_one_side
from tests.helpers import command
from tests.loaders.scans import write_series

PLAIN = im.Image(np.zeros((4, 4)))


@pytest.mark.parametrize("modality", [None, "CT", "DX"])
def test_a_geometry_on_one_side_is_a_change_for_every_kind_of_image(modality):
    output = im.Image(np.zeros((4, 4)), spacing=2).replace(modality=modality)
    assert "declares its geometry (spacing (2, 2))" in fact_on_one_side(PLAIN, output)


def test_a_unit_is_compared_where_both_declare_one():
    assert fact_on_one_side(PLAIN, PLAIN.replace(unit="HU")) is None
    assert "HU became BQML" in changed_fact(PLAIN.replace(unit="HU"), PLAIN.replace(unit="BQML"))


@pytest.mark.parametrize("order", [1, -1])
def test_a_dicom_slice_matches_its_export_as_a_volume_of_one_slice(here, rng, order):
    pixels = rng.integers(0, 1000, (1, 16, 20), np.int16)
    (scan,) = write_series("scan", pixels)

    def check(values, *options, z=-7):
        affine = np.array([[-0.75, 0, 0, 9], [0, -0.5, 0, -4], [0, 0, 2.5, z], [0, 0, 0, 1]])
        nibabel.save(nibabel.Nifti1Image(values.T, affine), "export.nii")
        return command("check", *(scan, "export.nii")[::order], *options)

    assert check(pixels).exit_code == 0
    assert check(pixels, "--mask", "export.nii").exit_code == 0
    changed = pixels + rng.integers(0, 9, pixels.shape, np.int16)
    largest = np.abs(changed - pixels).max()
    assert [check(changed, "--atol", atol).exit_code for atol in (largest, largest - 1)] == [0, 1]
    assert "geometry changed" in check(pixels, z=-6).output
    assert check(np.repeat(pixels, 2, axis=0)).exit_code == 1
