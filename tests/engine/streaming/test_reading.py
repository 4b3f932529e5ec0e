import json
import os
import pickle

import h5py
import numcodecs
import numpy as np
import pytest
import tifffile
import zarr

import imgmetrics as im
from imgmetrics._core.source import is_streamed
from imgmetrics.loaders.formats import read_file
from tests.engine.streaming.files import WRITERS, volumes, written


def streamed(path):
    image = read_file(path, None, stream_above=0)
    assert is_streamed(image.source)
    return image


def assert_regions_are(source, truth, rng, count=12):
    assert (source.shape, source.dtype) == (truth.shape, truth.dtype)
    regions = [
        tuple(slice(*sorted(rng.choice(size + 1, 2, False))) for size in truth.shape) for _ in range(count)
    ]
    for region in [*regions, (slice(None),) * truth.ndim]:
        np.testing.assert_array_equal(source[region], truth[region], strict=True)


@pytest.mark.parametrize("kind", WRITERS)
def test_any_region_is_that_of_the_array_written(kind, tmp_path, rng):
    volume, _ = volumes(rng)
    path = written(tmp_path, kind, "a", volume)
    assert_regions_are(streamed(path).source, volume, rng)
    assert_regions_are(pickle.loads(pickle.dumps(streamed(path).source)), volume, rng, 1)
    np.testing.assert_array_equal(im.load(path).pixels, volume, strict=True)


@pytest.mark.parametrize("shape", [(900_000,), (3, 300_000), (700, 900), (4, 300, 1100), (40, 50, 60, 3)])
def test_raw_regions_with_long_and_short_gaps(shape, tmp_path, rng):
    values = rng.random(shape, np.float32)
    assert_regions_are(streamed(written(tmp_path, "c.npy", "a", values)).source, values, rng)


def test_every_public_tiff_streams_as_it_loads(shared_data, rng):
    count = 0
    for path in sorted((shared_data / "formats" / "tiff").rglob("*.tif*")):
        try:
            whole = im.load(path)
        except im.InputError:
            with pytest.raises(im.InputError):
                _ = read_file(path, None, stream_above=0).pixels
            continue
        image = read_file(path, None, stream_above=0)
        count += is_streamed(image.source)
        assert (image.channel_axis, image.channel_names) == (whole.channel_axis, whole.channel_names), path
        assert_regions_are(image.source, whole.pixels, rng, 3)
    assert count > 30


