"""Each metric against an independent value on our own sample images, and proof that this test can fail."""

import functools
import math

import flip_evaluator
import numpy as np
import pytest
from scipy import spatial, stats
from skimage import color, io
from skimage.metrics import normalized_mutual_information, structural_similarity

import imgmetrics as im
from imgmetrics.metrics import multiscale, perceptual
from imgmetrics.metrics._keys import built_in
from imgmetrics.metrics.uniform_light import pu21
from tests.helpers import DOSE, LEARNED, PHOTO, laplacian_of_gaussian, peer_metrics
from tests.metrics.plain_frc import plain_curve, plain_resolution

# From piq 0.8.0, on the photographs as float64 tensors with data_range=255.
FROM_PIQ = {
    "ms_ssim": 0.9961621465505254,
    "gmsd": 0.011604324095593976,
    "haarpsi": 0.9745720848596865,
    "vifp": 0.6471434786324329,
}
ERGAS_FROM_TORCHMETRICS = 1.7055673988838096  # version 1.9.0, on the same tensors
FSIM_FROM_PIQ = 0.9965070354978787
FRC_THRESHOLD = 0.95  # the photographs are so alike that their curves never reach 1/7
KEYS = [key for key in built_in() if key not in LEARNED]  # those are tested with PyTorch
SPACING, PREDICTORS = (2.5, 2.0, 2.0), 5000


@functools.cache
def photo_oracles():
    x, y = (io.imread(path).astype(float) for path in PHOTO)
    values, flat = peer_metrics(x, y, 255), (x.ravel(), y.ravel())
    fitted = np.polyval(np.polyfit(flat[1], flat[0], 1), flat[1])
    lit = x.any(axis=-1)
    lengths = np.linalg.norm(x[lit], axis=1) * np.linalg.norm(y[lit], axis=1)
    cosines = np.divide((x[lit] * y[lit]).sum(axis=1), lengths, out=np.zeros_like(lengths), where=lengths > 0)
    edge_error = np.linalg.norm(laplacian_of_gaussian(y) - laplacian_of_gaussian(x))
    curves = [plain_curve(x[..., channel], y[..., channel], (1, 1)) for channel in range(3)]
    return (
        values
        | FROM_PIQ
        | {
            "adjusted_r2": 1 - (1 - values["r2"]) * (x.size - 1) / (x.size - PREDICTORS - 1),
            "si_psnr": 10 * math.log10(np.ptp(x) ** 2 / np.mean((fitted - flat[0]) ** 2)),
            "ssim": structural_similarity(x, y, channel_axis=-1, data_range=255),
            "pearson": stats.pearsonr(*flat).statistic,
            "delta_e": color.deltaE_ciede2000(color.rgb2lab(x / 255), color.rgb2lab(y / 255)).mean(),
            "flip": flip_evaluator.evaluate(*map(str, PHOTO), "LDR", applyMagma=False)[0].mean(dtype=float),
            "hdr_flip": flip_evaluator.evaluate(x.astype("f4"), y.astype("f4"), "HDR", applyMagma=False)[
                0
            ].mean(dtype=float),
            "relative_mse": np.mean((x - y) ** 2 / (x**2 + 0.01)),
            "pu21_psnr": 10 * math.log10(256**2 / np.mean((pu21(2 * x) - pu21(2 * y)) ** 2)),
            "pu21_ssim": structural_similarity(
                *(np.pad(pu21(2 * side @ (0.212656, 0.715158, 0.072186)), 5, "edge") for side in (x, y)),
                gaussian_weights=True,
                use_sample_covariance=False,
                data_range=256,
            ),
            "ergas": ERGAS_FROM_TORCHMETRICS,
            "fsim": FSIM_FROM_PIQ,
            "frc_resolution": np.mean([plain_resolution(*curve, FRC_THRESHOLD) for curve in curves]),
            "nmi": normalized_mutual_information(x, y),
            "hfen": edge_error,
            "hfen_relative": edge_error / np.linalg.norm(laplacian_of_gaussian(x)),
            "sam": np.arccos(cosines.clip(-1, 1)).mean(),
        }
    )


