"""The pytest plugin. Until a test asks for its fixture, it imports nothing heavy."""

from __future__ import annotations

from collections.abc import Generator
from typing import TYPE_CHECKING

import pytest

from imgmetrics.testing.plugin_state import NAME, OUR_UPDATE, PluginState

if TYPE_CHECKING:
    from imgmetrics.testing.fixture import ImageBaseline

_UPDATE = "--update-baselines"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("imgmetrics", "image baselines")
    group.addoption(
        OUR_UPDATE,
        action="store_true",
        help=f"Write the image baselines that are missing or do not match. {_UPDATE} does the same.",
    )
    group.addoption(
        "--prune-baselines",
        action="store_true",
        help="After a run of whole folders, delete the image baselines that no test uses.",
    )
    group.addoption(
        "--image-failures",
        metavar="FOLDER",
        help="Where failed images and their page go; image_failures by default.",
    )


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(parser: pytest.Parser, args: list[str]) -> Generator[None, None, None]:
    """Accept `--update-baselines` without registering it, as a project may define that option too."""
    yield
    if _UPDATE in args:
        is_only_ours = _UPDATE in parser.parse_known_and_unknown_args(args)[1]
        args[:] = [OUR_UPDATE, *(each for each in args if each != _UPDATE or not is_only_ours)]


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(PluginState(config), NAME)


@pytest.fixture
def image_baseline(request: pytest.FixtureRequest) -> ImageBaseline:
    """Compare images with stored baselines: `image_baseline.check(image, name=None, **tolerances)`."""
    from imgmetrics.testing.fixture import ImageBaseline

    run = request.config.pluginmanager.get_plugin(NAME)
    assert isinstance(run, PluginState)
    fixture = ImageBaseline(request.node, run)
    run.final_check = fixture.check_none_is_left
    return fixture
