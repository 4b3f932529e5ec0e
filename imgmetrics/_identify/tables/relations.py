"""What must hold between the scores of one row, allowing for their rounding."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from imgmetrics._core.finding import Severity
from imgmetrics._core.text import number
from imgmetrics._identify.printed import Printed
from imgmetrics._identify.tables.rows import TableRow
from imgmetrics.metrics._keys import for_images

# Mean RMSE / root of mean MSE is 0.5 if one image in 4 has all the error, and 0.1 if one in 100 has.
_UNUSUAL_SPREAD, _ABSURD_SPREAD = 0.5, 0.1
_FULL_SCALES = {255: "8-bit", 65535: "16-bit"}


class Fault(NamedTuple):
    code: str
    severity: Severity
    text: str
    advice: str


Outcome = tuple[str, Fault | None]
"""The name of a relation that was checked, and its fault, or None if the relation holds."""


def check_row(row: TableRow) -> Iterator[Outcome]:
    yield from _bounds(row)
    if both := _comparable(row, "rmse", "mse"):
        yield "RMSE² = MSE", _root(row, "rmse", "mse", _rmse_cause(row, *both))
    for key in ("nrmse_euclidean", "nrmse"):
        if _comparable(row, key, "nmse"):
            yield "NRMSE (euclidean)² = NMSE", _nmse(row, key)
    yield from _order(row)


def root_mean_square(row: TableRow) -> Printed | None:
    """Return the root of a row's MSE, or else its stated RMSE if that is a plausible mean of RMSEs."""
    mse, stated = row.scores.get("mse"), row.scores.get("rmse")
    if not mse or mse.value < 0 or mse.unit == "%":
        return stated
    root = _root_of(mse)
    return stated if stated and _UNUSUAL_SPREAD * root.low <= stated.high < root.low else root


def label_of(key: str) -> str:
    if key in for_images():
        return for_images()[key].label
    return "NRMSE (unspecified)" if key == "nrmse" else key


def _comparable(row: TableRow, first: str, second: str) -> tuple[Printed, Printed] | None:
    one, other = row.scores.get(first), row.scores.get(second)
    if one is None or other is None or (first != "bias" and one.value < 0) or other.value < 0:
        return None
    units = {one.unit, other.unit}
    return (one, other) if len(units) == 1 or ("" in units and "%" not in units) else None


def _root_of(square: Printed) -> Printed:
    low, high = math.sqrt(max(square.low, 0)), math.sqrt(square.high)
    half_step = (high - low) / 2 if math.isfinite(high) else 0.0
    return square._replace(
        text=number(math.sqrt(square.value), 4), value=(low + high) / 2, half_step=half_step
    )


def _bounds(row: TableRow) -> Iterator[Outcome]:
    for key, score in row.scores.items():
        label = label_of(key)
        if key in ("r2", "adjusted_r2", "ssim"):
            advice = "If it is a percentage, put % in the header; otherwise recompute it in float64."
            fault = Fault(
                f"{key.removeprefix('adjusted_')}-above-one", "error", f"{label} is {score.text}.", advice
            )
            yield f"{label} ≤ 1", fault if score.low > 1 else None
        elif key not in ("bias", "psnr", "nrmse", "nrmse_mean") and score.high < 0:
            advice = "scikit-learn's neg_ scorers flip the sign; flip it back."
            yield "errors ≥ 0", Fault("negative-error", "error", f"{label} is {score.text}.", advice)


def _root(row: TableRow, root_key: str, square_key: str, cause: str) -> Fault | None:
    """Check a root against its square. A mean of roots may be below the root of the mean, never above."""
    root, square = row.scores[root_key], row.scores[square_key]
    expected = _root_of(square)
    if root.low <= expected.high and root.high >= expected.low:
        return None
    code = f"{root_key.removesuffix('_euclidean')}-not-root-of-{square_key}"
    text = (
        f"{label_of(root_key)} is {root.text}, but the root of {label_of(square_key)} {square.text} is "
        f"{expected.text}"
    )
    share = root.high / expected.low if expected.low else math.inf
    if share > 1:
        return Fault(code, "error", f"{text}, which no averaging can exceed.", cause)
    if row.kind == "image":
        return Fault(
            code, "error", f'{text}, and the row names one image (if not, pass rows="means").', cause
        )
    if row.images and share * math.sqrt(row.images) < 1:
        return Fault(code, "error", f"{text}, a gap too wide for a mean of {row.images} images.", cause)
    if share < _ABSURD_SPREAD and not row.images:
        least = number(share**-2, 3) if share else "endless"
        text += f". Even a mean would need {least} images or more, with nearly all the error in a few."
        return Fault(code, "warning" if row.kind == "mean" else "error", text, cause)
    if row.kind == "mean":
        return None
    if share < _UNUSUAL_SPREAD:
        return Fault(code, "warning", f"{text}. That fits only a mean over very unequal images.", cause)
    advice = 'Pass rows="means" if the rows are means, or rows="images" if not.'
    return Fault(
        code, "note", f"{text}. That is normal for a mean over images, and wrong for one image.", advice
    )


