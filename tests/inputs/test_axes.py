import imagecodecs
import nibabel
import numpy as np
import PIL.Image
import pytest
import SimpleITK
import tifffile
import xarray as xr
import zarr
from scipy import ndimage
from skimage.metrics import structural_similarity

import imgmetrics as im
from imgmetrics._report.planes import Planes
from tests.helpers import command, precisely


def noisy(rng, shape):
    x = ndimage.gaussian_filter(rng.random(shape), 1)
    x = np.uint8(255 * (x - x.min()) / np.ptp(x))
    return x, np.uint8((x + rng.normal(0, 9, shape)).clip(0, 255))


def write_itk(path, zyx, spacing=(1, 1, 3)):
    volume = SimpleITK.GetImageFromArray(zyx, isVector=False)
    volume.SetSpacing(spacing)
    SimpleITK.WriteImage(volume, path)
    return path


def mean_ssim(x, y, **options):
    scores = [structural_similarity(*pair, **options) for pair in zip(x, y, strict=True)]
    return pytest.approx(np.mean(scores), abs=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {"metrics": "psnr,ssim,ms_ssim,gmsd,haarpsi,vifp"},
        {"metrics": "rmse,ssim", "by_slice": True, "per_slice": True, "crop": 9},
        {"preset": "fastmri"},
        {"preset": "matlab-builtin", "crop": 60},
        {"metrics": "ssim", "downsample": True},
    ],
    ids=str,
)
def test_a_volume_is_the_same_in_mha_and_nifti(here, rng, options):
    x, y = noisy(rng, (12, 180, 176))
    expected = im.compare(x, y, **options)
    for suffixes in ((".mha", ".mha"), (".nii.gz", ".nii.gz"), (".nii.gz", ".mha")):
        found = im.compare(write_itk(f"x{suffixes[0]}", x), write_itk(f"y{suffixes[1]}", y), **options)
        assert found.conventions["samples"] == expected.conventions["samples"]
        assert [found.metrics, *found.per_slice] == [
            pytest.approx(values, abs=1e-6) for values in (expected.metrics, *expected.per_slice)
        ]


def test_pictures_show_the_same_plane_in_any_order(here, rng):
    x, y = noisy(rng, (5, 30, 40))
    pictures = []
    for pair in ((x, y), (write_itk("x.nii", x), write_itk("y.nii", y))):
        planes = Planes(im.compare(*pair)._worst_pair()[0])
        pictures.append((planes.worst().label, planes.picture(planes.worst(), 1).error.tolist()))
    worst = ((y - x.astype(float)) ** 2).sum(axis=(1, 2)).argmax()
    assert pictures == [(f"slice {worst}", (y - x.astype(float))[worst].tolist())] * 2


def test_four_bare_axes_are_refused_until_they_are_named(rng):
    x, y = noisy(rng, (8, 3, 20, 21))
    for pair, options in (
        ((x, y), {}),
        ((x, y), {"channel_axis": 1}),
        ((im.Image(x, channel_axis=1), y), {}),
        ((np.moveaxis(x, 1, -1), np.moveaxis(y, 1, -1)), {}),
    ):
        with pytest.raises(im.InputError, match=r"axes=.*batch_axis=0"):
            im.ssim(*pair, **options)
    expected = mean_ssim(x, y, channel_axis=0)
    for options in ({"axes": "nchw"}, {"batch_axis": 0, "channel_axis": 1}, {"batch_axis": 0, "axes": "CHW"}):
        assert im.ssim(x, y, **options) == expected == im.evaluate(x, y, **options)["ssim"]
    assert im.evaluate(x, y, axes="CHW")["ssim"] == expected == im.ssim(im.Image(x, axes="NCHW"), y)
    assert im.ssim(x[:1], y[:1], channel_axis=1) == mean_ssim(x[:1], y[:1], channel_axis=0)


