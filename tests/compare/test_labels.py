"""A label scores as its mask would."""

import json

import dask.array as da
import numpy as np
import PIL.Image
import pytest

import imgmetrics as im
from imgmetrics._engine import reduce
from imgmetrics.metrics._keys import for_images
from tests.helpers import MASKED_KEYS, PHOTO, command, message, peer_metrics, precisely, write_png


@pytest.mark.parametrize("container", [np.asarray, np.asfortranarray, lambda side: da.from_array(side, 31)])
@pytest.mark.parametrize(
    ("names", "dtype"),
    [([0, 1, 2, 200], "u1"), ([0, -3, 7, 10**12], "i8"), ([0, 5, 60000], ">u2"), ([1, 3], "f4")],
)
def test_pixel_metrics_by_label_equal_the_peers(rng, container, names, dtype):
    x = rng.normal(1e4, 3, (50, 61, 47))
    y, labels, mask = (
        x + rng.normal(0.1, 1, x.shape),
        rng.choice(names, x.shape).astype(dtype),
        rng.random(x.shape) < 0.8,
    )
    x[0, 0] = y[0, 0] = np.nan
    result = im.compare(container(x), container(y), labels=container(labels), mask=mask, data_range=9)
    assert list(result.per_label) == sorted(filter(None, names))
    for label, values in result.per_label.items():
        kept = (labels == label) & mask & ~np.isnan(x)
        assert values == precisely(peer_metrics(x[kept], y[kept], 9))


@pytest.mark.parametrize("options", [{}, {"crop": 3, "channels": [0, 2]}])
def test_every_metric_by_label_equals_that_under_a_mask(options):
    x, y = (im.load(path).pixels[:200, :230] for path in PHOTO)
    labels, keys = (
        np.arange(230) // 80 * np.ones((200, 1), int),
        [key for key in MASKED_KEYS if not (options and for_images()[key].light)],
    )
    by_map = im.compare(x, y, metrics=keys, labels=labels, **options).per_label
    by_name = im.compare(
        x, y, metrics=keys, labels={"one": labels == 1, "both": labels > 0, "none": labels < 0}, **options
    ).per_label
    for values, mask in (
        (by_map[1], labels == 1),
        (by_name["one"], labels == 1),
        (by_name["both"], labels > 0),
    ):
        assert values == pytest.approx(
            dict(im.compare(x, y, metrics=keys, mask=mask, **options)), rel=1e-9, abs=1e-6, nan_ok=True
        )
    assert np.isnan(list(by_name["none"].values())).all()


def test_a_hundred_labels_take_one_more_pass(monkeypatch, rng):
    passes, over_slabs = [], reduce.over_slabs
    monkeypatch.setattr(
        reduce, "over_slabs", lambda *given, **named: passes.append(1) or over_slabs(*given, **named)
    )
    result = im.compare(*rng.random((2, 190, 190)), labels=rng.integers(101, size=(190, 190)))
    assert (len(result.per_label), len(passes)) == (100, 2)


def test_data_sets_average_over_the_images_that_have_a_label(here, rng):
    x, y = rng.integers(256, size=(2, 4, 12, 13), dtype=np.uint8)
    labels = rng.integers(3, size=x.shape, dtype=np.uint8)
    labels[1:3][labels[1:3] == 2] = 0
    for folder, stack in (("x", x), ("y", y), ("labels", labels)):
        (here / folder).mkdir()
        for index, image in enumerate(stack):
            write_png(f"{folder}/{index}.png", image)
    errors = abs(y - x.astype(float))
    mean = np.mean([errors[index][labels[index] == 2].mean() for index in (0, 3)])
    accumulator = im.Accumulator(batch_axis=0)
    for part in (slice(2), slice(2, 4)):
        accumulator.update(x[part], y[part], labels=labels[part])
    for result in (
        im.evaluate(x, y, labels=labels),
        im.evaluate("x", "y", labels="labels"),
        accumulator.result(),
    ):
        summary = result.per_label[2]
        assert (summary["mae"], summary.pooled["mae"]) == precisely((mean, errors[labels == 2].mean()))
        assert list(summary.images) == ["0", "3"]
    assert im.compare(x, y, batch_axis=0, labels=labels).per_label[2]["mae"] == precisely(mean)
    assert list(result.to_dataframe()["label"][:5]) == ["", "1", "2", "", "1"]
    printed = command("evaluate", "x", "y", "--labels", "labels", "--output", "t.json").output
    assert "By label" in printed
    assert json.loads((here / "t.json").read_text())["models"]["y"]["per_label"]["2"]["mean"][
        "mae"
    ] == precisely(mean)
    named = json.loads(
        command("compare", "x/0.png", "y/0.png", "--labels", "any=labels/0.png", "--json").output
    )
    assert named["per_label"]["any"]["mae"] == precisely(errors[0][labels[0] > 0].mean())
    (here / "labels/3.png").unlink()
    with pytest.raises(im.IncompleteError, match="has no label map"):
        im.evaluate("x", "y", labels="labels")


@pytest.mark.parametrize(
    ("labels", "words"),
    [([0.5, 1, 2], "fractions"), ([0, 0, 0], "no label"), ([1, 2], "is 2 but"), ({}, "names no mask")],
)
def test_bad_labels_are_refused(labels, words):
    with pytest.raises(im.InputError, match=words):
        im.compare([1, 2, 3], [1, 2, 4], labels=labels)


def test_listed_images_pair_with_listed_masks_and_labels():
    x, masks = np.zeros((3, 3, 8, 8)), np.eye(8, dtype=bool)[:3, :, None] * np.ones(8, bool)
    y, options = x + 0.5 * masks[:, None], {"axes": "CHW", "metrics": "mae"}
    assert im.evaluate(list(x), list(y), mask=list(masks), **options)["mae"] == 0.5
    x, y, labels = (dict(zip("pqr", stack, strict=True)) for stack in (x, y, masks * 4))
    assert im.evaluate(x, y, labels=labels, **options).per_label[4]["mae"] == 0.5


def test_an_image_without_a_region_is_left_out_but_one_that_omits_it_is_not():
    x, accumulator = np.arange(4.0), im.Accumulator("mae", nan="omit")
    for mask in (x > 1, x > 9):
        accumulator.update(x, x + 1, labels={"t": mask})
    assert accumulator.result().per_label["t"]["mae"] == 1
    result = im.compare(x, [0, 1, np.nan, np.nan], labels=[1, 1, 2, 2], nan="omit", metrics="mae")
    assert np.isnan(result.per_label[2]["mae"])
    assert "labels 2" in message(result, "label-undefined")


def test_a_palette_gives_its_indices(here):
    labels = np.repeat(np.uint8([[0, 1, 2]]), 4, axis=0)
    picture = PIL.Image.fromarray(labels).convert("P")
    picture.putpalette([255, 255, 255, 0, 0, 0, 0, 128, 0])
    picture.save("labels.png")
    for given in ("labels.png", picture):
        assert im.compare(0 * labels, labels, labels=given, metrics="mae").per_label == {
            1: {"mae": 1},
            2: {"mae": 2},
        }
    picture.convert("L").save("labels.jpg")
    with pytest.raises(im.InputError, match="JPEG"):
        im.compare(labels, labels, labels="labels.jpg")
