"""Run the commands in the manual. pytest runs its Python examples as doctests."""

import doctest
import re
import shlex

import pytest

from imgmetrics.metrics._keys import built_in
from scripts.validation import table
from tests.helpers import ROOT, command

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
COMMAND = re.compile(r"^\$ (?:scripts/run|imgmetrics) (.*)\n((?:(?!\$ |```).*\n)*)", re.MULTILINE)
EXAMPLES = [match.groups() for page in PAGES for match in COMMAND.finditer(page.read_text(encoding="utf-8"))]


def without_rounding_noise(text):
    return re.sub(r"\b\d(\.\d)?e-1[4-7]$", "0", text, flags=re.MULTILINE)


@pytest.mark.parametrize(("line", "shown"), EXAMPLES, ids=[line for line, _ in EXAMPLES])
def test_commands_print_what_the_manual_shows(line, shown):
    printed = command(*shlex.split(line)).output
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.OutputChecker().check_output(*map(without_rounding_noise, (shown, printed)), flags), (
        printed
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]+)#?([^):]*)\)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target
        if anchor:
            headings = re.findall(
                r"^#+ (.*)", (page.parent / target).read_text(encoding="utf-8"), re.MULTILINE
            )
            assert anchor in [heading.lower().replace("'", "").replace(" ", "-") for heading in headings]


def test_every_metric_is_documented():
    page = (ROOT / "docs/metrics.md").read_text(encoding="utf-8")
    assert [key for key in built_in() if f"`{key}`" not in page] == []


def test_the_validation_page_is_what_its_command_prints(shared_data):
    printed = table(shared_data)
    assert printed in (ROOT / "docs/validation.md").read_text(encoding="utf-8")
    assert int(re.search(r"Nelms.* (\d+) \|\n", printed)[1]) <= 20
