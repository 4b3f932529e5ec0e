import re

import click
import pytest

from imgmetrics.__main__ import main
from tests.helpers import command, run_python


def options_by_heading(name):
    """Read a command's help, and return the first name of each option under each heading."""
    _, *parts = re.split(r"^(\S.*):\n", command(name, "--help").stdout, flags=re.MULTILINE)
    return {
        heading: re.findall(r"^  (-[\w-]+)", text, re.MULTILINE)
        for heading, text in zip(parts[::2], parts[1::2], strict=True)
    }


@pytest.mark.parametrize("name", main.commands)
def test_every_option_is_under_one_heading(name):
    listed = options_by_heading(name)
    declared = [each for each in main.commands[name].params if isinstance(each, click.Option)]
    assert listed.pop("Help") == ["-h"]  # an option that has no heading would be here too
    shown = [option for options in listed.values() for option in options]
    assert sorted(shown) == sorted({each.opts[0] for each in declared})
    assert all(each.help for each in declared)
    assert max(map(len, listed.values())) <= 10


@pytest.mark.parametrize("name", ["compare", "evaluate", "identify"])
def test_common_options_come_first(name):
    heading, options = next(iter(options_by_heading(name).items()))
    assert heading == "Common options"
    assert {"--metrics", "--data-range"} <= set(options)


def test_the_list_of_commands_cuts_no_summary_short():
    assert "..." not in command("--help").stdout.partition("Commands:")[2]


def test_help_loads_neither_numpy_nor_numba():
    code = """
import sys
from imgmetrics.__main__ import main
for words in [[], *([name] for name in main.commands)]:
    main([*words, "--help"], standalone_mode=False)
print(sorted({"numpy", "numba"} & set(sys.modules)))
"""
    assert run_python(code).endswith("[]")