def test_no_window_spans_time(here, rng):
    x, y = noisy(rng, (9, 20, 21))
    for name, frames in (("x", x), ("y", y)):
        (here / f"{name}.png").write_bytes(imagecodecs.apng_encode(frames, photometric="gray"))
        tifffile.imwrite(f"{name}.ome.tif", frames, metadata={"axes": "TYX"})
        nibabel.Nifti1Image(frames.T[:, :, None], np.eye(4)).to_filename(f"{name}.nii")
        first, *others = map(PIL.Image.fromarray, frames)
        first.save(f"{name}.webp", save_all=True, append_images=others, lossless=True)
    for suffix in (".png", ".ome.tif", ".nii", ".webp"):
        result = im.compare(f"x{suffix}", f"y{suffix}", metrics="ssim", per_slice=True)
        assert (result["ssim"], len(result.per_slice)) == (mean_ssim(x, y), 9)
        assert "9 frames" in repr(result)
    assert im.ssim("x.png", y) == im.ssim(x, y, axes="TYX") == mean_ssim(x, y)


@pytest.mark.parametrize("metric", [im.gmsd, im.haarpsi, im.vifp])
def test_a_metric_with_its_own_colour_asks_about_a_first_axis_of_three(rng, metric):
    x, y = noisy(rng, (3, 50, 60))
    with pytest.raises(im.InputError, match='axes="CHW"'):
        metric(x, y)
    assert metric(x, y, axes="CHW") == precisely(metric(np.moveaxis(x, 0, -1), np.moveaxis(y, 0, -1)))
    assert metric(x, y, axes="DHW") == precisely(np.mean(list(map(metric, x, y))))


def test_sides_are_matched_by_name(here, rng):
    x = rng.integers(0, 4000, (3, 3, 8, 9), np.uint16)
    tifffile.imwrite("a.ome.tif", x, photometric="minisblack", metadata={"axes": "TZYX"})
    tifffile.imwrite("b.ome.tif", x.swapaxes(0, 1), photometric="minisblack", metadata={"axes": "ZTYX"})
    assert im.rmse("a.ome.tif", "b.ome.tif") == im.rmse("a.ome.tif", x.T, axes="XYZT") == 0
    with pytest.raises(im.InputError, match="TYX"):
        im.rmse(im.Image(x[0], axes="ZYX"), im.Image(x[0], axes="TYX"))


@pytest.mark.parametrize("dims", [("y", "x"), ("north", "east")])
def test_xarray_is_matched_by_its_dimensions_and_labels(rng, dims):
    x, y, mask = (
        xr.DataArray(each, dims=dims, coords={dims[0]: np.arange(6.0)}) for each in rng.random((3, 6, 6))
    )
    mask = mask > 0.5
    expected = precisely(float(abs(x - y).where(mask).mean()))
    assert (
        im.mae(x, y, mask=mask.T)
        == im.mae(x, y.T, mask=mask)
        == im.mae(x, y[::-1], mask=mask[::-1].T)
        == expected
    )
    assert im.mae(x.expand_dims(time=2), y.expand_dims(time=2).T, mask=mask.T) == expected
    with pytest.raises(im.InputError, match="reindex_like"):
        im.mae(x, y[[1, 0, 2, 3, 4, 5]])


def test_a_mask_may_lack_the_axes_that_are_not_spatial(rng):
    x, y = rng.random((2, 3, 3, 5, 5))
    mask, errors = rng.random(x.shape) < 0.7, abs(x - y)
    for part in (mask, mask[:, :1], mask[:1], mask[:1, :1]):
        counts = np.broadcast_to(part, x.shape)
        expected = precisely(np.mean([error[own].mean() for error, own in zip(errors, counts, strict=True)]))
        assert im.mae(x, y, mask=part, axes="NCHW") == expected
    assert im.mae(x, y, mask=mask[0, 0], axes="NCHW") == expected
    assert im.mae(x, y, mask=im.Image(mask[0, 0].T, axes="XY"), axes="NCHW") == expected


