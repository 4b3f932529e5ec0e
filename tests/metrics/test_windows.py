import numpy as np
import pytest
from scipy import ndimage
from skimage.metrics import structural_similarity

import imgmetrics as im
from tests.helpers import DOSE, PHOTO, codes

pytestmark = pytest.mark.window_kernels

PEER_WINDOWS = {"box": {}, "gaussian": {"gaussian_weights": True, "use_sample_covariance": False}}
PLANAR = [im.ms_ssim, im.gmsd, im.haarpsi, im.vifp]


def closely(expected):
    return pytest.approx(expected, abs=1e-6, nan_ok=True)


def peer(x, y, window="box", data_range=255, **options):
    x, y = (np.asarray(side, np.float64) for side in (x, y))
    return structural_similarity(x, y, data_range=data_range, **PEER_WINDOWS[window], **options)


def noisy_pair(rng, shape, dtype):
    x = ndimage.uniform_filter(rng.uniform(0, 200, shape), 2)
    return x.astype(dtype), (x + rng.uniform(0, 55, shape)).astype(dtype)


def checks(size):
    return (-1.0) ** np.add(*np.indices((size, size)))


@pytest.fixture(scope="module")
def photo():
    return tuple(im.load(path).pixels[:201, 100:331] for path in PHOTO)


@pytest.mark.parametrize("window", PEER_WINDOWS)
@pytest.mark.parametrize(
    ("shape", "channel_axis", "dtype"),
    [
        ((11,), None, "f8"),
        ((3000,), None, "f8"),
        ((11, 11), None, "u1"),
        ((1100, 23), None, "u1"),
        ((13, 4500), None, "u1"),
        ((40, 900, 3), -1, "u1"),
        ((3, 40, 50), 0, "u1"),
        ((30, 31, 5), -1, ">u2"),
        ((30, 600), None, "f2"),
        ((45, 80, 300), None, "f4"),
    ],
)
def test_ssim_and_its_map_equal_scikit_images(rng, shape, channel_axis, dtype, window):
    x, y = noisy_pair(rng, shape, dtype)
    expected, expected_map = peer(x, y, window, channel_axis=channel_axis, full=True)
    options = {"window": window, "data_range": 255, "channel_axis": channel_axis}
    assert im.ssim(x, y, **options) == im.ssim(x, y, threads=1, **options) == closely(expected)
    assert im.ssim(np.asfortranarray(x[::-1]), y[::-1], **options) == closely(expected)
    assert np.abs(im.ssim_map(x, y, **options) - expected_map).max() < 1e-6
    assert im.ssim(x, x, **options) == 1


@pytest.mark.parametrize("size", [3, 9, 11])
def test_extreme_bytes_overflow_nothing(size):
    x = np.repeat([[0, 255, 255, 0]], 12, axis=1).repeat(12, axis=0).astype(np.uint8)
    for y in (255 - x, np.full_like(x, 255), np.roll(x, 5)):
        assert im.ssim(x, y, window_size=size) == closely(peer(x, y, win_size=size))


@pytest.mark.parametrize(("shape", "dtype"), [((40, 50), "u1"), ((40, 50), "f8"), ((20, 21, 22), "f4")])
def test_a_mask_chooses_centres(rng, shape, dtype):
    (x, y), mask = noisy_pair(rng, shape, dtype), rng.random(shape) < 0.3
    inner = (slice(3, -3),) * len(shape)
    assert im.ssim(x, y, mask=mask, data_range=255) == closely(
        peer(x, y, full=True)[1][inner][mask[inner]].mean()
    )
    assert np.array_equal(np.isnan(im.ssim_map(x, y, mask=mask, data_range=255)), ~mask)


@pytest.mark.parametrize("gap", [np.nan, np.inf, np.ma.masked])
def test_windows_with_a_missing_value_are_left_out(rng, gap):
    x, y = noisy_pair(rng, (40, 50), "f8")
    whole = np.ones(x.shape, bool)
    whole[:4, :4] = whole[17:24, 22:29] = False
    expected = peer(x, y, full=True)[1][3:-3, 3:-3][whole[3:-3, 3:-3]].mean()
    x, y = (np.ma.array(side) if gap is np.ma.masked else side for side in (x, y))
    x[0, 0] = y[0, 0] = x[20, 25] = y[20, 25] = gap
    assert im.ssim(x, y, data_range=255) == closely(expected)


