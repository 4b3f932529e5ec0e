"""Tell what a table of numbers holds: a profile, a plane, or scattered detectors."""

import re

import numpy as np

from imgmetrics._core.arrays import Array
from imgmetrics._core.errors import InputError
from imgmetrics._core.geometry import Geometry
from imgmetrics._core.image import Image
from imgmetrics._core.text import number
from imgmetrics.dose.readers.numbers import read_numbers
from imgmetrics.dose.readers.table_edges import are_indices, plane_with_edges, runs_one_way
from imgmetrics.dose.readers.table_words import UNNAMED, Heading, Units, is_about_error
from imgmetrics.loaders.request import Request

_LONG = 8
_ALIKE = 0.8  # the correlation of two doses at the same positions


def read(request: Request) -> Image:
    name = request.name
    table = read_numbers(request)
    values, header = table.values, table.header
    width = values.shape[1]
    if _has_lost_its_doses(header, width):
        raise InputError(f"{name} has no numbers in a column of doses. Fill it in, or correct the header.")
    if width == 2 and [each.text for each in header if each.text] == ["data"]:
        raise InputError(
            f"{name} looks like a sparse dose of OpenKBP whose columns were changed. Keep only the index and "
            'the dose, under the header ",data". If it is a profile, write the header "position,dose".'
        )
    if table.may_be_decimals and not runs_one_way(values[:, 0]):
        raise InputError(
            f'The rows of {name}, such as "1,5", could be a position and a dose, or one dose with a decimal '
            'comma. Add the header "position,dose", or save the doses with decimal points.'
        )
    if (plane := plane_with_edges(table, name)) is not None:
        return plane
    if _names_columns(header, values):
        return _from_columns(header, values, Units(table.titles, name), name)
    units = Units([*table.titles, *table.header_lines], name)
    if width == 2:
        return _from_columns([UNNAMED] * 2, values, units, name)
    return units.applied_to(_matrix(values, name))


def _has_lost_its_doses(header: list[Heading], width: int) -> bool:
    if width == len(header) == 1:
        return header[0].role == "position" and header[0].is_named
    return all(each.role in ("position", "index") for each in header[:width]) and any(
        each.role == "dose" for each in header[width:]
    )


def _names_columns(header: list[Heading], values: Array) -> bool:
    """Tell a header from a title that happens to have as many cells as the table has columns."""
    roles = [each.role for each in header]
    is_sentence = any(re.search(r"(?i)(position|distance)s (are )?in ", each.text) for each in header)
    if len(header) != values.shape[1] or is_sentence:
        return False
    if len(header) != 2:
        return len(header) == 1 or "position" in roles or ("index" in roles and "dose" in roles)
    if runs_one_way(values[:, 0]) and not runs_one_way(values[:, 1]):
        # The first column looks like the positions, so only plain names can say otherwise. "Dose in Gy,
        # positions in cm" cannot.
        is_reversed = roles[0] == "dose" or (roles[1] == "position" and roles[0] == "other")
        if is_reversed and (roles != ["dose", "position"] or " in " in header[1].text):
            return False
    return roles != ["other", "other"]


