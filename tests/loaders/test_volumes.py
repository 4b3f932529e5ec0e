import gzip
import sys
from pathlib import Path

import h5py
import nibabel
import numpy as np
import pytest
from scipy import io

import imgmetrics as im

VALUES = np.arange(24, dtype=np.int16).reshape(2, 3, 4)
AFFINE = np.array([[2, 0, 0, 10], [0, 3, 0, 20], [0, 0, 4, 30], [0, 0, 0, 1.0]])


def test_hdf5_by_key_and_in_fastmris_layout(here, rng):
    volume = rng.random((2, 8, 8)).astype(">f4")
    with h5py.File("truth.h5", "w") as file:
        file.update(kspace=volume.astype("c8") * 1j, reconstruction_rss=volume, ismrmrd_header="<xml/>")
    with h5py.File("model.h5", "w") as file:
        file["reconstruction"] = volume + 0.5
    with pytest.raises(im.InputError, match="'kspace', 'reconstruction_rss'"):
        im.load("truth.h5")
    assert np.array_equal(im.load("truth.h5", key="/kspace"), volume * 1j)
    for options in ({"preset": "fastmri"}, {"reference_key": "reconstruction_rss"}):
        assert im.rmse("truth.h5", "model.h5", **options) == pytest.approx(0.5)


def test_hdf5_never_reads_other_files(here):
    Path("private").write_bytes(bytes(8))
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("x", (8,), "u1", external=[("private", 0, 8)])
    with pytest.raises(im.InputError, match="other files"):
        im.load("a.h5")


@pytest.mark.parametrize(
    "values", [VALUES, VALUES / 2, VALUES > 5, VALUES * 1j], ids=lambda values: values.dtype.name
)
def test_matlab_files_keep_matlabs_axes_and_type(here, values):
    io.savemat("5.mat", {"x": values, "title": "text"}, do_compression=True)
    stored = values.T.astype("u1") if values.dtype == bool else values.T
    with h5py.File("7.mat", "w", userblock_size=512) as file:
        file["x"] = (
            np.rec.fromarrays([stored.real, stored.imag], names="real,imag")
            if values.dtype.kind == "c"
            else stored
        )
        file["x"].attrs["MATLAB_class"] = np.bytes_("logical" if values.dtype == bool else "double")
    with Path("7.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    for name in ("5.mat", "7.mat"):
        assert im.load(name).dtype == values.dtype
        assert np.array_equal(im.load(name), values)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
def test_nifti_is_scaled_and_placed_in_the_patient(here, name, kind):
    volume = kind(VALUES, AFFINE)
    volume.header.set_slope_inter(0.5, -3)
    volume.to_filename(name)
    image = im.load(name)
    assert np.array_equal(image, VALUES * 0.5 - 3)
    assert (image.geometry.spacing, image.channel_axis) == ((2, 3, 4), None)
    assert image.geometry.position_of((1, 2, 3)) == (-12, -26, 42)


@pytest.mark.parametrize("orientation", [[[0, -1], [1, 1], [2, 1]], [[2, 1], [0, -1], [1, -1]]])
def test_one_grid_in_another_orientation_is_reordered_and_another_grid_refused(here, orientation):
    nibabel.Nifti1Image(VALUES, AFFINE).to_filename("a.nii")
    nibabel.Nifti1Image(VALUES, AFFINE).as_reoriented(np.array(orientation)).to_filename("b.nii")
    nibabel.Nifti1Image(np.uint8(VALUES < 3), AFFINE).as_reoriented(np.array(orientation)).to_filename(
        "mask.nii"
    )
    nibabel.Nifti1Image(VALUES, AFFINE + np.eye(4, k=3) * 0.2).to_filename("c.nii")
    assert im.max_error("a.nii", "b.nii") == 0
    assert im.max_error("a.nii", 2 * VALUES, mask="mask.nii") == 2
    with pytest.raises(im.InputError, match=r"0\.2 mm apart"):
        im.mse("a.nii", "c.nii")


def test_damaged_files_are_refused(here, rng):
    values = rng.random((9, 9, 9))
    io.savemat("a.mat", {"x": values})
    with h5py.File("a.h5", "w") as file:
        file["x"] = values
    for name in ("a.nii", "a.nii.gz"):
        nibabel.Nifti1Image(values, AFFINE).to_filename(name)
    for path in list(here.iterdir()):
        path.write_bytes(path.read_bytes()[:-6])
        with pytest.raises(im.InputError, match=f"{path} is truncated"):
            im.load(path)
    Path("b.gz").write_bytes(gzip.compress(b"text"))
    with pytest.raises(im.InputError, match=r"gzip.*Unpack it"):
        im.load("b.gz")


def test_a_missing_extra_names_its_install_command(here, monkeypatch):
    nibabel.Nifti1Image(VALUES, AFFINE).to_filename("a.nii")
    monkeypatch.setitem(sys.modules, "nibabel", None)
    with pytest.raises(im.InputError, match=r"pip install .*\[medical\]"):
        im.load("a.nii")


@pytest.mark.parametrize(
    "text",
    [
        ",data\n5,1.5\n9,2\n",
        "Patient 7\r\n\r\n;Data;\r\n5;1,5;\r\n;;\r\n9;2;\r\n",
        '""\t"data"\r5\t1.5\r \r9\t2',
    ],
)
def test_openkbp_doses_as_spreadsheets_save_them(text, here):
    (here / "dose.csv").write_bytes(text.encode())
    dose = im.load("dose.csv").pixels.ravel()
    assert (dose[5], dose[9], dose.sum()) == (1.5, 2, 3.5)


@pytest.mark.parametrize("text", [",data\n5,\n9,2\n", ",data\n5,\n9,\n"])
def test_an_openkbp_dose_with_empty_cells_is_not_taken_for_a_mask(text, here):
    (here / "dose.csv").write_text(text)
    with pytest.raises(im.InputError, match=r"every cell|no doses"):
        im.load("dose.csv")