@pytest.mark.parametrize("metric", [im.ssim, *PLANAR])
def test_common_rules(photo, metric):
    x, y = (np.tile(side[..., 1], (2, 2)).astype(float) for side in photo)
    value = metric(x, y, data_range=255)
    assert metric(x / 127.5 - 1, y / 127.5 - 1, data_range=(-1, 1)) == closely(value)
    assert metric(x, x, data_range=255) == closely(0 if metric is im.gmsd else 1)
    assert metric(x / 255, y / 255) == metric(x / 255, y / 255, threads=1) == closely(value)
    assert metric(x * 1j, y * -1j, data_range=255, mask=x > -1) == closely(value)
    volume = {"by_slice": True} if metric is im.ssim else {}
    assert metric(np.stack([x, x]), np.stack([y, x]), data_range=255, **volume) == closely(
        (value + metric(x, x, data_range=255)) / 2
    )
    spoilt, left = y.copy(), np.broadcast_to(np.arange(x.shape[1]) < 200, x.shape)
    spoilt[:, 400:] = 0
    assert (
        metric(x, spoilt, mask=left, data_range=255)
        == closely(metric(x, y, mask=left, data_range=255))
        != metric(x, spoilt, data_range=255)
    )
    y[5, 5] = np.nan
    with pytest.raises(im.InputError, match=r"\(5, 5\)"):
        metric(x, y, data_range=255)
    assert metric(x, y, data_range=255, nan="omit") == pytest.approx(value, abs=0.01)
    with pytest.raises(im.InputError, match="nothing to compare"):
        metric(x, x, mask=x < 0, data_range=255)


@pytest.mark.parametrize(
    ("metric", "least"), [(im.ssim, 7), (im.ms_ssim, 176), (im.gmsd, 4), (im.haarpsi, 16), (im.vifp, 41)]
)
def test_too_small_an_image_is_told_the_least_size(rng, metric, least):
    x, y = noisy_pair(rng, (least, least + 1), "u1")
    assert 0 < metric(x, y) < 1
    with pytest.raises(im.InputError, match=f"at least {least} x {least}"):
        metric(x[1:], y[1:])


def test_odd_sizes_across_tiles_equal_plain_formulas(rng):
    x, y = noisy_pair(rng, (1101, 203), "f8")
    edge = np.tile([1, 0, -1], (3, 1)) / 3
    halves = (np.pad(side, (0, 1)).reshape(551, 2, 102, 2).mean(axis=(1, 3)) for side in (x, y))
    a, b = (
        np.hypot(*(ndimage.correlate(half, taps, mode="constant") for taps in (edge, edge.T)))
        for half in halves
    )
    assert im.gmsd(x, y, data_range=255) == closely(((2 * a * b + 170) / (a**2 + b**2 + 170)).std(ddof=1))
    x, y = noisy_pair(rng, (641, 700), "f8")
    thirds = (ndimage.uniform_filter(side, 3, mode="reflect")[::3, ::3] for side in (x, y))
    assert im.ssim(x, y, data_range=255, window="gaussian", downsample=True) == closely(
        peer(*thirds, "gaussian")
    )


def test_a_batch_is_never_taken_for_a_volume(rng):
    x, y = noisy_pair(rng, (8, 1, 20, 20), "u1")
    with pytest.raises(im.InputError, match="batch_axis"):
        im.ssim(x, y)
    assert im.ssim(x, y, batch_axis=0) == closely(
        np.mean([peer(a[0], b[0]) for a, b in zip(x, y, strict=True)])
    )
    assert im.ssim(x, y, axes="DCHW") == closely(peer(x[:, 0], y[:, 0]))


def test_a_thin_volume_is_scored_by_slice_and_says_so():
    x, y = (side[17:22] for side in im.load_pair(*DOSE))
    result = im.compare(x, y, metrics="ssim", data_range=60)
    assert (result["ssim"], codes(result)) == (
        closely(peer(x, y, data_range=60, channel_axis=0)),
        ["scored-by-slice"],
    )
    assert "7 x 7 x 7 box" in repr(im.compare(*DOSE, metrics="ssim", data_range=60))


def test_the_data_range_does_not_change_with_the_type():
    row, column = np.indices((16, 16))
    x = 100 + 2 * row + column
    for convert in (np.uint8, lambda values: values / 255):
        pair = convert(x), convert(x + 8 * checks(16))
        assert (im.ssim(*pair), im.ssim(*pair, window="gaussian")) == closely((0.603392, 0.558491))


def test_fastmri_scores_a_whole_cropped_volume():
    x = np.multiply.outer([1, 10], (np.add(*np.indices((8, 8))) + 2) / 16)
    result = im.compare(x, np.pad(x + 0.1 * checks(8), ((0, 0), (4, 5), (1, 1))), preset="fastmri")
    assert (result["psnr"], result["nmse"], result["ssim"]) == closely((40, 0.000554023, 0.968101))
    assert result.conventions["preset"] == "fastmri"


