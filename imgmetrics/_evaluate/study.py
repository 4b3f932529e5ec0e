"""The design of a study: which factors make the groups, the subjects and the repeats."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from imgmetrics._core.advice import option, quoted
from imgmetrics._core.errors import InputError
from imgmetrics._core.finding import Finding
from imgmetrics._core.text import choices, counted, folded, in_natural_order, some
from imgmetrics._scoring.scores import Place

MODEL, GROUP, SUBFOLDER = "model", "group", "subfolder"
NO_GROUP = "(none)"
Factors = Mapping[str, str]
Names = str | Iterable[str] | None
"""The names of factors. Several may also be one text, with commas between them."""
_NUMBER = re.compile(r"(?P<prefix>[a-z]*)(?P<number>(^[-+])?\d*[.,]?\d+(e[-+]?\d+)?)(?P<unit>[a-z%]*)", re.I)
REPEATS = "seed", "run"
_LIKELY_SUBJECT = re.compile(
    r"(sub|subj|subject|participant|pat|patient|animal|volume|scan|case|scene|video)(s|u?id|name|no|[ _-].*)?"
)
_LIKELY_SOURCE = re.compile(
    r"(site|cent(re|er)|hospital|clinic|cohort|data[ _]?set|set|study|group)[ _-]?(id)?"
)


class Trial(NamedTuple):
    """One model's prediction of one reference."""

    model: str
    """Empty for a reference that no model has predicted."""
    image: str
    """The name of the reference, without any factor that only the prediction has."""
    reference: str
    """The same for all trials with one reference. It is their subject, unless a factor is."""
    factors: Factors


