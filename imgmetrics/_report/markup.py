"""Write tables as Markdown, LaTeX and CSV. Names are escaped, so that they never act as markup."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Mapping, Sequence

from imgmetrics._core.advice import as_shown
from imgmetrics._core.marks import BLANK_MARK
from imgmetrics._core.text import printable
from imgmetrics._report.section import Section, narrow_parts

MARK_COMMENT = f"\n<!-- {BLANK_MARK} -->\n"
"""The comment that ends a Markdown or XML file, and marks it as ours."""

_LATEX_NUMBERS, _LATEX_SPREADS = 12, 6  # the columns that fit a page, without and with a spread
_LATEX_LINES = 42
_FORMULA = re.compile(r"\s*(?!-\d*\.?\d+(e[-+]?\d+)?$)[=+@-]", re.IGNORECASE)
"""Text that a spreadsheet would take for a formula. A negative number is none."""
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi "
    "chi psi omega"
)
_LATEX = {
    **{special: f"\\{special}" for special in "&%$#_{}"},
    **{bracket: f"{{{bracket}}}" for bracket in "[]*`"},  # after \\ they would be its arguments
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "''",
    "±": r"$\pm$",
    "²": "$^2$",
    "×": r"$\times$",
    "µ": r"$\mu$",
    **{letter: f"$\\{name}$" for letter, name in zip("αβγδεζηθικλμνξπρστυφχψω", _GREEK.split(), strict=True)},
    **{"Δ": r"$\Delta$", "Σ": r"$\Sigma$", "Ω": r"$\Omega$"},
}
_LATEX_LETTERS = frozenset("àáâãäåæçèéêëìíîïñòóôõöøùúûüýÿßÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÑÒÓÔÕÖØÙÚÛÜÝ")


def _cells(section: Section, escape: Callable[[str], str], bold: str, mark: str = "") -> list[list[str]]:
    return [
        [
            (bold if (row, column) in section.bold else "{}").format(escape(cell))
            + (mark if (row, column) in section.marked else "")
            for column, cell in enumerate(cells)
        ]
        for row, cells in enumerate(section.rows)
    ]


def _markdown_text(text: str) -> str:
    escaped = re.sub(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(as_shown(text)))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def as_markdown(sections: Iterable[Section]) -> str:
    blocks = []
    for section in sections:
        rows = _cells(section, _markdown_text, "**{}**")
        if section.header:
            rule = ["--:" if column in section.numeric else "---" for column in range(len(section.header))]
            lines = [
                f"| {' | '.join(row)} |"
                for row in (list(map(_markdown_text, section.flat_header)), rule, *rows)
            ]
        else:
            lines = [f"- {': '.join(row)}" if len(row) > 1 else row[0] for row in rows]
        blocks.append("\n".join([f"## {_markdown_text(section.title)}", "", *lines]))
    return "\n\n".join(blocks) + "\n"


def _latex_text(text: str) -> str:
    """Escape text. A character that pdfLaTeX's default fonts lack is given by its code point."""
    return "".join(
        _LATEX.get(character)
        or (character if character.isascii() or character in _LATEX_LETTERS else f"(U+{ord(character):04X})")
        for character in printable(text)
    )


def _latex_row(cells: Iterable[str]) -> str:
    return f"    {' & '.join(cells)} \\\\"


def _latex_spans(section: Section) -> list[str]:
    cells, rules, first = [], [], 1
    for name, count in section.spans:
        cells.append(f"\\multicolumn{{{count}}}{{c}}{{{_latex_text(name)}}}")
        rules += [f"\\cmidrule(lr){{{first}-{first + count - 1}}}"] if name else []
        first += count
    return [_latex_row(cells), f"    {' '.join(rules)}"] if cells else []


def as_latex(section: Section, caption: str) -> str:
    """Return one table. Many data sets stand in several blocks, or they would be too small to read."""
    has_spreads = any("±" in cell for row in section.rows for cell in row)
    widest = max([count for _, count in section.spans], default=len(section.numeric))
    parts = list(narrow_parts(section, max(widest, _LATEX_SPREADS if has_spreads else _LATEX_NUMBERS)))
    step = max(1, _LATEX_LINES // (len(section.rows) + 3))  # a float cannot break across pages
    lines = [r"% Needs \usepackage{booktabs}. With graphicx too, a wide table shrinks to fit."]
    for start in range(0, len(parts), step):
        lines += [
            r"\begin{table}",
            r"  \centering\footnotesize\setlength{\tabcolsep}{4pt}",
            r"  Table~\thetable, continued" if start else f"  \\caption{{{_latex_text(caption)}}}",
            *(line for part in parts[start : start + step] for line in _latex_block(part)),
            r"\end{table}",
        ]
    return "\n".join(lines) + "\n"


def _latex_block(section: Section) -> list[str]:
    columns = "".join("r" if column in section.numeric else "l" for column in range(len(section.header)))
    return [
        r"  \par\smallskip\sbox0{%",
        f"  \\begin{{tabular}}{{{columns}}}",
        r"    \toprule",
        *_latex_spans(section),
        _latex_row(map(_latex_text, section.header)),
        r"    \midrule",
        *map(_latex_row, _cells(section, _latex_text, r"\textbf{{{}}}", "$^{*}$")),
        r"    \bottomrule",
        r"  \end{tabular}}",
        r"  \ifdefined\resizebox\ifdim\wd0>\linewidth\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi",
        r"  \makebox[\linewidth]{\usebox0}",  # a table that is still wide overhangs both margins alike
    ]


def as_csv(records: Sequence[Mapping[str, object]]) -> str:
    """Return records as CSV. Numbers keep their full precision, and NaN becomes an empty cell."""

    def cell(value: object) -> object:
        if isinstance(value, str):
            return f"'{printable(value)}" if _FORMULA.match(value) else printable(value)
        return "" if value != value else value

    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows(
        [list(map(cell, records[0])), *(map(cell, record.values()) for record in records)] if records else []
    )
    return text.getvalue()
