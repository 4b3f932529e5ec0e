"""Say in a sentence what a reported number is, and whether it is what it was called."""

import math

from imgmetrics._core.finding import Finding
from imgmetrics._core.text import counted, number
from imgmetrics._identify.formulas.candidates import Candidate
from imgmetrics._identify.formulas.search import Search, name_of
from imgmetrics._identify.printed import Printed
from imgmetrics.metrics.learned_patches import BY_NETWORK, LPIPS
from imgmetrics.metrics.normalized import NRMSE

FAMILIES = {
    "nrmse": [metric.key for metric in NRMSE.values()],
    "lpips": [metric.key for metric in BY_NETWORK.values()],
}
"""The names that stand for any of several keys."""
_MOST_CHANCE = 0.005


def is_claimed(candidate: Candidate, claimed: str | None) -> bool:
    if any(deviation.is_mistake for deviation in candidate.deviations):
        return False
    return _is_of_metric(candidate, claimed)


def _is_of_metric(candidate: Candidate, claimed: str | None) -> bool:
    return candidate.key == claimed or any(map(candidate.key.startswith, FAMILIES.get(claimed or "", ())))


def put_in_order(fitting: list[Candidate], claimed: str | None) -> None:
    """Put the simplest first, and the claimed metric first among equals.

    If it fits after an adjustment, it goes before all others: SI-PSNR, for one, often has the same digits.
    """
    fitting.sort(key=lambda candidate: (candidate.cost, not is_claimed(candidate, claimed)))
    if any(each.is_adjustment for one in fitting if is_claimed(one, claimed) for each in one.deviations):
        fitting.sort(key=lambda candidate: not is_claimed(candidate, claimed))


def findings_of(found: Search, reported: Printed, claimed: str | None) -> list[Finding]:
    """Return the verdict first. `found.fitting` has been through `put_in_order`."""
    findings = [_verdict(found, reported, claimed)]
    if len(found.fitting) > 1:
        same = {number(candidate.value, 10) for candidate in found.fitting}
        cause = (
            "They coincide on this pair; try another pair to tell them apart."
            if len(same) == 1
            else f"It has {counted(reported.digits, 'significant digit')}; give more to tell them apart."
        )
        findings.append(
            Finding("ambiguous", "note", f"{len(found.fitting)} formulas fit {reported.text}. {cause}")
        )
    elif found.fitting and reported.digits < 3 and found.fitting[0].cost:
        message = f"With {counted(reported.digits, 'significant digit')}, other formulas could fit by chance."
        findings.append(Finding("few-digits", "note", f"{message} Give more digits to be sure."))
    return findings


def _verdict(found: Search, reported: Printed, claimed: str | None) -> Finding:
    right = "" if claimed is None else _right_values(found, claimed)
    if not found.fitting:
        message = (
            f"None of the {found.tried} formulas tried gives {reported.text}{right and '; '}{right}. "
            "Check that the images, the mask and the crop are those that were scored."
        )
        return Finding("no-match", "warning" if claimed is None else "error", message)
    best = found.fitting[0]
    fact = f"{reported.text} {'is' if len(found.fitting) == 1 else 'is most simply'} the {name_of(best)}"
    if claimed is None and isinstance(best.metric, LPIPS) and not is_claimed(best, best.key):
        return Finding("mix-up", "error", f"Mix-up: {fact}; {_right_values(found, best.key)}.")
    if claimed is None:
        return Finding("identified", "note", f"{fact}.")
    if not is_claimed(best, claimed):
        # The claimed metric has few known mistakes, so those do not fit by chance.
        if best.cost and found.chance > _MOST_CHANCE and not _is_of_metric(best, claimed):
            message = (
                f"No formula clearly gives {reported.text}; {right}. The {name_of(best)} fits, but so many "
                "formulas come near that this may be chance. Give more digits."
            )
            return Finding("no-match", "error", message)
        also = [name_of(other) for other in found.fitting if is_claimed(other, claimed)]
        if also:
            message = (
                f"Mix-up or an unstated convention: {fact}, but is also the {also[0]}; by default {right}."
            )
            return Finding("mix-up", "error", message)
        return Finding("mix-up", "error", f"Mix-up: {fact}; {right}.")
    if best.cost and best.metric.needs_range and _lacks_range(found):
        return Finding(
            "other-convention", "warning", f"{fact}, which should be stated: this data has no default range."
        )
    if best.cost:
        return Finding("other-convention", "warning", f"{fact}, which should be stated; by default {right}.")
    return Finding(
        "confirmed", "note", f"Confirmed: {reported.text} is the {name_of(best)}, {number(best.value)}."
    )


def _lacks_range(found: Search) -> bool:
    return "psnr" in found.plain and math.isnan(found.plain["psnr"].value)


def _right_values(found: Search, claimed: str) -> str:
    if claimed in found.metrics and found.metrics[claimed].needs_range and _lacks_range(found):
        return f"the {found.metrics[claimed].label} depends on the data range, and this data has no default"
    keys = [key for key in FAMILIES.get(claimed, [claimed]) if key in found.metrics]
    known = {key: found.plain[key].value if key in found.plain else math.nan for key in keys}
    return ", ".join(f"the {found.metrics[key].label} is {number(value)}" for key, value in known.items())
