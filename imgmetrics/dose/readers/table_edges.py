"""Read a plane of doses that has positions or indices along its edges."""

import re
from typing import NamedTuple

import numpy as np

from imgmetrics._core.advice import option
from imgmetrics._core.arrays import Array
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics.dose.readers.numbers import Edge, NumberTable
from imgmetrics.dose.readers.table_words import UNNAMED, Heading, Units, has_unit, heading_of


class _Axis(NamedTuple):
    heading: Heading
    numbers: Array

    @property
    def is_index(self) -> bool:
        return self.heading.role == "index" and bool((abs(np.diff(self.numbers)) == 1).all())


def plane_with_edges(table: NumberTable, name: str) -> Image | None:
    """Return None if the table has no such edges."""
    count = _count_leading_columns(table, name)
    if not count:
        return None
    leading, is_from_header = _leading_headings(table, count)
    units = Units(table.titles if is_from_header else [*table.titles, *table.header_lines], name)
    columns = [_Axis(_sides_of(each)[0], table.values[:, at]) for at, each in enumerate(leading)]
    down = [axis for axis in columns if not axis.is_index]
    rows = [_across(edge, leading) for edge in table.edges]
    across = [axis for axis in rows if not (axis.is_index or _numbers_the_columns(axis, columns))]
    doses = np.ascontiguousarray(table.values[:, count:])
    if all(are_indices(axis.numbers) and not units.has_length(axis.heading) for axis in (*down, *across)):
        image = Image.bare(doses, name)
    else:
        coordinates = _coordinates(down, across, units, name)
        if _are_rows_along_x(down[0].heading, across[0].heading):
            doses, coordinates = np.ascontiguousarray(doses.T), coordinates[::-1]
        image = Image(doses, coordinates=coordinates)
    labels = [label for edge in table.edges for label in edge.labels]
    labels += [each.text for each in table.header if is_from_header]
    return units.applied_to(image, ", ".join(dict.fromkeys(filter(None, labels))))


def _are_rows_along_x(down: Heading, across: Heading) -> bool:
    """A plane's rows usually run along y. Its edges, or a corner with a backslash, can say the opposite."""
    if "\\" in down.text:
        down, across = map(heading_of, down.text.split("\\", 1))
    return down.axes == {"x"} and across.axes == {"y"}


def runs_one_way(values: Array) -> bool:
    return bool((np.diff(values) > 0).all() or (np.diff(values) < 0).all())


def are_indices(values: Array) -> bool:
    return any(np.array_equal(values, np.arange(len(values)) + first) for first in (0, 1))


def _count_leading_columns(table: NumberTable, name: str) -> int:
    """Count the columns of positions or indices that stand before the doses."""
    header, values = table.header, table.values
    width: int = values.shape[1]
    if counts := {width - len(edge.values) for edge in table.edges}:
        if counts not in ({1}, {2}):
            raise InputError(
                f"A labelled row of {name} does not have one number for each column of doses. Complete or "
                "delete it."
            )
        return counts.pop()
    if 0 < len(header) <= min(2, width - 2):  # "Ycm,ROW" heads two columns, but "Position (cm)" is a title
        are_edges = (
            (each.role == "index" or each.axes & set("xy")) and runs_one_way(values[:, at])
            for at, each in enumerate(header)
        )
        return len(header) if all(are_edges) else 0
    roles = [each.role for each in header]
    if len(header) == width > 3 and "position" not in roles and roles.count("dose") != 1:
        return int((roles[0] == "index" or not header[0].text) and are_indices(np.sort(values[:, 0])))
    return 0


def _leading_headings(table: NumberTable, count: int) -> tuple[list[Heading], bool]:
    """Take them from the header or else from the corner, and say whether they are the header's."""
    header = table.header
    if not table.edges:
        return [each if each.text else heading_of("index") for each in header[:count]], True
    if len(header) == count and all(each.is_named and each.role != "dose" for each in header):
        return header, True
    corners = [edge.labels for edge in table.edges if len(edge.labels) == count and not edge.is_below]
    return list(map(heading_of, corners[-1])) if corners else [UNNAMED] * count, False


def _across(edge: Edge, leading: list[Heading]) -> _Axis:
    """A row without a label of its own shares that of the corner, and so its unit."""
    labels = [heading_of(label) for label in edge.labels if label.strip()]
    is_corner = not edge.is_below and all(label in leading for label in labels)
    heading = min(labels or leading, key=lambda each: (each.role != "position", each.role == "index"))
    return _Axis(_sides_of(heading)[1] if is_corner else heading, edge.values)


def _numbers_the_columns(row: _Axis, columns: list[_Axis]) -> bool:
    """After the cells "ycm,ROW", "1,2,3" counts the columns, unless the rows are one unit apart too."""
    return (
        not row.heading.axes
        and are_indices(row.numbers)
        and any(axis.is_index for axis in columns)
        and any((abs(np.diff(axis.numbers)) != 1).any() for axis in columns)
    )


def _sides_of(corner: Heading) -> tuple[Heading, Heading]:
    """Return the headings of the rows and of the columns. A corner cell may give a unit for each."""
    parts = corner.text.split("\\") if "\\" in corner.text else re.split(r"[/|]", corner.text)
    sides = list(map(heading_of, parts))
    if len(sides) == 2 and all(each.role == "position" and has_unit(each.text) for each in sides):
        return sides[0], sides[1]
    return corner, corner._replace(axes=frozenset())


def _coordinates(down: list[_Axis], across: list[_Axis], units: Units, name: str) -> list[Array]:
    if len(down) != 1 or len(across) != 1:
        raise InputError(
            f"{name} needs one column of positions and one row of positions, but has {len(down)} and "
            f'{len(across)}. Add what is missing, such as a last row "Xcm,-1,0,1", or keep only the doses '
            "and pass " + option("spacing") + "."
        )
    axes = down[0], across[0]
    if not all(runs_one_way(axis.numbers) for axis in axes):
        raise InputError(
            f"The positions along each edge of {name} must rise or fall all the way. Correct them, or sort "
            "the rows and the columns."
        )
    lengths = units.millimetres([axis.heading for axis in axes])
    return [axis.numbers * length for axis, length in zip(axes, lengths, strict=True)]
