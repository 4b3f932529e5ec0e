"""Write an evaluation as CSV, JSON, Markdown or LaTeX."""

from typing import Any

from imgmetrics._core.marks import BLANK_MARK, MARK_KEY, signed
from imgmetrics._evaluate.record import Record
from imgmetrics._evaluate.report.methods import convention_rows, methods_sentence
from imgmetrics._evaluate.report.sections import evaluation_sections, images_section, main_section
from imgmetrics._evaluate.significance import LEVEL
from imgmetrics._evaluate.summary import Summary
from imgmetrics._report import markup, strict_json
from imgmetrics._report.saving import TABLE


def image_records(record: Record) -> list[dict[str, Any]]:
    """Return a record for each model, image and label, with the image's own conventions."""
    records = []
    for model, rows in record.rows.items():
        has_labels = any(row.per_label for row in rows)
        for row in rows:
            names: dict[str, Any] = {"model": model, "image": row.place.image or row.name}
            if record.models[model].groups or row.group:
                names["group"] = row.group or ""
            taken = {*names, *row.values, "label", "data_range", "conventions"}
            factors = (each for each in row.place.factors.items() if names.get(each[0]) != each[1])
            names |= {f"{name} (factor)" if name in taken else name: value for name, value in factors}
            how = {key: row.conventions[key] for key in row.conventions.keys() & {"data_range"}}
            how["conventions"] = "; ".join(
                map(": ".join, convention_rows({**record.conventions, **row.conventions}, record.metric_info))
            )
            errors = {
                f"{name}: {metric} error": second - first
                for name, own in row.dvh.items()
                for metric, (first, second) in own.items()
            }
            for label, part in [("", row), *row.per_label.items()]:
                records.append(
                    names
                    | ({"label": str(label)} if has_labels else {})
                    | part.values
                    | ({} if label else errors)
                    | how
                )
    return records


def _figures(summary: Summary) -> dict[str, Any]:
    names = "mean", "std", "median", "interval", "pooled", "worst", "coverage", "is_ranked"
    repeats = ("repeats", "repeat_std") if summary.repeats else ()
    return {name: getattr(summary, name) for name in (*names, *repeats)}


def _model_entry(record: Record, name: str) -> dict[str, Any]:
    summary = record.models[name]
    groups = {group: _figures(part) | {"count": len(part.images)} for group, part in summary.groups.items()}
    entry = _figures(summary) | {
        "judged": summary.judged,
        "images": summary.images,
        "groups": groups,
        "gaps": record.gaps.get(name, {}),
    }
    if factors := {row.name: row.place.factors for row in record.rows[name] if row.place.factors}:
        entry["factors"] = factors
    if record.conventions.get("subject"):
        entry["subjects"] = summary.subjects
    if summary.per_label:
        entry["per_label"] = {
            label: _figures(part) | {"images": part.images} for label, part in summary.per_label.items()
        }
    return entry


def as_document(record: Record) -> dict[str, Any]:
    """Return what `--json` prints."""
    return strict_json.document(
        models={name: _model_entry(record, name) for name in record.models},
        differences=record.differences,
        **({"group_differences": record.group_differences} if record.group_differences else {}),
        **({"dvh_errors": record.dvh_errors} if record.dvh_errors else {}),
        conventions=record.conventions,
        methods=methods_sentence(record),
        findings=record.findings,
    )


def as_file(record: Record, suffix: str) -> str:
    """Return the text of a file with this extension, signed so that a later run may replace it."""
    return signed(_marked_text(record, suffix), TABLE.words)


def _marked_text(record: Record, suffix: str) -> str:
    if suffix == ".csv":
        # CSV has no comments, and another line or column would change the table for its readers.
        records = [
            each | {"conventions": f"{each['conventions']}; {BLANK_MARK}"} for each in image_records(record)
        ]
        columns = dict.fromkeys(column for each in sorted(records, key=len, reverse=True) for column in each)
        return markup.as_csv([columns | each for each in records])
    if suffix == ".json":
        return strict_json.as_text(as_document(record) | {MARK_KEY: BLANK_MARK}) + "\n"
    if suffix == ".md":
        return markup.as_markdown(evaluation_sections(record, all_images=True)) + markup.MARK_COMMENT
    return f"{_latex_table(record)}% {BLANK_MARK}\n"


def _latex_table(record: Record) -> str:
    if all(summary.mean for summary in record.models.values()):
        table = main_section(record)
        mark = (
            f" A star marks a significant lead over every model that it was tested against (p < {LEVEL})."
            if record.differences
            else ""
        )
        return markup.as_latex(table, f"{table.title}.{mark} {methods_sentence(record)}")
    return markup.as_latex(
        images_section(record), f"Incomplete: some images were not scored. {methods_sentence(record)}"
    )
