"""What a newcomer meets: names, help, and errors for another library's keywords."""

import dataclasses
import inspect
import re
from collections.abc import Mapping

import numpy as np
import pytest

import imgmetrics as im
from tests.helpers import DOSE, PHOTO, ROOT

FUNCTIONS = [
    name for name in im.metrics.__all__ if name.islower() and inspect.isfunction(getattr(im.metrics, name))
]
COMMON = "mask", "data_range", "axes", "channels", "crop", "scale", "preset"


@pytest.mark.parametrize("name", [*FUNCTIONS, "compare", "evaluate", "identify", "load_pair"])
def test_help_names_and_describes_each_keyword(name):
    function = getattr(im, name)
    signature = inspect.signature(function)
    described = ", ".join(re.findall(r"^\**(\w+(?:, \w+)*)(?: : |$)", function.__doc__, re.MULTILINE)).split(
        ", "
    )
    assert set(COMMON) <= set(signature.parameters) <= set(described)
    assert "numpy" not in str(signature)
    assert name not in FUNCTIONS or "References" in function.__doc__


@pytest.mark.parametrize(
    ("keyword", "ours"),
    [
        ("win_size", "window_size"),
        ("gaussian_weights", 'window="gaussian"'),
        ("full", "ssim_map"),
        ("data_rnage", "Did you mean 'data_range'"),
    ],
)
@pytest.mark.parametrize("function", [im.ssim, im.compare])
def test_a_foreign_keyword_names_ours(function, keyword, ours):
    with pytest.raises(TypeError, match=ours):
        function(*PHOTO, **{keyword: 7})


def test_results_are_mappings(rng):
    x = rng.random((3, 8, 8))
    result, evaluation = im.compare(x, x + 0.5, metrics="mae,mse"), im.evaluate(x, x + 0.5, metrics="mae,mse")
    for each in (result, evaluation, evaluation.models["prediction"]):
        assert isinstance(each, Mapping)
        assert ({**each}, len(each), each.get("psnr"), "mae" in each) == (
            pytest.approx({"mae": 0.5, "mse": 0.25}),
            2,
            None,
            True,
        )
    several = im.evaluate(x, {"far": x + 0.5, "near": x + 0.25}, metrics="mae")
    assert {name: summary["mae"] for name, summary in several.items()} == pytest.approx(
        {"near": 0.25, "far": 0.5}
    )
    with pytest.raises(KeyError, match="several models"):
        several["mae"]


def types_in(value):
    if type(value).__module__.startswith("imgmetrics.") and not isinstance(value, str):
        yield type(value)
    parts = []
    if dataclasses.is_dataclass(value) and not isinstance(value, im.Image):
        parts = [
            getattr(value, field.name)
            for field in dataclasses.fields(value)
            if field.name[0] != "_" and field.name != "rows"
        ]
    elif isinstance(value, dict | list | tuple):
        parts = value.values() if isinstance(value, dict) else value
    for part in parts:
        yield from types_in(part)


def test_every_returned_type_is_exported(here, rng):
    x, mask = rng.random((3, 8, 8)), np.load(DOSE[0]) > 50
    evaluation = im.evaluate(x, {"a": x + 0.1, "b": x + 0.2})
    evaluation.log("runs.jsonl")
    returned = [
        im.compare(*PHOTO, cross_check=True, diagnose=True),
        evaluation,
        im.history("runs.jsonl"),
        im.identify(*PHOTO, "30.92"),
        im.audit({"mae": [2], "rmse": [1]}),
        im.compare_dose(*DOSE, spacing=2, structures={"PTV": mask}),
        im.load_structures(mask * 1),
        im.load(PHOTO[0]),
        im.metric(min),
    ]
    found = set(types_in(returned))
    assert len(found) > 20
    assert [kind for kind in found if getattr(im, kind.__name__, None) is not kind] == []


def test_every_public_name_is_in_the_reference():
    listed = re.findall(r"^::: imgmetrics\.(\S+)", (ROOT / "docs/reference.md").read_text(), re.MULTILINE)
    assert [
        name for name in im.__all__ if name not in listed and not inspect.ismodule(getattr(im, name))
    ] == []