def test_an_array_that_runs_against_a_medical_file_is_refused(here):
    z, y, x = np.ogrid[:24, :24, :24]
    dose = 60 * np.exp(-((z - 8) ** 2 / 90 + (y - 12) ** 2 / 40 + (x - 15) ** 2 / 20))
    write_itk("dose.nii.gz", dose, (2, 2, 2))
    for compare in (im.rmse, im.gamma, im.compare_dose):
        for pair in (("dose.nii.gz", dose), (dose, "dose.nii.gz")):
            with pytest.raises(im.InputError, match='axes="ZYX"'):
                compare(*pair)
    for array, axes in ((dose, "ZYX"), (dose.T, None)):
        for pair in (("dose.nii.gz", array), (array, "dose.nii.gz")):
            assert (im.rmse(*pair, axes=axes), im.gamma(*pair, axes=axes).pass_rate) == (0, 100)
    organ = np.broadcast_to(x > 15, dose.shape)
    assert im.dvh("dose.nii.gz", organ, axes="ZYX").metric("mean") == precisely(dose[organ].mean())
    assert im.mae("dose.nii.gz", 2 * dose, mask=organ, axes="ZYX") == precisely(dose[organ].mean())
    with pytest.raises(im.InputError, match=r'reversed.*axes="ZYX"'):
        im.rmse(write_itk("thin.nii", dose[:9]), dose[:9])
    np.save("dose.npy", dose)
    assert "--axes ZYX" in command("dose", "dose.nii.gz", "dose.npy").output
    assert "100.00%" in command("dose", "dose.nii.gz", "dose.npy", "--axes", "zyx").output


@pytest.mark.parametrize("layout", ["0.2", "bioformats2raw"])
def test_old_and_nested_ome_zarr_know_their_axes(here, rng, layout):
    values = rng.integers(0, 255, (1, 2, 4, 9, 8), np.uint8)
    group = zarr.open_group("image.zarr", zarr_format=2)
    if layout == "bioformats2raw":
        group.attrs["bioformats2raw.layout"] = 3
        group = group.create_group("0")
    for level in (0, 1):
        group.create_array(str(level), data=values[..., :: level + 1, :: level + 1])
    group.attrs["multiscales"] = [{"version": "0.2", "datasets": [{"path": "0"}, {"path": "1"}]}]
    image = im.load("image.zarr")
    assert (image.axes, image.pixels.tolist()) == ("ZYXC", np.moveaxis(values[0], 0, -1).tolist())


def test_the_rounding_of_a_qform_is_one_grid(here, rng):
    values, angle = rng.random((64, 64, 40), np.float32), np.radians(4)
    affine = np.diag([-4.0, 4, 4, 1])
    affine[1:3, 1:3] = 4 * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    for name in ("sform", "qform"):
        volume = nibabel.Nifti1Image(values, None)
        getattr(volume, f"set_{name}")(affine, code=1)
        volume.to_filename(f"{name}.nii")
    assert im.rmse("sform.nii", "qform.nii") == 0
    assert im.compare_dose("sform.nii", "qform.nii", search="voxel").conventions["resampled"] is None


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"axes": "HWQ"}, "a different letter"),
        ({"axes": "YHX"}, "a different letter"),
        ({"axes": "NCHW"}, "fits no input"),
        ({"axes": "CHW", "channel_axis": -1}, "disagree"),
        ({"axes": "DHW", "batch_axis": 0}, "disagree"),
    ],
)
def test_axes_that_cannot_be_meant_are_refused(options, words):
    with pytest.raises(im.InputError, match=words):
        im.mse(np.ones((3, 5, 6)), np.ones((3, 5, 6)), **options)


def test_a_wrong_channel_axis_is_named_as_the_cause_of_a_small_plane(rng):
    x = rng.random((64, 64, 3))
    with pytest.raises(im.InputError, match=r"64 x 3 in each of 64 channels\. Check axes"):
        im.ssim(x, x, axes="CHW")
