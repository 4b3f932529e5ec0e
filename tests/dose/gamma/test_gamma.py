import numpy as np
import pytest
from scipy import interpolate, ndimage, optimize

import imgmetrics as im
from tests.helpers import codes

TOLERANCE = 0.005


def line(values, start, step):
    return im.Image(np.asarray(values, float), spacing=step, origin=start)


def brute_force(prediction, point, dose, allowed, distance):
    """Sample the interpolated dose densely, and polish the best samples with a general optimiser."""
    axes = [
        start + step * np.arange(size)
        for start, step, size in zip(
            prediction.geometry.origin, prediction.geometry.spacing, prediction.shape, strict=True
        )
    ]
    surface = interpolate.RegularGridInterpolator(axes, prediction.pixels)

    def gamma(places):
        places = np.atleast_2d(places)
        return np.hypot(np.linalg.norm(places - point, axis=1) / distance, (surface(places) - dose) / allowed)

    dense = [
        np.linspace(axis[0], axis[-1], (len(axis) - 1) * [0, 400, 60, 14][len(axes)] + 1) for axis in axes
    ]
    places = np.stack(np.meshgrid(*dense), axis=-1).reshape(-1, len(axes))
    bounds = [(axis[0], axis[-1]) for axis in axes]
    polished = (
        optimize.minimize(lambda place: gamma(place)[0], start, method="SLSQP", bounds=bounds, tol=1e-12)
        for start in places[np.argsort(gamma(places))[:12]]
    )
    return min(gamma(places).min(), *(found.fun for found in polished))


@pytest.mark.parametrize("seed", range(12))
def test_gamma_is_the_true_minimum(seed):
    rng, axes, local = np.random.default_rng(seed), 1 + seed % 3, seed % 2 == 1
    prediction = im.Image(
        rng.uniform(45, 55, [(30,), (7, 6), (4, 3, 4)][axes - 1]), spacing=rng.uniform(1, 3, axes), origin=0
    )
    reference = im.Image(
        rng.uniform(43, 57, (2,) * axes), spacing=rng.uniform(1, 4, axes), origin=rng.uniform(-1, 2, axes)
    )
    found = im.gamma(reference, prediction, local=local).map
    for index, dose in np.ndenumerate(reference.pixels):
        allowed = 0.03 * (dose if local else reference.pixels.max())
        expected = brute_force(prediction, np.array(reference.geometry.position_of(index)), dose, allowed, 2)
        assert (
            expected - 1e-4 <= found[index] <= expected + TOLERANCE
        )  # the optimiser is itself a little high


@pytest.mark.parametrize("seed", range(6))
def test_points_on_voxels_agree_with_points_just_beside_them(seed):
    rng = np.random.default_rng(seed)
    positions = [rng.uniform(1, 4, size).cumsum() for size in (9, 11, 13)]
    y = 50 + rng.normal(0, [0.2, 1, 5][seed % 3], (9, 11, 13))
    x = y + rng.normal(0, [0.3, 2][seed % 2], y.shape)
    y[4, 4, 4] = np.nan
    on, beside = (
        im.gamma(
            im.Image(x[1:], coordinates=[positions[0][1:] + shift, *positions[1:]]),
            im.Image(y, coordinates=positions),
            nan="omit",
            normalization_dose=50,
        ).map
        for shift in (0, 1e-6)
    )
    on[3, 4, 4] = beside[3, 4, 4] = 0
    assert np.abs(on - beside).max() <= TOLERANCE
    assert np.array_equal(on <= 1, beside <= 1)


@pytest.mark.parametrize("slopes", [(0.5,), (0.3, -0.4), (2, 0.1, -1)])
@pytest.mark.parametrize("moved", [1, 9])
def test_ramps(slopes, moved):
    slope, shape = np.linalg.norm(slopes), (31,) * len(slopes)
    reference = 100 + np.tensordot(slopes, np.indices(shape), 1)
    found = im.gamma(reference, reference - slope * moved, spacing=1, normalization_dose=50).map[
        (15,) * len(slopes)
    ]
    assert -1e-9 <= found - slope * moved / np.hypot(1.5, 2 * slope) <= TOLERANCE