def test_the_y_channel_means_several_things():
    x, y = (np.tile(np.uint8(colour), (4, 4, 1)) for colour in ((200, 100, 50), (180, 100, 50)))
    values = [im.compare(x, y, preset=name)["psnr"] for name in ("super-resolution", "basicsr", "skimage")]
    assert [*values, im.psnr(x, y, channels="luma")] == closely([34.151404, 33.918701, 26.881416, 32.596780])


def test_opposite_pictures_have_an_ms_ssim_of_zero():
    x = (255 * (np.add(*np.indices((176, 176)) // 16) % 2)).astype(np.uint8)
    assert (im.ms_ssim(x, 255 - x), im.ssim(x, 255 - x, window="gaussian")) == closely((0, -0.295959))


def test_colour_is_not_a_thin_volume():
    row, column, channel = np.indices((8, 8, 3))
    x = 20 + 10 * row + 5 * column + 40 * channel
    assert im.ssim(np.uint8(x), np.uint8(x + 4 * (channel + 1) * checks(8)[..., None])) == closely(0.936073)


@pytest.mark.parametrize("offset", [30000, 1e6])
def test_a_large_offset_costs_float32_no_digits(offset):
    row, column = np.indices((16, 16))
    x = np.float32(offset + (row + 2 * column) % 5)
    values = [im.ssim(x, np.float32(x + checks(16)), data_range=4, window=window) for window in PEER_WINDOWS]
    assert values == closely([0.800496, 0.800566])


def test_care_and_scale_invariant_psnr(photo):
    x, y = [[1, 2], [3, 6]], [[2, 2], [1, 4]]
    assert (im.si_psnr(x, y), im.psnr(x, y, preset="care")) == closely((11.923938, 11.903067))
    assert np.isnan([im.si_psnr(x, [[0.3, 0.3]] * 2), im.si_psnr([2, 2], [1, 2])]).all()
    x, y = photo[0][..., 0].astype(float), 7.0 * photo[1][..., 0] - 30
    low, high = np.percentile(x, [0.1, 99.9])
    unit = (x - low) / (high - low)
    fitted = np.polyval(np.polyfit(y.ravel(), unit.ravel(), 1), y)
    assert im.ssim(x, y, preset="care") == closely(peer(unit, fitted, data_range=1))


@pytest.mark.parametrize("window", ["box", "gaussian"])
@pytest.mark.parametrize("shape", [(41, 1100), (30, 61, 3), (13, 47, 210)])
@pytest.mark.parametrize("step", [0.7, 2, 1e4])
def test_float32_keeps_its_digits_on_flat_and_periodic_parts_at_any_level(rng, window, shape, step):
    x = np.zeros(shape) + 0.03 * (np.indices(shape).sum(axis=0) % 2)
    x[:, 20:] += step
    y = np.where(np.indices(shape)[0] < 12, step - x, x + 0.31)
    x, y, mask = np.float32(x + 500), np.float32(y + 500), rng.random(shape) < 0.5
    for options in ({}, {"mask": mask}):
        single, double = (
            im.ssim(x.astype(kind), y.astype(kind), data_range=1, window=window, **options) for kind in "fd"
        )
        assert single == pytest.approx(double, abs=5e-7)


@pytest.mark.parametrize(
    ("dtype", "black"), [("f4", -128), ("f2", -0.3), ("f8", -128), ("u1", 16), ("u1", 100.3), ("u2", 60)]
)
def test_ssim_is_measured_from_black(rng, dtype, black):
    x, y = noisy_pair(rng, (2, 30, 40), "f8")
    x, y = ((side + min(black, 0)).astype(dtype) for side in (x, y / 2))
    expected = [peer(a.astype(float) - black, b.astype(float) - black) for a, b in zip(x, y, strict=True)]
    options = {"data_range": (black, black + 255)}
    assert im.ssim(x[0], y[0], **options) == closely(expected[0])
    assert im.ssim(x, y, batch_axis=0, **options) == closely(np.mean(expected))


def test_only_our_own_ssim_gets_unshifted_blocks(monkeypatch):
    class Darkest(im.metrics.SSIM):
        def update(self, block):
            return super().update(block)._replace(samples=1, total=block.reference.min())

    seen, update = [], im.metrics.SSIM.update
    monkeypatch.setattr(
        im.metrics.SSIM, "update", lambda self, block: seen.append(block.stored) or update(self, block)
    )
    x = np.float32(checks(8) / 2)
    im.ssim(x, x, data_range=(-1, 1))
    assert seen[0].reference.dtype == np.float32
    assert im.compare(x, x, metrics=[Darkest()], data_range=(-1, 1))["darkest"] == 0.5