def _rmse_cause(row: TableRow, rmse: Printed, mse: Printed) -> str:
    root = math.sqrt(mse.value)
    next_step = "`imgmetrics identify` on one pair names the formula."
    if not 0 < rmse.value < math.inf or not 0 < root < math.inf:
        return next_step
    denominator = root / rmse.value
    blur = rmse.slack / rmse.value + mse.slack / mse.value
    if math.isclose(rmse.value, mse.value, rel_tol=blur):
        return "The RMSE column repeats the MSE: take its square root."
    if math.isclose(rmse.value**0.5, mse.value, rel_tol=blur):
        return "The MSE is the root of the RMSE: swap the two columns."
    cause = "is probably a normalised RMSE, such as scikit-image's normalized_root_mse"
    for key, score in row.scores.items():
        if key.startswith("nrmse") and score.fits(rmse.value):
            cause = f"repeats {label_of(key)}"
    for scale, depth in _FULL_SCALES.items():
        if math.isclose(denominator, scale, rel_tol=blur):
            cause += f", or is on a 0 to 1 scale while the MSE is in {depth} units"
        elif math.isclose(1 / denominator, scale, rel_tol=blur):
            cause = f"is in {depth} units while the MSE is on a 0 to 1 scale"
    if 1 < denominator < 1.1:
        cause = "was probably averaged over channels, columns or batches after the root was taken"
    return f"The implied denominator is {number(denominator, 3)}: the RMSE {cause}. {next_step}"


def _nmse(row: TableRow, key: str) -> Fault | None:
    cause = "The two have different denominators, or one is a percentage. State each one's normalisation."
    fault = _root(row, key, "nmse", cause)
    # A plain "NRMSE" may use any normalisation, so a mismatch is only a warning.
    return (
        fault._replace(severity="warning")
        if fault and key == "nrmse" and fault.severity == "error"
        else fault
    )


def _order(row: TableRow) -> Iterator[Outcome]:
    """Check the inequalities that hold for each image, and so for means too."""
    normalised = "A normalised value under the name of a plain one, or two swapped columns, would do that."
    scales = "The columns are swapped, or were computed on different scales or masks."
    orders = [
        ("mae", "rmse", "rmse-below-mae", normalised),
        ("rmse", "max_error", "max-error-too-small", scales),
        ("mae", "max_error", "max-error-too-small", scales),
        ("bias", "mae", "bias-above-error", scales),
        ("bias", "rmse", "bias-above-error", scales),
    ]
    for small, large, code, advice in orders:
        if both := _comparable(row, small, large):
            less, more = both
            text = f"{label_of(large)} {more.text} is below {label_of(small)} {less.text}, which cannot be."
            is_broken = abs(less.value) - less.slack > more.high
            yield (
                f"{label_of(small)} ≤ {label_of(large)}",
                Fault(code, "error", text, advice) if is_broken else None,
            )
    if "rmse" not in row.scores and (both := _comparable(row, "mae", "mse")):
        mae, root = both[0], _root_of(both[1])
        text = f"The root of MSE {both[1].text} is {root.text}, below MAE {mae.text}, which cannot be."
        yield "MAE² ≤ MSE", Fault("rmse-below-mae", "error", text, scales) if mae.low > root.high else None


_CODE = "psnr-inconsistent"
# A mean of PSNRs exceeds the PSNR of the mean error, so it implies too large a range: by a factor of
# 1.5 where the images' PSNRs have a standard deviation of 5.5 dB, and of 3 at 9 dB.
_USUAL_EXCESS, _LARGEST_EXCESS = 1.5, 3.0
_LARGEST_DB = 1000


class _Implied(NamedTuple):
    low: float
    high: float
    row: TableRow

    def __str__(self) -> str:
        return number((self.low + self.high) / 2, 3)


def check_ranges(rows: Sequence[TableRow]) -> Iterator[tuple[TableRow, Outcome]]:
    groups: dict[str, list[_Implied]] = {}
    for row in rows:
        if implied := _implied(row):
            if "data_range" in row.scores:
                yield row, ("PSNR fits the stated data range", _against_stated(implied))
            else:
                groups.setdefault(row.group, []).append(implied)
    for group in groups.values():
        if len(group) > 1:
            smallest = min(group, key=lambda implied: implied.high)
            for implied in group:
                yield implied.row, ("one data range behind all PSNRs", _against_smallest(implied, smallest))


def _implied(row: TableRow) -> _Implied | None:
    psnr, rmse = row.scores.get("psnr"), root_mean_square(row)
    if (
        not psnr
        or not rmse
        or rmse.unit == "%"
        or abs(psnr.value) > _LARGEST_DB
        or not 0 <= rmse.value < math.inf
    ):
        return None
    return _Implied(max(rmse.low, 0) * 10 ** (psnr.low / 20), rmse.high * 10 ** (psnr.high / 20), row)


def _against_stated(implied: _Implied) -> Fault | None:
    stated = implied.row.scores["data_range"]
    if implied.high >= stated.low and (implied.low <= stated.high or implied.row.kind != "image"):
        return None
    text = f"PSNR and the error imply a data range of {implied}, but the row states {stated.text}."
    return Fault(_CODE, "error", text, "Compute both on the same scale, channels and crop.")


def _against_smallest(implied: _Implied, smallest: _Implied) -> Fault | None:
    excess = implied.low / smallest.high if smallest.high else 1.0
    kind = implied.row.kind
    if excess <= (_LARGEST_EXCESS if kind == "mean" else 1):
        return None
    text = f"PSNR and the error imply a data range of {implied}, against {smallest} in {smallest.row.place}."
    if kind == "unknown" and excess <= _USUAL_EXCESS:
        return Fault(_CODE, "note", text, "That is normal for means over images, and not for single images.")
    advice = (
        "Either the errors are on different scales, or the PSNRs have different peaks and cannot be ranked. "
        "Use one scale and one data range."
    )
    return Fault(_CODE, "warning", text, advice)
