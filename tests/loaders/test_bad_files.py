import functools
import pickle
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import imagecodecs
import numpy as np
import OpenEXR
import PIL.Image
import PIL.ImageFile
import pytest
import scipy.io
import tifffile
from astropy.io import fits

import imgmetrics as im
from tests.helpers import ROOT, run_python, write_png
from tests.loaders.scans import PICTURE_WRITERS

FRAMES = np.random.default_rng(0).integers(0, 256, (3, 16, 16, 3), np.uint8)


def save_with_pillow(name):
    first, *others = map(PIL.Image.fromarray, FRAMES)
    first.save(name, **({} if name.endswith(("jpg", "bmp")) else {"save_all": True, "append_images": others}))


WRITERS = {
    "a.png": lambda name: write_png(name, FRAMES[0]),
    "animated.png": lambda name: Path(name).write_bytes(imagecodecs.apng_encode(FRAMES)),
    "a.tif": lambda name: tifffile.imwrite(name, FRAMES),
    "lzw.tif": lambda name: tifffile.imwrite(name, FRAMES, compression="lzw"),
    "jpeg.tif": lambda name: tifffile.imwrite(name, FRAMES, compression="jpeg", tile=(16, 16)),
    "imagej.tif": lambda name: tifffile.imwrite(name, FRAMES, imagej=True, truncate=True),
    "headless.tif": lambda name: tifffile.imwrite(name, FRAMES, truncate=True),
    "ome.tif": lambda name: tifffile.imwrite(name, FRAMES, ome=True),
    "a.tga": lambda name: PIL.Image.fromarray(FRAMES[0]).save(name),
    "runs.tga": lambda name: PIL.Image.fromarray(FRAMES[0] // 128).save(name, compression="tga_rle"),
    "a.qoi": lambda name: Path(name).write_bytes(imagecodecs.qoi_encode(FRAMES[0])),
    "a.fits": lambda name: fits.writeto(name, FRAMES),
    "a.npy": lambda name: np.save(name, FRAMES),
    "a.npz": lambda name: np.savez_compressed(name, FRAMES),
    **dict.fromkeys(["pillow.tif", "a.jpg", "a.bmp", "a.webp", "a.gif"], save_with_pillow),
    **{name: functools.partial(write, pixels=FRAMES[0]) for name, write in PICTURE_WRITERS.items()},
}


def pixels_or_message(name):
    try:
        return im.load(name).pixels
    except im.InputError as error:
        return str(error)


@pytest.mark.parametrize("name", WRITERS)
def test_a_cut_file_is_refused_unless_nothing_of_the_image_is_lost(here, name, monkeypatch):
    monkeypatch.setattr(PIL.ImageFile, "LOAD_TRUNCATED_IMAGES", True)  # as much training code does
    WRITERS[name](name)
    data, whole = (here / name).read_bytes(), im.load(name).pixels
    for length in [*range(1, len(data), 13), len(data) - 1]:
        (here / name).write_bytes(data[:length])
        outcome = pixels_or_message(name)
        if isinstance(outcome, str):
            assert outcome.startswith(name)
            assert "truncated" in outcome
        else:
            assert name.endswith(("tif", "tga")), length  # only these can end in bytes that are not needed
            np.testing.assert_array_equal(outcome, whole, err_msg=str(length))


def test_a_gif_cut_between_frames_is_refused(here):
    save_with_pillow("a.gif")
    data = (here / "a.gif").read_bytes()
    (here / "a.gif").write_bytes(data[: data.rindex(b"\x00,\x00\x00\x00\x00") + 1])
    with pytest.raises(im.InputError, match="truncated"):
        im.load("a.gif")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"a,b\n1,2\n", "not an image"),
        (b"BMI,age\n22.5,40\n31.0,52\n", "not an image"),
        (pickle.dumps([1]), "pickle"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    ],
)
def test_what_is_not_an_image_is_named(here, content, cause):
    (here / "a.png").write_bytes(content)
    with pytest.raises(im.InputError, match=rf"a\.png .*{cause}"):
        im.load("a.png")


class MakesAFile:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


def test_pickles_are_never_run(here):
    np.save("a.npy", np.array([MakesAFile()]))
    np.savez("a.npz", np.array([MakesAFile()]))
    with zipfile.ZipFile("a.pt", "w") as archive:
        archive.writestr("a/data.pkl", pickle.dumps(MakesAFile()))
    for name in ("a.npy", "a.npz", "a.pt"):
        with pytest.raises(im.InputError, match=f"{name} .*pickle"):
            im.load(name)
    assert not (here / "unpickled").exists()


def test_missing_files_and_folders(here):
    with pytest.raises(FileNotFoundError, match=r"first\.png"):
        im.mse("first.png", "second.png")
    with pytest.raises(im.InputError, match="folder"):
        im.load(here)