def _from_columns(header: list[Heading], values: Array, units: Units, name: str) -> Image:
    """Read a profile or detectors. Columns that only number the rows are passed over."""
    columns = [at for at, each in enumerate(header) if not _is_index(each, values[:, at], len(header))]
    places = [at for at in columns if header[at].role == "position"]
    others = [at for at in columns if at not in places]
    doses = (
        [at for at in others if header[at].role == "dose" and header[at].is_named]
        or [at for at in others if header[at].role == "dose"]
        or [at for at in others if header[at].text.strip()]
        or others
    )
    if len(columns) == 2 and not places:
        places = [columns[1] if doses == columns[:1] else columns[0]]
        doses = [at for at in columns if at not in places]
    if len(doses) == 1:
        doses += [
            at
            for at in others
            if at not in (*doses, *places) and _is_second_dose(header[at], values[:, at], values[:, doses[0]])
        ]
    has_grid_indices = len(header) - len(columns) > 1
    if len(doses) != 1 or (not places and (len(columns) > 1 or has_grid_indices)):
        raise InputError(
            f"{name} has the columns {', '.join(each.text for each in header)}. Keep the positions and one "
            "dose. Call the positions 'x', 'y' and 'z', and the dose 'dose'."
        )
    if len(header) == 2 and re.fullmatch(r"[\d., ]+", header[1].text) and not header[0].axes & set("xy"):
        raise InputError(
            f'The line "{header[0].text},{header[1].text}" of {name} could be a header, or a fact about the '
            'scan. Add a header below it, such as "position (mm),dose".'
        )
    headings = [header[at] for at in places]
    positions = list(values[:, places].T * np.reshape(units.millimetres(headings), (-1, 1)))
    dose = values[:, doses[0]]
    if len(places) > 1:
        image = _points(headings, positions, dose, name)
    else:
        image = profile_of(positions[0], dose, name) if places else Image.bare(dose, name)
    return units.applied_to(image, header[doses[0]].text)


def _is_second_dose(heading: Heading, values: Array, dose: Array) -> bool:
    """Recognise a film beside its plan, whatever it is called. An uncertainty follows the dose too."""
    if heading.role == "dose" or is_about_error(heading.text):
        return heading.role == "dose"
    known = np.isfinite(values) & np.isfinite(dose)
    both_vary = known.sum() > 2 and np.ptp(values[known]) and np.ptp(dose[known])
    return bool(both_vary and np.corrcoef(values[known], dose[known])[0, 1] > _ALIKE)


def _is_index(heading: Heading, values: Array, width: int) -> bool:
    if heading.text.strip():
        return heading.role == "index" and not (values % 1).any()
    return width > 2 and are_indices(values)  # as pandas writes it


def profile_of(positions: Array, doses: Array, name: str) -> Image:
    order = np.argsort(positions)
    positions = positions[order]
    if not np.isfinite(positions).all():
        raise InputError(f"A row of {name} has no position. Complete or delete it.")
    if (repeated := positions[1:][np.diff(positions) == 0]).size:
        raise InputError(
            f"{name} lists the position {number(repeated[0])} twice. Keep one row for each position."
        )
    return Image(doses[order], coordinates=[positions])


def _points(headings: list[Heading], positions: list[Array], doses: Array, name: str) -> Image:
    letters = ["".join(heading.axes) for heading in headings]
    if sorted(letters) not in (list("xy"), list("xyz")) or not np.isfinite(positions).all():
        raise InputError(f"{name} needs the columns x, y, z and dose, with a position in every row.")
    points = np.transpose([positions[letters.index(letter)] for letter in sorted(letters)])
    return Image(doses).replace(geometry=Geometry(None, None, points=tuple(map(tuple, points.tolist()))))


def _matrix(values: Array, name: str) -> Image:
    """Read doses that have neither positions nor names."""
    rows, width = values.shape
    if width == 1:
        return Image.bare(values[:, 0], name)
    if (
        rows > 1
        and np.array_equal(values[0], np.arange(width))
        and not np.array_equal(values[1], values[0])
        and width >= _LONG
    ):
        return Image.bare(values[1:], name)  # under the header that pandas writes
    has_edges = min(rows, width) > 3 and runs_one_way(values[0, 1:]) and runs_one_way(values[1:, 0])
    if has_edges and values[0].min() < 0 <= values[1:, 1:].min():
        raise InputError(
            f"The first row and column of {name} seem to be positions. If so, empty the corner cell."
        )
    if width <= 4 and rows >= max(_LONG, 3 * width):
        raise InputError(
            f"{name} has {width} columns without names, so it could be detectors or a narrow plane. Add the "
            "header "
            f'"{",".join([*"xyz"[: width - 1], "dose"])}", or save a plane as .npy.'
        )
    return Image.bare(values[0] if rows == 1 else values, name)