class Study(NamedTuple):
    """The names of the factors that play each role."""

    group_by: tuple[str, ...] = ()
    subject: tuple[str, ...] = ()
    repeat: tuple[str, ...] = ()

    @classmethod
    def of(cls, group_by: Names, subject: Names, repeat: Names) -> Study:
        return cls(*map(_names_in, (group_by, subject, repeat)))

    def with_factors(self, trials: Sequence[Trial]) -> Study:
        """Spell each name as the trials do, and give the default roles to factors that have none."""
        known = list(dict.fromkeys(name for trial in trials for name in trial.factors))
        group_by = tuple(_spelled(name, known, "group_by") for name in self.group_by)
        subject = tuple(_spelled(name, known, "subject") for name in self.subject)
        repeat = tuple(_spelled(name, known, "repeat") for name in self.repeat)
        if both := {*repeat} & {*group_by, *subject}:
            raise InputError(
                f"{choices(both)} cannot be the repeat and a group or the subject. Choose one role."
            )
        free = [name for name in known if name not in (*group_by, *subject, *repeat)]
        runs = [((trial.model, trial.reference), trial.factors) for trial in trials]
        return Study(
            group_by or ((GROUP,) if GROUP in free else ()),
            subject,
            repeat or _seed_first(name for name in free if folded(name) in REPEATS and _varies(name, runs)),
        )

    def may_copy_references(self, name: str) -> bool:
        """Tell whether equal references under two values of a factor would be counted as independent."""
        roles = map(folded, (*self.group_by, *self.subject, GROUP))
        return not (
            folded(name) in roles or self._could_be_subject(name) or _LIKELY_SOURCE.fullmatch(name.lower())
        )

    def group_of(self, factors: Factors) -> str | None:
        values = [factors.get(name, "") for name in self.group_by]
        return "/".join(value or NO_GROUP for value in values) if any(values) else None

    def places(self, trials: Sequence[Trial], remedy: str = "") -> list[Place]:
        """Give each trial its names and its roles. Refuse a factor that needs a role and has none."""
        self._check_one_prediction_each(trials, remedy)
        self._check_each_model_has_groups(trials)
        images = [(trial.image, trial.factors) for trial in trials]
        splitting = [name for name in self.group_by if _varies(name, images)]
        # Five runs of each of three seeds are three repeats, as the runs of one seed share its luck.
        outermost = {}
        for model in {trial.model for trial in trials}:
            own = [(model, trial.factors) for trial in trials if trial.model == model]
            outermost[model] = [name for name in self.repeat if _varies(name, own)][:1] or self.repeat
        places = []
        for trial in trials:
            factors = trial.factors
            if lacking := [name for name in self.subject if not factors.get(name)]:
                raise InputError(
                    f"{trial.image} has no {lacking[0]}, which is the subject. Give each image one."
                )
            outer = outermost[trial.model]
            draw = _labelled((name for name in self.repeat if name not in outer), factors)
            subject = "/".join(factors[name] for name in self.subject) or trial.reference
            picture = _labelled(splitting, factors, trial.image)
            places.append(Place(trial.image, picture, subject, _labelled(outer, factors), factors, draw))
        return places

    def _check_each_model_has_groups(self, trials: Sequence[Trial]) -> None:
        models = {trial.model for trial in trials if trial.model}
        for name in self.group_by:
            having = {trial.model for trial in trials if name in trial.factors}
            if having & models and (lacking := models - having):
                raise InputError(
                    f"The predictions of {_listed(lacking)} have no {name}, and so fit no column. Give them "
                    f"that factor too, as with {{{name}}} in their pattern."
                )

    def _check_one_prediction_each(self, trials: Sequence[Trial], remedy: str) -> None:
        seen: dict[Hashable, Factors] = {}
        for trial in (trial for trial in trials if trial.model):
            roles = tuple(trial.factors.get(name) for name in (*self.group_by, *self.repeat))
            first = seen.setdefault((trial.model, trial.reference, roles), trial.factors)
            names = first.keys() | trial.factors.keys()
            if name := min(
                (name for name in names if first.get(name) != trial.factors.get(name)), default=""
            ):
                raise InputError(
                    f"{trial.reference} has several predictions from {trial.model}, which differ in {name}. "
                    "They are not independent images. For a column for each value, pass "
                    + option("group_by", ",".join([*self.group_by, name]))
                    + ". If they are repeated runs, pass "
                    + option("repeat", ",".join(_seed_first([*self.repeat, name])))
                    + f". If they are models, call the factor {MODEL}.{remedy}"
                )

    def missing(self, trials: Sequence[Trial], places: Sequence[Place]) -> Iterator[tuple[str, str]]:
        """Yield each model that lacks what another model or one of its own repeats has, and the message."""
        pictures: dict[str, set[str]] = {}
        runs: dict[str, dict[str, Counter[str]]] = {}
        for trial, place in zip(trials, places, strict=True):
            pictures.setdefault(trial.model, set()).add(place.picture)
            own = runs.setdefault(trial.model, {}).setdefault(place.repeat, Counter())
            own[_labelled(self.group_by, trial.factors, trial.reference)] += 1
        everything = set().union(*pictures.values())
        for model, own_runs in runs.items():
            if missing := everything - pictures[model]:
                yield model, f"{model} has no prediction for {_listed(missing)}, but another model has."
            whole = Counter[str]()
            for run in own_runs.values():
                whole |= run
            for repeat, run in own_runs.items():
                if run.keys() == whole.keys() and run != whole:
                    yield model, f"All repeats need equally many runs, but {repeat} of {model} has fewer."
                elif run != whole:
                    lacking = f"{repeat or 'the run without a name'} of {model} lacks {_listed(whole - run)}"
                    yield model, f"All repeats need the same images, but {lacking}."

    def findings(self, trials: Sequence[Trial]) -> Iterator[Finding]:
        """Warn of a factor that could be the subject, if one of its values has several references."""
        references = len({trial.reference for trial in trials})
        names = () if self.subject else dict.fromkeys(name for trial in trials for name in trial.factors)
        for name in filter(self._could_be_subject, names):
            if (count := len({trial.factors.get(name) for trial in trials})) < references:
                message = (
                    f"Intervals and tests take {counted(references, 'reference')} as independent, but {name} "
                    f"has only {counted(count, 'value')}. If images with one value are alike, pass "
                    + option("subject", name)
                    + "."
                )
                yield Finding("subject-not-named", "warning", message + self._other_reading(name, trials))

    def _other_reading(self, subject: str, trials: Sequence[Trial]) -> str:
        """Say what to pass if the values of a factor are not subjects in themselves."""
        if subject == GROUP:
            columns = option("group_by", ",".join([GROUP, *self.group_by]))
            return (
                " If those subfolders are data sets, they are now pooled. For a column each, pass "
                + columns
                + "."
            )
        keyed = [(trial.factors.get(subject), trial.factors) for trial in trials]
        for name in dict.fromkeys(name for trial in trials for name in trial.factors):
            if _LIKELY_SOURCE.fullmatch(name.lower()) and _varies(name, keyed):
                return (
                    f" If each {name} numbers its own, pass " + option("subject", f"{name},{subject}") + "."
                )
        return ""

    def _could_be_subject(self, name: str) -> bool:
        if name in (GROUP, SUBFOLDER):
            return name not in self.group_by
        return bool(_LIKELY_SUBJECT.fullmatch(name.lower()))


