import pickle
import shutil
from pathlib import Path

import imageio.v3 as imageio
import numpy as np
import pytest

import imgmetrics as im
from tests.helpers import CT, DOSE, PHOTO, command


def test_the_error_map_is_signed_and_symmetric_and_shows_the_worst_slice():
    x, y = im.load_pair(*DOSE)
    worst = np.argmax(np.sum((y - x) ** 2, axis=(1, 2)))
    figure = im.compare(*DOSE).plot()
    error_map = figure.axes[2].images[0]
    assert np.array_equal(error_map.get_array(), (y - x)[worst])
    assert error_map.get_clim() == (-np.abs(y - x).max(), np.abs(y - x).max())
    assert f"slice {worst}" in figure.get_suptitle()


def test_no_single_bad_pixel_is_lost_in_a_large_picture(here):
    x = np.full((1500, 2999, 3), 100, np.uint8)
    y = x.copy()
    places = [(0, 0), (1499, 2998), (0, 2998), (700, 701), (333, 2000), (1001, 17)]
    for place in places:
        y[(*place, 1)] = 200
    figure = im.compare(x, y).plot("plot.png")
    pixels, panel = imageio.imread("plot.png").astype(int), figure.axes[2]
    for row, column in places:
        left, bottom = panel.transData.transform((column, row)).astype(int)
        near = pixels[len(pixels) - bottom - 3 : len(pixels) - bottom + 3, left - 3 : left + 3]
        assert (near[..., 0] - near[..., 1] > 80).any(), (row, column)
    assert figure.axes[3].collections[0].get_array().sum() == x.size
    assert sorted(bar.get_height() for bar in figure.axes[5].patches)[-2:] == [6, x.size - 6]


@pytest.mark.parametrize(
    "shape", [(1,), (9,), (50_000,), (1, 70), (3, 900), (9, 8, 2), (3, 4, 9, 8), (6, 7, 4), (2, 6, 7, 3)]
)
@pytest.mark.parametrize("dtype", ["?", "u2", "c8"])
def test_any_shape_and_type_shows_its_largest_error(rng, shape, dtype):
    x = rng.integers(0, 2, shape).astype(dtype)
    y = x.copy()
    x.flat[-1], y.flat[-1] = 0, 1
    panel = im.compare(x, y).plot().axes[2]
    assert np.max(panel.images[0].get_array() if panel.images else panel.lines[0].get_ydata()) == 1


def test_a_batch_shows_its_worst_image():
    x = np.zeros((3, 8, 8))
    assert (
        "image 1, the worst of 3"
        in im.compare(x, x + np.array([1, 3, 2])[:, None, None], batch_axis=0).plot().get_suptitle()
    )


def test_a_result_never_draws_other_images_than_it_scored():
    x, y = im.load_pair(*CT)
    result = im.compare(x, y)
    assert len(pickle.dumps(result)) < 5000
    with pytest.raises(im.InputError, match="pickled"):
        pickle.loads(pickle.dumps(result)).plot()
    y[0, 0] += 1
    with pytest.raises(im.InputError, match="changed"):
        result.plot()


def test_the_command_writes_plots_but_never_over_an_input(here):
    shutil.copy(PHOTO[1], "prediction.png")
    assert command("compare", *CT, "--plot", "new/plot.PDF").exit_code == 0
    assert Path("new/plot.PDF").read_bytes().startswith(b"%PDF")
    for target in ("./prediction.png", "plot.docx"):
        assert command("compare", PHOTO[0], "prediction.png", "--plot", target).exit_code == 2
    with pytest.raises(im.InputError, match="one of the inputs"):
        im.compare(PHOTO[0], "prediction.png").plot("prediction.png")
    assert Path("prediction.png").read_bytes() == PHOTO[1].read_bytes()