def test_a_far_search_finds_what_looking_at_every_voxel_finds(rng):
    x, y = (ndimage.gaussian_filter(rng.random((21, 18, 35)), 2) for _ in range(2))
    mask = rng.random(x.shape) < 0.01
    y[3, 3, 3] = np.nan
    options = {
        "spacing": (1, 2, 0.5),
        "dose_percent": 0.2,
        "distance_mm": 9,
        "mask": mask,
        "nan": "omit",
        "prediction_factor": 1.03,
    }
    places = np.argwhere(np.ones(x.shape)) * [1, 2, 0.5]
    expected = [
        np.nanmin(
            np.hypot(
                np.linalg.norm(places - place, axis=1) / 9, (1.03 * y.ravel() - dose) / (0.002 * x.max())
            )
        )
        for place, dose in zip(places[mask.ravel()], x[mask], strict=True)
    ]
    assert im.gamma(x, y, search="voxel", **options).map[mask] == pytest.approx(expected)
    assert (im.gamma(x, y, **options).map[mask] <= np.add(expected, TOLERANCE)).all()
    with pytest.raises(im.InputError, match="NaN"):
        im.gamma(x, y, spacing=1)


def test_the_real_pair(public, expected):
    days = {day: im.load(public / expected["gamma"][day]) for day in ("Day1", "Day2")}
    pair = days["Day1"], days["Day2"]
    assert (
        im.gamma(*pair).pass_rate
        == im.gamma(*pair, max_gamma=1.1, threads=1).pass_rate
        == pytest.approx(77.891, abs=5e-4)
    )
    assert im.gamma(*pair, dose_percent=2, local=True).pass_rate == pytest.approx(53.355, abs=5e-4)
    for run in expected["gamma"]["pymedphys"]["runs"]:
        percent, distance, _, _, cap, local = run["options"].values()
        found = im.gamma(
            *pair[:: 1 if run["reference"] == "Day1" else -1],
            dose_percent=percent,
            distance_mm=distance,
            max_gamma=cap,
            local=local,
        )
        assert found.evaluated == run["points"]
        assert found.passed >= run["passed"]
        assert found.mean <= run["mean_gamma"]
    baseline = im.load(public / "slicerrt/GammaVolume_EclipseEnt_Day1Day2_Baseline.nrrd")
    assert (
        im.max_error(baseline, np.nan_to_num(im.gamma(*pair, distance_mm=3, max_gamma=2, search="voxel").map))
        < 1e-6
    )


@pytest.mark.parametrize(("criterion", "passed", "unreached"), [(2, 8, 1), (1, 7, 3)])
def test_tighter_criteria_make_no_points_vanish(criterion, passed, unreached):
    found = im.gamma(
        line([1] * 11, 0, 1),
        line([1] * 12, 0, 0.5),
        dose_percent=criterion,
        distance_mm=criterion,
        max_gamma=2,
    )
    assert (found.evaluated, found.passed, found.outside, found.unreached) == (11, passed, 5, unreached)
    assert found.map == pytest.approx(((np.arange(11) - 5.5) / criterion).clip(0, 2))
    assert codes(found) == ["partial-overlap"]


def test_a_sharp_peak_is_not_stepped_over():
    found = im.gamma(line([1, 1, 1], -1, 1), line(np.arange(17) == 8, -4, 0.5), distance_mm=3)
    assert found.map == pytest.approx([0.33333, 0, 0.33333], abs=1e-4)


def test_the_reference_alone_sets_the_cut_off():
    first, second = [10, 10, 0.5], [10, 10, 5]
    assert im.gamma(first, second, spacing=20).map == pytest.approx([0, 0, np.nan], nan_ok=True)
    assert im.gamma(second, first, spacing=20).map == pytest.approx([0, 0, 4.517], abs=1e-3)


def test_edges_of_the_definition():
    flat = np.full((3, 3), 10.0)
    assert im.gamma(flat, flat + 0.3, spacing=1).pass_rate == 100
    assert im.gamma(flat, flat + 0.30001, spacing=1).pass_rate == 0
    assert im.gamma([0, 5], [1, 5], spacing=1, local=True, cutoff_percent=0).evaluated == 1
    nothing = im.gamma(flat, flat, spacing=1, normalization_dose=500)
    assert (np.isnan(nothing.pass_rate), codes(nothing)) == (True, ["undefined"])
    for options in ({"max_gamma": 1}, {"distance_mm": 0}, {"cutoff_percent": -1}, {"search": "fast"}):
        with pytest.raises(im.InputError, match=next(iter(options))):
            im.gamma(flat, flat, spacing=1, **options)


def test_a_plane_against_a_volume_searches_off_the_plane():
    volume = im.Image(np.arange(10.0)[:, None, None] * np.ones((10, 4, 4)) + 45, spacing=1, origin=0)
    plane = im.Image(np.full((1, 3, 3), 50.0), spacing=1, origin=(3.5, 0, 0))
    assert im.gamma(plane, volume).map == pytest.approx(np.full((1, 3, 3), 1.5 / np.hypot(1.5, 2)))
