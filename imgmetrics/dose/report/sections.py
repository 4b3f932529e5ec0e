"""Word a comparison of doses as tables of text. They name no file, as a name can identify a patient."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from imgmetrics._core.dose_units import GRAYS, unit_named
from imgmetrics._core.geometry import step_words
from imgmetrics._core.text import amount, dimensions, number, rate
from imgmetrics._report.section import Row, Section, numeric_table
from imgmetrics._scoring.requirements import Judgement, verdict_of
from imgmetrics._scoring.scores import Values
from imgmetrics.dose.dvh.histogram import unit_of
from imgmetrics.dose.gamma.index import Gamma, gamma_words, shift_words
from imgmetrics.dose.scores import IN_GY, NORMALISED, StructureScores


def shown_unit(conventions: Mapping[str, Any]) -> str:
    unit = unit_named(conventions["unit"])
    return unit if unit in GRAYS else ""


def verdict_section(judgements: Sequence[Judgement]) -> Section:
    columns: dict[str, list[str]] = {
        "what": [each.subject for each in judgements],
        "limit": [each.limit for each in judgements],
        "value": [each.value_text for each in judgements],
        "outcome": [each.outcome for each in judgements],
        "in the reference": list(map(_reference_of, judgements)),
        "why": [each.reason for each in judgements],
    }
    header = tuple(name for name, cells in columns.items() if any(cells))
    numeric = tuple(at for at, name in enumerate(header) if name in ("value", "in the reference"))
    rows = list(zip(*(columns[name] for name in header), strict=True))
    return Section(f"Verdict: {verdict_of(judgements)}", rows, header, numeric)


def _reference_of(judgement: Judgement) -> str:
    if judgement.reference_value is None:
        return ""
    return f"{amount(judgement.reference_value, judgement.unit, 5)}, {judgement.reference_outcome}"


def record_section(record: Mapping[str, Any]) -> Section:
    digests = [
        (f"SHA-256 of the {role}", digest) for role, found in record["sha256"].items() for digest in found
    ]
    overrides = [("Override", f"{name} = {value}") for name, value in record["overrides"].items()]
    return Section(
        "Record",
        [
            ("Date", record["date"]),
            ("Version", record["version"]),
            *(overrides or [("Overrides", "none")]),
            *digests,
        ],
    )


def plan_conventions(conventions: Mapping[str, Any], unit: str) -> Iterator[Row]:
    given = conventions["prescription"]
    if isinstance(given, Mapping):
        yield "Prescription", ", ".join(f"{amount(dose, unit)} to {name}" for name, dose in given.items())
    elif given:
        yield "Prescription", amount(given, unit)
    if conventions["fractions"]:
        yield "Fractions", str(conventions["fractions"])


def gamma_section(gammas: Collection[Gamma]) -> Section:
    is_aligned = any(each.shift_mm is not None for each in gammas)
    rows = [
        (
            each.label,
            rate(each.pass_rate),
            *([] if each.unaligned_pass_rate is None else [rate(each.unaligned_pass_rate)]),
            f"{each.passed:,}",
            f"{each.evaluated:,}",
            number(each.mean, 3),
            number(each.maximum, 3),
        )
        for each in gammas
    ]
    headings = [
        "pass rate",
        *(["without the shift"] if is_aligned else []),
        "passed",
        "analysed",
        "mean",
        "max",
    ]
    return numeric_table("Gamma", ("criteria",), headings, rows)


def gamma_conventions(gamma: Gamma) -> list[Row]:
    unit = shown_unit(gamma.conventions)
    lost = f"{gamma.outside:,} analysed points"
    lost += (
        f", of which {gamma.unreached:,} have none of it within the cap"
        if gamma.conventions["max_gamma"]
        else ""
    )
    return [
        ("Gamma", gamma_words(gamma) + (", within the mask" if gamma.conventions["masked"] else "")),
        ("Normalisation", amount(gamma.conventions["normalization_dose"], unit)),
        *(
            []
            if gamma.shift_mm is None
            else [("Reference moved", shift_words(gamma.shift_mm, gamma.geometry, gamma.axes))]
        ),
        *([("Outside the prediction", lost)] if gamma.outside else []),
    ]


def grid_conventions(
    conventions: Mapping[str, Any], roles: Sequence[str] = ("reference", "prediction")
) -> list[Row]:
    rows, unit = list[Row](), shown_unit(conventions)
    for role in roles:
        given = conventions[role]
        # A stored result may have only the spacing.
        ranges = given.get("step_ranges") or [(step, step) for step in given["spacing"] or ()]
        steps = [step_words(*ends) for ends in ranges]
        kind = f"voxels of {dimensions(steps)} mm" if steps else "points"
        if any(low < high for low, high in ranges):
            kind = f"samples in uneven steps of {' mm by '.join(steps)} mm"
        facts = [f"{dimensions(given['shape'])} {kind}", given["unit"] or "no stated unit"]
        if given["factor"] != 1:
            facts.append(f"times {number(given['factor'])}")
        if unit and unit != given["unit"]:
            facts.append(f"{'taken as' if given['conversion'] == 1 else 'converted to'} {unit}")
        rows.append((role.capitalize(), ", ".join(facts)))
    if levels := conventions.get("relative"):
        values = " and ".join(f"{number(levels[role])} in the {role}" for role in ("reference", "prediction"))
        rows.append(("Scaled to 100", f"each dose at {levels['place']}: {values}"))
    return rows + [("Grids", note) for note in conventions["reconciled"]]


def error_sections(regions: Mapping[str, Values], conventions: Mapping[str, Any], unit: str) -> list[Section]:
    in_gy = [
        (
            name,
            f"{int(errors['voxels']):,}",
            *(f"{number(errors[each.key], 3)} ({errors[f'{each.key}_percent']:.2f}%)" for each in IN_GY),
        )
        for name, errors in regions.items()
        if errors["voxels"]
    ]
    relative = [
        (name, *(number(errors[each.key], 4) for each in NORMALISED))
        for name, errors in regions.items()
        if errors["voxels"]
    ]
    full_dose = f"{conventions['percent_of']} ({amount(conventions['full_dose'], unit)})"
    title = f"Errors in {unit or 'the unit of the dose'}, and in percent of {full_dose}"
    return [
        numeric_table(title, ("region",), ["voxels", *(each.label for each in IN_GY)], in_gy),
        numeric_table(
            "Errors, each normalised by its own region's reference",
            ("region",),
            [each.label for each in NORMALISED],
            relative,
        ),
    ]


def structure_sections(
    structures: Mapping[str, StructureScores], labels: Sequence[str], interpolation: str, dose_unit: str
) -> list[Section]:
    filled = {
        name: scores for name, scores in structures.items() if scores.errors["voxels"] or scores.volume_cc > 0
    }
    overview = [
        (
            name,
            scores.sampling,
            number(scores.volume_cc, 5),
            *(rate(scores.pass_rates[label]) for label in labels),
        )
        for name, scores in filled.items()
    ]
    metrics = [
        (
            name,
            metric,
            unit_of(metric, dose_unit or "as the dose") or "none",
            *(number(side[metric], 4) for side in (scores.reference, scores.prediction, scores.difference)),
        )
        for name, scores in filled.items()
        for metric in scores.reference
    ]
    way = "by steps" if interpolation == "steps" else "by linear percentile"
    title = f"Dose-volume metrics (Dx {way}; percentages of the prescription, or of the covered volume)"
    return [
        numeric_table(
            "Structures, with their gamma pass rates",
            ("structure", "sampling"),
            ["volume (cc)", *labels],
            overview,
        ),
        numeric_table(
            title, ("structure", "metric", "unit"), ["reference", "prediction", "difference"], metrics
        ),
    ]