@pytest.mark.parametrize("options", [{"ome": True}, {"imagej": True}, {"ome": True, "compression": "lzw"}])
def test_channels_of_a_hyperstack_go_last(options, tmp_path, rng):
    values = rng.integers(0, 4000, (2, 3, 2, 9, 11), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", values, metadata={"axes": "TZCYX"}, **options)
    image = streamed(tmp_path / "a.tif")
    assert image.channel_axis == -1
    assert_regions_are(image.source, np.moveaxis(values, 2, -1), rng)


@pytest.mark.parametrize("version", [2, 3])
def test_ome_zarr_gives_its_full_resolution_with_channels_last(version, tmp_path, rng):
    values = rng.integers(0, 4000, (1, 2, 5, 8, 8), np.uint16)
    kinds = "time", "channel", "space", "space", "space"
    axes = [{"name": name, "type": kind} for name, kind in zip("tczyx", kinds, strict=True)]
    pyramid = {"multiscales": [{"axes": axes, "datasets": [{"path": "s0"}, {"path": "s1"}]}]}
    path = tmp_path / "a.ome.zarr"
    group = zarr.create_group(
        path, zarr_format=version, attributes={"ome": pyramid} if version == 3 else pyramid
    )
    group.create_array("s0", data=values)
    group.create_array("s1", data=values[..., ::2, ::2])
    assert_regions_are(streamed(path).source, np.moveaxis(values[0], 0, -1), rng)
    assert (im.load(path).channel_axis, im.load(path, key="s1").shape) == (-1, (5, 4, 4, 2))


def test_a_zarr_group_needs_a_key_only_among_several_arrays(tmp_path):
    group = zarr.create_group(tmp_path / "a.zarr")
    group.create_array("raw/ct", data=np.ones((2, 2)))
    assert im.load(tmp_path / "a.zarr").pixels.sum() == 4
    group.create_array("labels", data=np.ones((3, 2)))
    with pytest.raises(im.InputError, match=r"labels.*raw/ct"):
        im.load(tmp_path / "a.zarr")
    assert im.load(tmp_path / "a.zarr", key="labels").shape == (3, 2)


@pytest.mark.parametrize("role", ["filters", "compressor"])
def test_pickles_in_zarr_are_never_loaded(role, tmp_path, monkeypatch):
    path = written(tmp_path, "v2.zarr", "a", np.ones((2, 2, 2)))
    metadata, codec = json.loads((path / ".zarray").read_text()), numcodecs.Pickle().get_config()
    (path / ".zarray").write_text(json.dumps(metadata | {role: [codec] if role == "filters" else codec}))
    with pytest.raises(im.InputError, match="pickles, which are never loaded"):
        im.load(path)
    zarr.create_group(tmp_path / "group", zarr_format=2)
    path.rename(tmp_path / "group" / "a")
    monkeypatch.setattr(numcodecs.Pickle, "decode", lambda *_: pytest.fail("unpickled"))
    with pytest.raises(im.InputError):
        im.load(tmp_path / "group")


def test_a_size_that_the_files_cannot_account_for_is_refused(tmp_path):
    zarr.create_array(tmp_path / "a.zarr", shape=(10**5,) * 3, chunks=(64,) * 3, dtype="u2")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("a", (10**5,) * 3, "u2", chunks=(64,) * 3)
    for name in ("a.zarr", "a.h5"):
        with pytest.raises(im.InputError, match="over the size limit"):
            im.mse(tmp_path / name, tmp_path / name)


@pytest.mark.parametrize("kind", ["c.npy", "pages.tif", "one_header.tif", "tiles.tif", "chunks.h5"])
def test_a_truncated_file_is_refused(kind, tmp_path, rng, small_slabs):
    whole, cut = (
        written(tmp_path, kind, role, volume) for role, volume in zip("ab", volumes(rng), strict=True)
    )
    os.truncate(cut, cut.stat().st_size * 3 // 4)
    with pytest.raises(im.InputError, match=f"{cut.name} is truncated"):
        im.mse(whole, cut)


def test_a_damaged_chunk_names_its_image(tmp_path, rng, small_slabs):
    volume, _ = volumes(rng)
    path = written(tmp_path, "v3.zarr", "a", volume)
    (path / "c/1/1/1").write_bytes(b"noise")
    with pytest.raises(im.InputError, match=r"a_v3\.zarr is truncated or damaged"):
        im.mse(volume, path)


def test_a_file_that_changes_midway_is_refused(tmp_path, rng, small_slabs):
    x, y = volumes(rng)
    path = written(tmp_path, "c.npy", "a", x)
    with pytest.raises(im.InputError, match="changed while it was being read"):
        im.compare(path, y, threads=1, progress=lambda *_: os.utime(path, (1, 1)))


@pytest.mark.parametrize("options", [{}, {"imagej": True, "metadata": {"axes": "ZYX"}}, {"byteorder": ">"}])
def test_a_long_run_of_pages_with_or_without_one_appended(options, tmp_path, rng):
    values, path = rng.integers(0, 4000, (151, 6, 7), np.uint16), tmp_path / "a.tif"
    tifffile.imwrite(path, values[:150], **options)
    assert_regions_are(streamed(path).source, values[:150], rng)
    np.testing.assert_array_equal(im.load(path).pixels, values[:150])
    tifffile.imwrite(path, values[150], append="force", metadata=None)
    assert_regions_are(streamed(path).source, values, rng)
