"""Give the rows of an `Accumulator` their models, their names and their places in a study."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from imgmetrics._core.errors import InputError
from imgmetrics._core.metric import AnyMetric
from imgmetrics._core.text import counted
from imgmetrics._engine.moments.sums import Moments
from imgmetrics._evaluate.duplicates import each_once, have_one_reference
from imgmetrics._evaluate.pairing.cases import SOLE_MODEL, Plan
from imgmetrics._evaluate.study import MODEL, Factors, Study, Trial
from imgmetrics._scoring.scores import Row


def texts_for(count: int, given: object, noun: str) -> list[str]:
    """Return a text for each image of an update, from a list, an array or a tensor."""
    values = given.tolist() if hasattr(given, "tolist") else given
    listed = list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    if len(listed) != count:
        raise InputError(
            f"There are {counted(len(listed), noun)} for {counted(count, 'image')}. Pass one for each."
        )
    if any(each is None or each != each for each in listed):
        raise InputError(f"One {noun} is None or NaN. Pass one for each image.")
    return list(map(_as_text, listed))


def _as_text(value: object) -> str:
    """Write a float32 with its own digits: 0.1, and not 0.10000000149011612."""
    if isinstance(value, float) and abs(value) < 1e7 and float(np.float32(value)) == value:
        return str(np.float32(value))
    return str(value)


def factors_for(count: int, given: Mapping[str, object]) -> list[Factors]:
    """Return the factors of each image of an update. One value holds for all of them."""
    if not isinstance(given, Mapping):
        raise InputError("factors takes a dict, such as {'patient': ['a', 'a', 'b'], 'sigma': 25}.")
    columns = {}
    for name, values in given.items():
        is_one = (
            isinstance(values, str) or not isinstance(values, Iterable) or getattr(values, "ndim", 1) == 0
        )
        texts = texts_for(1 if is_one else count, values, f"{name} value")
        columns[str(name)] = texts * count if is_one else texts
    return [{name: texts[index] for name, texts in columns.items()} for index in range(count)]


def placed_rows(
    rows: Sequence[Row], metrics: Sequence[AnyMetric], study: Study
) -> tuple[dict[str, list[Row]], Plan]:
    """Return the rows by model, without duplicates, and the plan that `evaluate` would have made."""
    trials = []
    for row in rows:
        factors = dict(row.place.factors)
        trials.append(Trial(factors.pop(MODEL, SOLE_MODEL), "", _fingerprint(row.moments), factors))
    study = study.with_factors(trials)
    if not any(row.place.factors for row in rows):
        return {SOLE_MODEL: each_once(rows, metrics)}, Plan([SOLE_MODEL])
    images = _images_of(rows, study)
    first = _first_names(rows, images, study)
    trials = [
        trial._replace(image=name, reference=first.get(name, name))
        for trial, name in zip(trials, images, strict=True)
    ]
    by_model: dict[str, list[Row]] = {}
    places = study.places(trials, remedy=" If they are different images, give them names.")
    for row, trial, place in zip(rows, trials, places, strict=True):
        placed = row._replace(name=place.name, group=study.group_of(trial.factors), place=place)
        by_model.setdefault(trial.model, []).append(placed)
    by_model = {model: each_once(own, metrics) for model, own in by_model.items()}
    places = [row.place for own in by_model.values() for row in own]
    trials = [
        Trial(model, row.place.image, row.place.image, row.place.factors)
        for model, own in by_model.items()
        for row in own
    ]
    for _, message in study.missing(trials, places):
        raise InputError(message)
    return by_model, Plan(list(by_model), findings=list(study.findings(trials)), study=study)


def _fingerprint(moments: Moments) -> str:
    """Describe a reference, without the digits that depend on the order of the sums."""
    return f"{moments.samples} {moments.minimum} {moments.maximum} {moments.mean:.9g} {moments.std:.9g}"


def _first_names(rows: Sequence[Row], images: Sequence[str], study: Study) -> dict[str, str]:
    """Give the first name of each unnamed reference, which may come again under other factors."""
    counts: Counter[object] = Counter()
    first: dict[object, str] = {}
    names: dict[str, str] = {}
    for row, image in zip(rows, images, strict=True):
        if not row.name and row.moments.std > 0 and image not in names:  # blank images are alike by chance
            identity = _fingerprint(row.moments), *map(row.place.factors.get, study.subject)
            key = identity, frozenset(row.place.factors.items())
            counts[key] += 1
            names[image] = first.setdefault((identity, counts[key]), image)
    return names


def _images_of(rows: Sequence[Row], study: Study) -> list[str]:
    """Name each reference. If several share a name, as slices do, add the factors that differ."""
    counts: Counter[tuple[str | None, ...]] = Counter()
    names = []
    for row in rows:  # images without names are numbered within their run
        run = tuple(map(row.place.factors.get, (MODEL, *study.group_by, *study.repeat)))
        names.append(row.name or str(counts[run]))
        counts[run] += 1
    known = dict.fromkeys(name for row in rows for name in row.place.factors)
    subject = list(study.subject)
    free = [name for name in known if name not in (MODEL, *study.repeat)]
    for telling in (subject, [name for name in free if name not in study.group_by], free):
        images = [
            "/".join([*filter(None, map(row.place.factors.get, dict.fromkeys([*subject, *telling]))), name])
            for row, name in zip(rows, names, strict=True)
        ]
        first: dict[str, Row] = {}
        pairs = ((image, first.setdefault(image, row), row) for image, row in zip(images, rows, strict=True))
        clash = next((image for image, one, other in pairs if not _are_one_image(one, other)), None)
        if clash is None:
            return images
    raise InputError(
        f"Two different references are called {clash!r}. Give each image a name of its own, which is the "
        "same under every model and in every repeat."
    )


def _are_one_image(first: Row, second: Row) -> bool:
    """Tell whether two rows have one reference. If a prediction lacks values, the moments cannot say."""
    return bool(first.moments.unmatched or second.moments.unmatched) or have_one_reference(
        first.moments, second.moments
    )