@pytest.mark.parametrize("name", WRITERS)
def test_the_size_limit_holds_for_every_format_and_can_be_raised(here, name):
    WRITERS[name](name)
    with pytest.raises(im.InputError, match=f"{name} declares .* max_gb"):
        im.load(name, max_gb=5e-7)
    assert im.load(name, max_gb=1e-5).shape[-3:-1] == (16, 16)


def write_absurd_files(side):
    write_png("a.png", FRAMES[0], declared_size=(side, side))
    for name, compression in (("a.tif", None), ("zstd.tif", "zstd")):
        tifffile.imwrite(name, FRAMES[0], compression=compression, metadata=None)
        with tifffile.TiffFile(name, mode="r+") as tiff:
            for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
                tiff.pages[0].tags[tag].overwrite(side)
    with Path("a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "|u1", "fortran_order": False, "shape": (side, side, 3)}
        )
    with zipfile.ZipFile("a.npz", "w") as archive:
        archive.write("a.npy")
    short = min(side, 65500)
    for name, find, layout, size in (
        ("a.gif", lambda data: 6, "<HH", short),
        ("a.bmp", lambda data: 18, "<ii", side),
        ("a.jpg", lambda data: data.index(b"\xff\xc0") + 5, ">HH", short),
    ):
        save_with_pillow(name)
        data = bytearray(Path(name).read_bytes())
        struct.pack_into(layout, data, find(data), size, size)
        Path(name).write_bytes(data)
    for name, write in PICTURE_WRITERS.items():
        write(name, FRAMES[0])
    for name, old, new in (
        ("a.hdr", b"16 +X 16", b"%d +X %d" % (side, side)),
        *((name, b"16 16", b"%d %d" % (side, side)) for name in ("a.pfm", "a.ppm")),
        *(
            (name, struct.pack(">II", 16, 16), struct.pack(">II", 2 * side, 2 * side))
            for name in ("a.avif", "a.jp2", "a.j2k")
        ),
    ):
        Path(name).write_bytes(Path(name).read_bytes().replace(old, new))
    window = {
        "displayWindow": (np.int32([0, 0]), np.int32([side, side])),
        "dataWindow": (np.int32([0, 0]), np.int32([15, 15])),
    }
    OpenEXR.File(window, {"RGB": np.float32(FRAMES[0])}).write("a.exr")
    # A height of 30 bits, a square aspect, and every default.
    Path("a.jxl").write_bytes(
        b"\xff\x0a" + (0b110 | (2 * side - 1) << 3 | 0b1001 << 33).to_bytes(8, "little")
    )


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")
@pytest.mark.parametrize("side", [40_000, 2_000_000])
def test_absurd_sizes_are_refused_under_a_memory_cap(here, side):
    write_absurd_files(side)
    messages = run_python(
        "import os, resource; resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))\n"
        "import imgmetrics as im\n"
        "for name in os.listdir():\n"
        "    try: im.load(name)\n"
        "    except im.InputError as error: print(error)"
    ).splitlines()
    assert sorted(message.split()[0] for message in messages) == sorted(path.name for path in here.iterdir())
    assert all("declares" in message for message in messages)


@pytest.mark.skipif(sys.platform != "linux", reason="forks, and caps the address space")
def test_mutated_files_give_a_result_or_a_message(tmp_path):
    arguments = sys.executable, "-m", "tests.loaders.mutations", tmp_path, "0", "10"
    assert subprocess.check_output(arguments, cwd=ROOT, text=True) == ""


def test_a_circle_of_tiff_pages_ends(here):
    tifffile.imwrite("a.tif", np.zeros((2, 5, 5), np.uint8), metadata=None)
    with tifffile.TiffFile("a.tif") as tiff:
        last = tiff.pages[1]
        link = last.offset + 2 + 12 * len(last.tags)
    with Path("a.tif").open("r+b") as file:
        file.seek(link)
        file.write(last.offset.to_bytes(4, "little"))
    with pytest.raises(im.InputError, match="damaged"):
        im.load("a.tif")


def test_damage_that_crashes_a_reader_gets_a_message(here):
    scipy.io.savemat("a.mat", {"volume": np.ones((9, 20, 24), np.uint16)})
    content = np.fromfile("a.mat", np.uint8)
    content[192] = 132  # the type of the samples
    content.tofile("a.mat")
    Path("a.nrrd").write_text("NRRD0004\ntype: uchar\ndimension: 2\nspace: none\n")
    for name in ("a.mat", *["a.nrrd"] * 30):
        with pytest.raises(im.InputError, match="damaged"):
            im.mse(name, name)