def as_number(value: str) -> tuple[str, float] | None:
    """Split a value such as "0,5", "-5dB" or "x0.25" into its letters and its number, if it has that form."""
    found = _NUMBER.fullmatch(value)
    return (f"{found['prefix']} {found['unit']}", float(found["number"].replace(",", "."))) if found else None


def group_order(group: str) -> list[tuple[str, float, list[tuple[str, int]]]]:
    """Sort each factor's values by their first word and its number, so that 0.05 comes before 0.1."""
    keys = []
    for value in group.split("/"):
        start = _NUMBER.match(value)
        letters, number = (start and as_number(start[0])) or (value, 0)
        keys.append((folded(letters.partition(" ")[0]), number, in_natural_order(value)))
    return keys


def group_in_words(group: str, factors: Sequence[str]) -> str:
    """Put its factor before each value that is a number, as in "Set5, sigma 25"."""
    values = group.split("/")
    if len(factors) != len(values) or GROUP in factors:
        return group
    return ", ".join(
        f"{name} {value}" if value.lstrip("+-.")[:1].isdigit() else value
        for name, value in zip(factors, values, strict=True)
    )


def _names_in(given: Names) -> tuple[str, ...]:
    texts = given if isinstance(given, Iterable) and not isinstance(given, str) else [given or ""]
    return tuple(
        dict.fromkeys(filter(None, (name.strip() for text in texts for name in str(text).split(","))))
    )


def _seed_first(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(names, key=lambda name: folded(name) != "seed"))


def _spelled(name: str, known: Sequence[str], role: str) -> str:
    def plain(text: str) -> str:
        words = " ".join(folded(text).replace("_", " ").split())
        return GROUP if words == "split" else words

    if found := [each for each in known if each == name] or [
        each for each in known if plain(each) == plain(name)
    ]:
        return found[0]
    raise InputError(
        quoted(role, name)
        + " names no factor. "
        + (f"The factors are {choices(known)}." if known else "There are none.")
        + " A factor is a {field} of a pattern, a column of a manifest, or given with an update."
    )


def _varies(name: str, keyed: Iterable[tuple[Hashable, Factors]]) -> bool:
    """Tell whether a factor has several values under any one key."""
    first: dict[Hashable, str | None] = {}
    return any(first.setdefault(key, factors.get(name)) != factors.get(name) for key, factors in keyed)


def _labelled(names: Iterable[str], factors: Factors, *rest: str) -> str:
    return "/".join([*(f"{name}={factors[name]}" for name in names if factors.get(name)), *rest])


def _listed(names: Iterable[str]) -> str:
    return some(sorted(names, key=in_natural_order))
