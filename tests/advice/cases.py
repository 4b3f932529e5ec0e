"""An input for each option that a message can suggest, with the score that is right for that reading."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import nibabel
import numpy as np
import tifffile
from astropy.io import fits
from PIL import Image as Picture
from scipy import ndimage
from skimage import color
from skimage import metrics as peer

from tests.dose.files import write_dose
from tests.dose.tanks import ACROSS, beam, mcc_scan, simulated, usual_scans, write_mcc
from tests.helpers import write_png
from tests.loaders.scans import write_series
from tests.metrics.plain_frc import plain_curve, plain_resolution

CASES = {}


@dataclass
class Case:
    reference: object
    prediction: object
    """Each is a path, or an array that is saved as .npy."""
    paste: dict
    """What a user with this input takes from the advice."""
    truth: float
    key: str = "mse"
    options: dict = field(default_factory=dict)
    job: str = "compare"
    drop: tuple = ()
    """The options that the advice says to leave out."""
    score: Callable | None = None
    """Takes the score from the JSON of the result, if it is not that of the key."""
    tolerance: float = 1e-6


def cases(**readings):
    """Register a function that builds a case for each of some readings, or else one case."""

    def register(build):
        for label, arguments in readings.items() or [("", ())]:
            name = f"{build.__name__}-{label}".strip("-")
            CASES[name] = lambda arguments=arguments: build(np.random.default_rng(0), *arguments)
        return build

    return register


def unit_pair(rng, shape=(24, 25)):
    """Two pictures from 0 to 1. The reference has both ends."""
    x = rng.random(shape)
    x.flat[:2] = 0, 1
    return x, (x + rng.normal(0, 0.01, shape)).clip(0, 1)


def mse(x, y):
    return float(np.mean(np.abs(np.subtract(x, y, dtype=complex)) ** 2))


def psnr(x, y, width=1):
    return 10 * np.log10(width**2 / mse(x, y))


def ssim(x, y, **options):
    return peer.structural_similarity(x, y, data_range=1, **options)


def whole(values, white, dtype):
    return np.rint(white * values).astype(dtype)


# Scales and ranges


@cases()
def a_scan_that_was_divided_by_its_maximum_under_a_preset(rng):
    x, y = unit_pair(rng, (24, 24))
    options = {"preset": "fastmri", "prediction_range": 1}
    return Case(900 * x, y, {"data_range": "max"}, psnr(x, y), "psnr", options)


@cases()
def floats_from_minus_1_against_floats_from_0(rng):
    x, y = unit_pair(rng)
    return Case(x, 2 * y - 1, {"prediction_range": (-1, 1)}, mse(x, y))


@cases()
def floats_from_0_against_floats_from_minus_1(rng):
    x, y = unit_pair(rng)
    return Case(2 * x - 1, y, {"prediction_range": 1, "data_range": (-1, 1)}, 4 * mse(x, y))


@cases()
def a_ct_that_was_scaled_by_its_own_span(rng):
    x, y = unit_pair(rng)
    options = {"prediction_range": 1}
    return Case(2000 * x - 1000, y, {"data_range": "max-min"}, psnr(x, y), "psnr", options)


@cases()
def a_window_of_a_ct_in_floats(rng):
    ct = rng.integers(-400, 500, (24, 25), np.int16)
    window, options = ct.clip(-160, 240), {"data_range": (-160, 240), "prediction_range": 1}
    return Case(ct, (0.99 * window + 160) / 400, {"clip": True}, mse(window, 0.99 * window), options=options)


@cases()
def a_window_of_a_ct_in_bytes(rng):
    ct = rng.integers(-1000, 1000, (24, 25), np.int16)
    window = ct.clip(-160, 240)
    shown = whole((window + 160) / 400, 255, np.uint8)
    paste, truth = {"prediction_range": 255, "clip": True}, mse(window, shown / 255 * 400 - 160)
    return Case(ct, shown, paste, truth, options={"data_range": (-160, 240)})


@cases()
def a_narrow_window_of_a_ct(rng):
    ct = np.where(rng.random((24, 25)) < 0.5, -1000, rng.integers(0, 80, (24, 25))).astype(np.int16)
    output, options = ct.clip(0, 80) / 80 + 0.005, {"data_range": (0, 80), "prediction_range": 1}
    return Case(ct, output, {"clip": True}, 0.4**2, options=options)


@cases()
def signed_16_bits_against_0_to_1(rng):
    x = rng.integers(0, 30000, (24, 25), np.int16)
    return Case(x, x / 32767 + 0.01, {"data_range": 32767}, 40, "psnr", {"prediction_range": 1})


@cases()
def a_bright_picture_from_minus_1(rng):
    x, y = (0.55 + 0.4 * side for side in unit_pair(rng))
    return Case(x, 2 * y - 1, {"prediction_range": (-1, 1)}, mse(x, y), options={"prediction_range": 1})


@cases(
    twelve_bits=(4095, "u2", (0, 1), {"prediction_range": 1, "data_range": 4095}),
    fourteen_bits=(16383, "u2", (0, 1), {"prediction_range": 1, "data_range": 16383}),
    bytes_against_signed=(255, "u1", (-1, 1), {"prediction_range": (-1, 1)}),
    words_against_signed=(65535, "u2", (-1, 1), {"prediction_range": (-1, 1)}),
)
def integers_against_floats(rng, white, dtype, ends, paste):
    x, y = unit_pair(rng)
    stored = whole(x, white, dtype)
    return Case(stored, ends[0] + y * np.ptp(ends), paste, psnr(stored / white, y), "psnr")


@cases(
    twelve_bits=(4095, "u2", 0, {"prediction_range": 4095}),
    signed=(255, "u1", -1, {"prediction_range": 255, "data_range": (-1, 1)}),
)
def floats_against_integers(rng, white, dtype, black, paste):
    x, y = unit_pair(rng)
    stored = whole(y, white, dtype)
    return Case(black + x * (1 - black), stored, paste, psnr(x, stored / white), "psnr")


@cases(dim=(4,), bright=(100,))
def highlights_above_white(rng, peak):
    x, y = (side * peak for side in unit_pair(rng))
    return Case(x, y, {"data_range": 1}, psnr(x, y), "psnr")


@cases()
def a_dark_picture_of_16_bits(rng):
    x, y = (side / 20 for side in unit_pair(rng))
    stored = whole(x, 65535, "u2")
    return Case(stored, y, {"prediction_range": 1, "data_range": 65535}, psnr(stored / 65535, y), "psnr")


@cases()
def small_counts(rng):
    counts = rng.integers(0, 3, (9, 9), np.uint8)
    return Case(counts, 0.9 * counts, {"scale": "stored"}, mse(counts, 0.9 * counts))


@cases()
def counts_that_were_rescaled(rng):
    counts = rng.integers(0, 200, (9, 9), np.uint8)
    return Case(counts, np.full((9, 9), 0.5), {"scale": "stored"}, mse(counts, 0.5))


@cases(
    dark=(0, 0.05, 1, 1),
    signed=(-1, 1, (-1, 1), 2),
    bytes=(0, 255, 255, 255),
    twelve_bits=(0, 4000, 4095, 4095),
    ct=(-1000, 2000, (-1024, 3071), 4095),
    mri=(0, 7, "max", 7),
    span=(-4, 7, "max-min", 11),
)
def floats_without_a_range(rng, low, high, given, width):
    x, y = (low + (high - low) * side for side in unit_pair(rng))
    return Case(x, y, {"data_range": given}, psnr(x, y, width), "psnr")


@cases(
    unasked=(-1000, {}, {"data_range": (-160, 240), "clip": True}, (-160, 240)),
    window=(-1000, {"data_range": 400, "clip": True}, {"data_range": (-160, 240)}, (-160, 240)),
    whole_scale=(-1000, {"data_range": 4095, "clip": True}, {"data_range": (-1024, 3071)}, (-1024, 3071)),
    about_zero=(-700, {"data_range": 1400, "clip": True}, {"data_range": (-700, 700)}, (-700, 700)),
    from_zero=(-700, {"data_range": 500, "clip": True}, {"data_range": (0, 500)}, (0, 500)),
    raised=(690, {"data_range": 10, "clip": True}, {"data_range": (690, 700)}, (690, 700)),
)
def clipping(rng, low, options, paste, ends):
    x, y = (low + (700 - low) * side for side in unit_pair(rng))
    return Case(x, y, paste, psnr(x.clip(*ends), y.clip(*ends), np.ptp(ends)), "psnr", options)


@cases(unit=({"scale": "unit"},), own=({"data_range": "max-min"},))
def references_of_two_types(rng, paste):
    x, y = unit_pair(rng)
    scores = []
    for name, white, dtype in (("a", 255, "u1"), ("b", 65535, "u2")):
        for folder, side in (("truth", x), ("model", y)):
            Path(folder).mkdir(exist_ok=True)
            write_png(f"{folder}/{name}.png", whole(side, white, dtype))
        scores.append(psnr(whole(x, white, dtype), whole(y, white, dtype), white))
    return Case("truth", "model", paste, np.mean(scores), "psnr", job="evaluate")


@cases()
def ten_bits_against_sixteen(rng):
    x, y = (whole(side, white, "u2") for side, white in zip(unit_pair(rng), (1023, 65535), strict=True))
    Path("x.pgm").write_bytes(b"P5 25 24 1023\n" + x.astype(">u2").tobytes())
    return Case("x.pgm", write_png("y.png", y), {"scale": "unit"}, mse(x / 1023, y / 65535))


@cases()
def a_gain_that_was_hidden(rng):
    x, _ = unit_pair(rng)
    return Case(3 * x, 6 * x, {"scale": "reference-max"}, mse(x, 2 * x), options={"scale": "own-max"})


@cases(maximum=("reference-max",), fit=("percentile-fit",))
def a_scale_that_a_blank_image_lacks(rng, scale):
    y = rng.random((9, 9))
    return Case(0 * y, y, {"scale": "stored"}, mse(0, y), options={"scale": scale})


@cases(both_ends=(-1, 1, {"data_range": (-1, 1)}), highlights=(0, 3, {"clip": True}))
def a_picture_beyond_its_range(rng, low, high, paste):
    x, y = (low + (high - low) * side for side in unit_pair(rng, (12, 13, 3)))
    shown = ((side - low) / 2 if low else side.clip(0, 1) for side in (x, y))
    truth = color.deltaE_ciede2000(*map(color.rgb2lab, shown)).mean()
    return Case(x, y, paste, truth, "delta_e", {"data_range": 1}, tolerance=1e-3)


# Alpha and channels


def rgba(rng):
    layers = rng.integers(0, 256, (24, 25, 4), np.uint8)
    layers[:12, :, 3] = 0
    return layers


def over(layers, level):
    shares = layers[..., 3:] / 255
    return layers[..., :3] * shares + level * (1 - shares)


@cases(
    white=("white", 255, {}),
    black=("black", 0, {}),
    preset=("white", 255, {"preset": "3dgs"}),
    brightness=("white", 255, {"preset": "basicsr"}),
)
def a_render_on_a_background(rng, colour, level, options):
    layers = rgba(rng)
    render = (over(layers, level) + rng.normal(0, 2, (24, 25, 3))).round().clip(0, 255).astype(np.uint8)
    x, y = over(layers, level), render
    if options.get("preset") == "basicsr":
        x, y = (color.rgb2ycbcr(side / 255)[..., 0] for side in (x, y))
    pair = write_png("x.png", layers), write_png("y.png", render)
    return Case(*pair, {"background": colour}, psnr(x, y, 255), "psnr", options)


@cases(cut_off=(False,), opaque=(True,))
def alpha_that_is_to_be_ignored(rng, is_opaque):
    layers = rgba(rng) | np.uint8([0, 0, 0, 255 * is_opaque])
    return Case(layers, layers[..., :3] ^ 1, {"channels": "rgb"}, 1)


@cases()
def premultiplied_against_straight(rng):
    layers = rgba(rng)
    premultiplied = np.dstack([over(layers, 0).round(), layers[..., 3]]).astype(np.uint8)
    tifffile.imwrite("y.tif", premultiplied, photometric="rgb", extrasamples=["assocalpha"])
    return Case(
        write_png("x.png", layers),
        "y.tif",
        {"background": "white"},
        mse(over(layers, 0), premultiplied[..., :3]),
    )


@cases(transparent=(False, {"background": "white"}), opaque=(True, {"channels": "rgb"}))
def colour_difference_with_alpha(rng, is_opaque, paste):
    x, y = (rgba(rng) | np.uint8([0, 0, 0, 255 * is_opaque]) for _ in range(2))
    truth = color.deltaE_ciede2000(*(color.rgb2lab(over(side, 255) / 255) for side in (x, y))).mean()
    return Case(x, y, paste, truth, "delta_e", tolerance=1e-3)


@cases()
def colour_against_grey(rng):
    x, grey = rng.random((9, 10, 3)), rng.random((9, 10))
    return Case(x, grey, {"channels": "luma"}, mse(x @ [0.299, 0.587, 0.114], grey))


def _with_gamma(path, pixels, gamma):
    from PIL import PngImagePlugin

    info = PngImagePlugin.PngInfo()
    info.add(b"gAMA", round(1e5 * gamma).to_bytes(4, "big"))
    Picture.fromarray(pixels).save(path, pnginfo=info)
    return path


@cases(two_tags=(0.45455, "mse"), linear=(1, "delta_e"))
def a_wrong_tag_of_colour(rng, gamma, key):
    x, y = (whole(side, 255, "u1") for side in unit_pair(rng, (12, 13, 3)))
    truth = mse(x, y) if key == "mse" else color.deltaE_ciede2000(*map(color.rgb2lab, (x, y))).mean()
    pair = _with_gamma("x.png", x, 1), _with_gamma("y.png", y, gamma)
    return Case(*pair, {"scale": "stored"}, truth, key, tolerance=1e-3)


@cases(applied=("applied",), stored=("stored",))
def a_turned_picture(rng, orientation):
    x, y = (whole(side, 255, "u1") for side in unit_pair(rng))
    tifffile.imwrite("y.tif", y[::-1, ::-1] if orientation == "applied" else y, extratags=[(274, "H", 1, 3)])
    return Case(x, "y.tif", {"orientation": orientation}, mse(x, y))


# Values


@cases(magnitudes=(True,), phase=(False,))
def real_against_complex(rng, magnitude):
    x, y = unit_pair(rng)
    return Case(x, 1j * y, {"magnitude": magnitude}, mse(x, y if magnitude else 1j * y))


@cases()
def clipped_complex_values(rng):
    x, y = unit_pair(rng)
    return Case(
        1j * x,
        2j * y,
        {"magnitude": True},
        mse(x, (2 * y).clip(0, 1)),
        options={"clip": True, "data_range": 1},
    )


@cases()
def missing_values(rng):
    x, y = unit_pair(rng)
    y[0] = np.nan
    return Case(x, y, {"nan": "omit"}, mse(x[1:], y[1:]))


@cases()
def a_flipped_picture(rng):
    x, _ = unit_pair(rng)
    return Case(x, x[::-1], {"diagnose": True}, 1, score=lambda found: "flip" in found["findings"][0]["code"])


@cases(absolute=(1, 1), relative=(100, 0.01))
def the_brightness_of_a_display(rng, luminance, unit):
    # The PU21 encoding, as Mantiuk and Azimi (2021) publish it, at 100 and 50 cd/m².
    p = 0.353487901, 0.3734658629, 8.277049286e-05, 0.9062562627, 0.09150303166, 0.9099517204, 596.3148142
    first, second = (
        p[6] * (((p[0] + p[1] * y ** p[3]) / (1 + p[2] * y ** p[3])) ** p[4] - p[5]) for y in (100, 50)
    )
    x = np.full((9, 9), 100.0 * unit)
    return Case(x, x / 2, {"luminance": luminance}, psnr(first, second, 256), "pu21_psnr")


# Axes and shapes


@cases(
    batch=((3, 2, 12, 13), {"axes": "NCHW"}),
    volume=((2, 9, 12, 13), {"axes": "CDHW"}),
    by_number=((2, 9, 12, 13), {"batch_axis": 0}),
)
def four_bare_axes(rng, shape, paste):
    x, y = unit_pair(rng, shape)
    options = {"channel_axis": 0} if paste.get("axes") == "NCHW" else {}
    return Case(x, y, paste, np.mean([ssim(*pair, **options) for pair in zip(x, y, strict=True)]), "ssim")


@cases(colour=("CHW",), slices=("DHW",))
def three_planes(rng, axes):
    x, y = unit_pair(rng, (3, 12, 13))
    # A grey slice is a colour whose three channels are equal.
    pictures = (np.moveaxis(side, 0, -1) if axes == "CHW" else np.stack([side] * 3, -1) for side in (x, y))
    truth = color.deltaE_ciede2000(*map(color.rgb2lab, pictures)).mean()
    return Case(x, y, {"axes": axes}, truth, "delta_e", tolerance=1e-3)


@cases(first=(0,), last=(-1,))
def bands(rng, axis):
    x, y = (side + 0.1 for side in unit_pair(rng, (7, 8, 9)))
    cosines = (x * y).sum(axis) / np.linalg.norm(x, axis=axis) / np.linalg.norm(y, axis=axis)
    return Case(x, y, {"channel_axis": axis}, np.arccos(cosines).mean(), "sam")


@cases()
def channels_first_against_a_file(rng):
    x, y = (whole(side, 255, "u1") for side in unit_pair(rng, (12, 13, 3)))
    return Case(write_png("x.png", x), y.transpose(2, 0, 1), {"axes": "CHW"}, mse(x, y))


@cases()
def a_batch_along_the_channels(rng):
    x, y = (whole(side, 255, "u1") for side in unit_pair(rng, (12, 13, 3)))
    pair, truth = (write_png("x.png", x), write_png("y.png", y)), mse(x[..., 0], y[..., 0])
    return Case(
        *pair,
        {"per_channel": True},
        truth,
        options={"batch_axis": 2},
        drop=("batch_axis",),
        score=lambda found: found["per_channel"]["red"]["mse"],
    )


@cases(other_shape=((5, 6, 7), "XYZ"), same_shape=((6, 6, 6), "XYZ"), as_the_file=((6, 6, 6), "ZYX"))
def an_array_against_a_scan(rng, shape, axes):
    x = rng.integers(0, 60, shape).astype(float)
    y = (x + 1).T
    return Case(
        write_dose("x.dcm", x, range(0, 2 * len(x), 2)),
        y,
        {"axes": axes},
        mse(x, y.T if axes == "XYZ" else y),
    )


@cases()
def a_prediction_cut_to_a_multiple(rng):
    x, y = unit_pair(rng, (26, 25))
    return Case(x, y[:24, :24], {"modcrop": 3}, mse(x[:24, :24], y[:24, :24]))


@cases()
def a_plane_too_low_for_its_square(rng):
    x, y = unit_pair(rng)
    return Case(x, y, {"crop": 0}, mse(x, y), options={"crop": "square"})


@cases(stack=({"batch_axis": 0},), volume=({"axes": "ZYX"},))
def one_file_of_three_axes(rng, paste):
    x, y = unit_pair(rng, (5, 12, 13))
    truth = psnr(x, y) if "axes" in paste else np.mean([psnr(*pair) for pair in zip(x, y, strict=True)])
    return Case(x, y, paste, truth, "psnr", job="evaluate")


@cases(
    batch=((3, 2, 9, 9), {"axes": "NCHW"}),
    by_number=((3, 2, 9, 9), {"batch_axis": 0}),
    one=((3, 2, 9, 9), {"batch_axis": None}),
    planes=((5, 9, 9), {"batch_axis": 0}),
    volume=((5, 9, 9), {"axes": "DHW"}),
)
def an_update(rng, shape, paste):
    x, y = unit_pair(rng, shape)
    is_batch = paste in ({"axes": "NCHW"}, {"batch_axis": 0})
    truth = np.mean([psnr(*pair) for pair in zip(x, y, strict=True)]) if is_batch else psnr(x, y)
    return Case(x, y, paste, truth, "psnr", job="Accumulator")


@cases(ct=(3000, -1024, "i2", (-1024, 3071)), twelve_bits=(1200, 0, "u2", 4095))
def a_prediction_with_a_range_of_its_own(rng, width, lowest, dtype, data_range):
    x = (unit_pair(rng)[0] * width + lowest).astype(dtype)
    options = {"prediction_range": 1}
    return Case(x, (x + 3 - lowest) / 4095, {"data_range": data_range}, 9, options=options)


# Methods and files


@cases(builtin=("matlab-builtin",), script=("wang",))
def which_matlab(rng, preset):
    x, y = (whole(side, 255, "u1") for side in unit_pair(rng, (24, 25, 3)))
    if preset == "wang":  # the script takes grey, by rgb2gray's weights
        x_grey, y_grey = (np.round(side @ [0.298936, 0.587043, 0.114021]) for side in (x, y))
    truth = psnr(x_grey, y_grey, 255) if preset == "wang" else psnr(x, y, 255)
    return Case(x, y, {"preset": preset}, truth, "psnr", {"preset": "matlab"})


@cases()
def a_window_that_does_not_shrink(rng):
    x, y = unit_pair(rng, (384, 386))  # the least height that Wang's script halves
    y += np.kron(rng.normal(0, 0.1, (192, 193)), np.ones((2, 2)))  # an error that averaging keeps
    halved = (side.reshape(192, 2, 193, 2).mean(axis=(1, 3)) for side in (x, y))
    truth = ssim(*halved, gaussian_weights=True, use_sample_covariance=False)
    assert ssim(x, y, gaussian_weights=True, use_sample_covariance=False) > truth + 0.1
    return Case(x, y, {"window": "gaussian"}, truth, "ssim", {"window": "matlab", "downsample": True})


@cases()
def a_file_over_the_limit(rng):
    x, y = (whole(side, 255, "u1") for side in unit_pair(rng))
    return Case(
        write_png("x.png", x), write_png("y.png", y), {"max_gb": 1}, mse(x, y), options={"max_gb": 1e-7}
    )


@cases()
def several_series(rng):
    x, y = unit_pair(rng)
    with tifffile.TiffWriter("x.ome.tif") as file:
        file.write(x)
        file.write(x / 2)
    return Case("x.ome.tif", y, {"reference_key": "0"}, mse(x, y))


@cases()
def extensions_of_one_name(rng):
    x, y = unit_pair(rng)
    fits.HDUList([fits.PrimaryHDU(), *(fits.ImageHDU(each, name="SCI") for each in (x, y))]).writeto("x.fits")
    return Case("x.fits", y, {"reference_key": "1"}, mse(x, y), options={"reference_key": "SCI"})


@cases()
def a_folder_of_two_series(rng):
    x = rng.integers(0, 1000, (3, 6, 7), np.int16)
    for number in (1, 2):
        write_series(f"s{number}", x * number, SeriesNumber=number, SeriesInstanceUID=f"1.2.{number}")
    for path in Path("s2").iterdir():
        path.rename(f"s1/other_{path.name}")
    return Case("s1", x + 3, {"reference_key": "1"}, 9)


@cases()
def several_scans(rng):
    scans = (f"BEGIN_SCAN {n}\nBEGIN_DATA\n0 {n}\n1 {2 * n}\nEND_DATA\nEND_SCAN {n}\n" for n in (1, 2))
    Path("x.mcc").write_text(f"BEGIN_SCAN_DATA\n{''.join(scans)}END_SCAN_DATA\n")
    return Case("x.mcc", np.array([2.0, 2]), {"reference_key": "1"}, 0.5)


@cases()
def anonymised_scans(rng):
    x = rng.integers(0, 60, (3, 4, 5))
    pair = write_dose("x.dcm", x, (0, 2, 4)), write_dose("y.dcm", x + 2, (0, 2, 4), FrameOfReferenceUID="1.9")
    return Case(*pair, {"ignore_frame_of_reference": True}, 4)


# Regression tests. The score is 1 if the image passes, and 0 if a broken one does too.


@cases(
    rounding=(lambda x: np.nextafter(x, 2), {}, "rtol"),
    offset=(lambda x: x + 0.01, {}, "atol"),
    few_pixels=(lambda x: x + np.eye(24, 25), {}, "max_pixels"),
    share=(lambda x: x + np.eye(24, 25), {"max_fraction": 0}, "max_fraction"),
    ceiling=(lambda x: x + 0.01, {"atol": 0.1, "max_error": 0.001}, "max_error"),
)
def a_tolerance(rng, change, options, name):
    x = rng.random((24, 25), np.float32)
    return Case(x, change(x).astype(np.float32), {name: ...}, 1, options=options, job="check")


@cases()
def colour_that_cannot_be_seen(rng):
    x = rgba(rng)
    return Case(x, np.where(x[..., 3:] == 0, np.uint8(0), x), {"ignore_transparent": True}, 1, job="check")


# Doses. A spacing of 50 mm leaves no neighbour in reach, so gamma is a test of the dose alone.

WIDE = {"spacing": 50, "search": "voxel"}


def pass_rate(x, y, normalization):
    return 100 * np.mean(np.abs(x - y)[x >= normalization / 10] <= 0.03 * normalization)


def dose_case(x, y, paste, truth, key="gamma_pass_rate", **options):
    return Case(x, y, paste, truth, key, WIDE | options, "dose")


@cases(**{"against Gy": ("%",), "for each particle": ("",), "a depth dose without a centre": ("", "centre")})
def doses_of_unlike_units(rng, unit, relative=None):
    x = np.linspace(100, 40, 12)
    y = x * rng.normal(1, 0.03, 12)
    Path("x.csv").write_text(f"dose {unit}\n" + "\n".join(map(str, x)))
    Path("y.csv").write_text("dose Gy\n" + "\n".join(map(str, 1e-9 * y)))
    truth = pass_rate(x, 100 * y / y.max(), 100)
    origin = {"relative": relative, "reference_origin": 0, "prediction_origin": 0}
    return dose_case("x.csv", "y.csv", {"relative": "max"}, truth, **origin)


@cases(dust=(False,), real=(True,))
def a_speck_that_sets_the_relative_scale(rng, is_real):
    x = np.full((41, 41), 100.0)
    y = x - rng.uniform(0, 5, x.shape)
    y[20, 20] = 100
    x[5, 5], y[5, 5] = 200, 200 if is_real else y[5, 5]
    if is_real:
        return dose_case(x, y, {"normalization_dose": "max"}, pass_rate(x, y, 200), relative="max")
    return dose_case(
        x, y, {"relative": "centre", "normalization_dose": 100}, pass_rate(x, y, 100), relative="max"
    )


@cases()
def a_tank_that_is_mirrored(rng):
    np.save("dose.npy", simulated()[0])
    write_mcc("x.mcc", usual_scans(CROSSPLANE_AXIS_DIR="RIGHT_LEFT"))
    options = {"entry": (75, 75, -0.5), "prediction_spacing": (1, 1.5, 1.5)}

    def lowest_rate(found):
        return min(scan["gamma"]["3%/2mm global"]["pass_rate"] for scan in found["scans"].values())

    return Case(
        "x.mcc", "dose.npy", {"beam_axes": "RPS"}, 100, "", options, "compare_scans", score=lowest_rate
    )


@cases()
def a_spike_in_one_of_several_scans(rng):
    doses, coordinates = simulated()
    np.save("dose.npy", doses)
    profile = beam(ACROSS, 0, 20)
    analysed = np.count_nonzero(profile >= profile.max() / 10)
    profile[30] = 1.3 * profile.max()
    write_mcc("x.mcc", [*usual_scans(), mcc_scan("CROSSPLANE_PROFILE", ACROSS, profile, SCAN_DEPTH=20)])
    origin = tuple(float(along[0]) for along in coordinates)
    options = {"entry": (0, 0, 0), "spacing": (1, 1.5, 1.5), "prediction_origin": origin}

    def only_rate(found):
        (scan,) = found["scans"].values()
        return scan["gamma"]["3%/2mm global"]["pass_rate"]

    paste, truth = {"normalization_dose": ..., "reference_key": "5"}, 100 * (1 - 1 / analysed)
    return Case("x.mcc", "dose.npy", paste, truth, "", options, "compare_scans", score=only_rate)


@cases(centigray=(100, 0.01), fraction=(1 / 30, 30))
def a_dose_of_another_size(rng, times, factor):
    x = rng.uniform(30, 60, (9, 9))
    return dose_case(x, times * x, {"prediction_factor": factor}, 100)


@cases(hot=(2, {}), real=("max", {}), without_protocol=("max", {"protocol": "tg218"}))
def a_high_maximum(rng, value, options):
    y = np.full((9, 9), 2.0)
    x = 0.93 * y
    x[4, 4] = 6
    paste = {"normalization_dose": value} | ({"min_pass_rate": 95} if options else {})
    case = dose_case(x, y, paste, pass_rate(x, y, 6 if value == "max" else 2), search="exact", **options)
    case.drop = tuple(options)
    return case


@cases(marker=(2,), real=("max",))
def a_speck(rng, value):
    x = np.full((40, 40), 2.0)
    x[4, 4] = 6
    return dose_case(
        x, x - 0.1, {"normalization_dose": value}, pass_rate(x, x - 0.1, 6 if value == "max" else 2)
    )


@cases()
def a_narrow_plane(rng):
    x = np.column_stack([np.arange(10.0, 30), np.full(20, 20)])
    return dose_case(x, x + 0.7, {"axes": "YX"}, pass_rate(x, x + 0.7, 29))


@cases()
def a_film_upside_down(rng):
    volume = rng.integers(30, 60, (5, 5, 5)).astype(float)
    options = {"spacing": 2, "plane": "axial", "at": (4, 4, 4)}
    return dose_case(
        volume[2, ::-1],
        write_dose("y.dcm", volume, range(0, 10, 2)),
        {"plane": "LA"},
        0,
        "max_error",
        **options,
    )


@cases()
def a_mirrored_film_whose_positions_start_at_a_corner(rng):
    volume = rng.integers(30, 60, (5, 5, 5)).astype(float)
    rows = [f"{2 * row}," + ",".join(map(str, doses)) for row, doses in enumerate(volume[2, :, ::-1])]
    Path("film.csv").write_text("\n".join([",0,2,4,6,8", *rows]))
    plan, paste = write_dose("y.dcm", volume, range(0, 10, 2)), {"plane": "RP", "at": (8, 0, 4)}
    return dose_case("film.csv", plan, paste, 0, "max_error", plane="axial", at=(0, 0, 4), spacing=None)


@cases()
def a_shift_that_was_not_asked_for(rng):
    y = np.exp(-(np.linspace(-2, 2, 60) ** 2))
    return dose_case(y[4:], y, {"align": True}, 100, spacing=1, max_shift_mm=5)


def goal_case(dose, paste, truth, goal, names=("PTV",), **options):
    np.savez("s.npz", **dict.fromkeys(names, np.ones((3, 3, 3), bool)))
    case = dose_case(dose, dose, paste, truth, structures="s.npz", goals=goal, **options)
    case.score = lambda found: found["record"]["limits"][0]["value"]
    return case


@cases(centigray=("cGy", 60), gray=("Gy", 6000))
def a_dose_without_a_unit(rng, unit, truth):
    return goal_case(np.full((3, 3, 3), 6000.0), {"dose_unit": unit}, truth, "PTV: mean >= 57")


@cases(centigray=("20 cGy", 20, 100), gray=("20 Gy", 200, 10))
def a_prescription_without_a_unit(rng, prescription, dose, truth):
    options = {"prescription": 20, "dose_unit": "cGy", "dvh_metrics": "mean[%]"}
    case = goal_case(np.full((3, 3, 3), float(dose)), {"prescription": prescription}, truth, None, **options)
    case.score = lambda found: found["structures"]["PTV"]["prediction"]["mean[%]"]
    return case


@cases()
def several_targets(rng):
    dose, paste = np.full((3, 3, 3), 57.0), {"prescription": {"PTV": 60}}
    return goal_case(dose, paste, 95, "PTV: mean >= 90%", ("PTV", "CTV"), prescription=60)


@cases()
def a_cohort_in_two_units(rng):
    for name, unit, times in (("a", "Gy", 1), ("b", "cGy", 100)):
        for folder, error in (("truth", 0), ("model", 0.5)):
            Path(folder).mkdir(exist_ok=True)
            rows = (f"{x},{times * (dose + error)}\n" for x, dose in enumerate((1, 2, 4)))
            Path(f"{folder}/{name}.csv").write_text(f"x,dose ({unit})\n{''.join(rows)}")
    return Case(
        "truth",
        "model",
        {"dose_unit": "Gy"},
        0.5,
        "rmse",
        {"gamma": "3%/2mm", "metrics": "rmse,gamma_mean"},
        "evaluate",
    )


def study_case(paste, truth, references, errors):
    """Write two slices of each of two patients, and a prediction of them for each of some levels."""
    for patient, index in np.ndindex(2, 2):
        for folder, error in {"truth": 0, **{f"out/{error}": error for error in errors}}.items():
            Path(f"{folder}/{patient}").mkdir(parents=True, exist_ok=True)
            np.save(f"{folder}/{patient}/{index}.npy", np.eye(4) * (1 + patient + 2 * index) + error)
    return Case(references, references.replace("truth", "out/{level}"), paste, truth, "mae", job="evaluate")


@cases(columns=("group_by",), runs=("repeat",))
def a_factor_without_a_role(rng, role):
    return study_case({role: "level"}, 2, "truth/*/{slice}.npy", (1, 3))


@cases()
def slices_of_patients(rng):
    return study_case({"subject": "patient"}, 3, "truth/{patient}", (3,))


@cases(thin=(2,), sheared=(12,), complex=(1,))
def planes_for_ring_correlation(rng, slices):
    x = rng.normal(size=(slices, 24, 24))
    y = ndimage.gaussian_filter(x, 1.5, axes=(1, 2)) + rng.normal(0, 0.1, x.shape)
    x, y = x + 10, y + 10
    truth = np.mean([plain_resolution(*plain_curve(*pair, (1, 1))) for pair in zip(x, y, strict=True)])
    if slices == 1:
        return Case(x[0] * 1j, y[0] * 1j, {"magnitude": True}, truth, "frc_resolution")
    affine = np.eye(4)
    affine[1, 2] = 0.5 * (slices > 2)
    for name, side in (("x.nii", x), ("y.nii", y)):
        nibabel.save(nibabel.Nifti1Image(side.T, affine), name)
    return Case("x.nii", "y.nii", {"by_slice": True}, truth, "frc_resolution")


@cases()
def subfolders_that_are_data_sets(rng):
    case = study_case({"group_by": "group,level"}, 2, "truth", (1, 3))
    case.options = {"group_by": "level"}
    return case


@cases()
def patients_of_two_sites(rng):
    for site, patient, index in np.ndindex(2, 2, 2):
        for folder, error in (("truth", 0), ("out", 2)):
            Path(f"{folder}/{site}/{patient}").mkdir(parents=True, exist_ok=True)
            np.save(f"{folder}/{site}/{patient}/{index}.npy", np.eye(4) * (1 + index) + error)
    patterns = (f"{folder}/{{site}}/{{patient}}" for folder in ("truth", "out"))
    return Case(*patterns, {"subject": "site,patient"}, 2, "mae", job="evaluate")


@cases()
def a_ratio_the_other_way_round(rng):
    x, y = unit_pair(rng, (24, 25, 3))
    relative = [mse(x[..., band], y[..., band]) / x[..., band].mean() ** 2 for band in range(3)]
    return Case(x, y, {"ratio": 4}, 25 * np.sqrt(np.mean(relative)), "ergas", {"ratio": 0.25})