@functools.cache
def doses():
    x, y = (np.load(path).astype(float)[15:21] for path in DOSE)
    return x, y, {"possible_dose_mask": x > 1, "PTV70": x > 50}


@functools.cache
def dose_oracles():
    """Gamma over voxel centres is the distance to the nearest point in space and dose."""
    x, y, masks = doses()
    places = np.indices(x.shape).reshape(3, -1).T * SPACING / 2
    first, second = (np.column_stack([places, side.ravel() / (0.01 * x.max())]) for side in (x, y))
    gammas = spatial.KDTree(second).query(first[x.ravel() >= 0.1 * x.max()])[0]
    target = [np.percentile(side[masks["PTV70"]], [1, 5, 99]) for side in (x, y)]
    return {
        "gamma_pass_rate": 100 * np.mean(gammas <= 1),
        "gamma_mean": gammas.mean(),
        "dose_score": np.abs(y - x).sum() / masks["possible_dose_mask"].sum(),
        "dvh_score": np.abs(target[1] - target[0]).mean(),
    }


def agrees(key):
    if built_in()[key].needs_geometry:
        x, y, masks = doses()
        options = {"gamma": "1%/2mm", "search": "voxel"} if key.startswith("gamma") else {"structures": masks}
        value, expected = im.compare(x, y, metrics=key, spacing=SPACING, **options)[key], dose_oracles()[key]
    else:
        options = (
            {"predictors": PREDICTORS} if key == "adjusted_r2" else {"luminance": 2} if "pu21" in key else {}
        )
        options |= {"frc_threshold": FRC_THRESHOLD} if key == "frc_resolution" else {}
        value, expected = im.compare(*PHOTO, metrics=key, **options)[key], photo_oracles()[key]
    return abs(value - expected) <= (
        1e-6 if key in (*FROM_PIQ, "ssim", "pu21_ssim") else 1e-7 * abs(expected)
    )


@pytest.mark.parametrize("key", KEYS)
def test_each_metric_equals_its_oracle(key):
    assert agrees(key)


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("factor", [math.nan, 0, 1.001])
def test_a_corrupt_score_is_noticed(monkeypatch, key, factor):
    kind = built_in()[key]
    compute = kind.compute
    monkeypatch.setattr(kind, "compute", lambda self, state: compute(self, state) * factor)
    assert not agrees(key)


@pytest.mark.parametrize(
    ("key", "module", "constant", "value"),
    [
        ("ms_ssim", multiscale, "_SCALE_WEIGHTS", (0.0448, 0.3001, 0.2856, 0.2363, 0.1333)),
        ("haarpsi", perceptual, "_HAAR_STEEPNESS", 4.3),
        ("haarpsi", perceptual, "_CHROMA_WEIGHTS", ((0.596, -0.274, -0.322),) * 2),
        ("gmsd", perceptual, "LUMA_WEIGHTS", (0.2125, 0.7154, 0.0721)),
        ("vifp", perceptual, "_VIF_SIZES", (17, 9, 5)),
    ],
)
def test_a_corrupt_constant_is_noticed(monkeypatch, key, module, constant, value):
    monkeypatch.setattr(module, constant, value)
    assert not agrees(key)


def test_the_spectral_angle_keeps_small_angles_and_does_not_excuse_black():
    x = np.array([[1.0, 0], [0, 0]])
    assert im.sam(x, [[1, 1e-12], [5, 5]], channel_axis=1) == pytest.approx(1e-12, rel=1e-9)
    assert im.sam(x, 0 * x, channel_axis=1) == pytest.approx(math.pi / 2)
    assert math.isnan(im.sam(0 * x, x, channel_axis=1))
    with pytest.raises(im.InputError, match="at least 2 channels"):
        im.sam(x, x)


def test_pearson_is_bounded_and_undefined_for_a_constant(rng):
    x = rng.normal(1e6, 1, 999)
    assert all(1 - 1e-9 < abs(im.pearson(x, gain * x + 3)) <= 1 for gain in (-7, 1e-3, 1, 1e9))
    assert np.isnan([im.pearson(x, 0 * x + 0.1), im.pearson(0 * x, x)]).all()
