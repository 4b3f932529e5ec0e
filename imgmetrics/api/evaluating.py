"""Score a whole data set, at once or batch by batch."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Unpack, cast

from imgmetrics.api.evaluation import Evaluation, IncompleteError
from imgmetrics.core.errors import InputError
from imgmetrics.core.finding import Finding
from imgmetrics.core.stores import Progress
from imgmetrics.core.text import choices
from imgmetrics.dose.analysis import DOSE_OPTIONS, DoseOptions, criteria_in
from imgmetrics.evaluation.cases import SOLE_MODEL, Plan, add_structures, models_of, plan_of
from imgmetrics.evaluation.manifest import plan_from
from imgmetrics.evaluation.record import limit_findings, record_of
from imgmetrics.evaluation.rows import Recipe, Row, score_plan
from imgmetrics.inputs.options import SCORING, ImageLike, ScoringOptions, resolved
from imgmetrics.inputs.pair import Pair
from imgmetrics.inputs.prepare import open_inputs, paired
from imgmetrics.metrics.catalog import METRICS, chosen_metrics
from imgmetrics.metrics.fit import checked_predictors
from imgmetrics.metrics.limits import limits_of

_DOSE_DEFAULTS = ["gamma_pass_rate", "gamma_mean", "rmse", "mae", "nrmse_euclidean"]


class EvaluationOptions(ScoringOptions, DoseOptions, total=False):
    """The options of `compare`, and for dose metrics those of `compare_dose`."""


def _checked(
    options: Mapping[str, Any], metrics: str | Iterable[str] | None
) -> tuple[ScoringOptions, list[str] | None]:
    """Check the options against the kind of metrics. An option of gamma's asks for gamma."""
    keys = None if metrics is None else [metric.key for metric in chosen_metrics(metrics, True)]
    checked = resolved(options, SCORING | DOSE_OPTIONS)
    for_doses, for_images = checked.keys() - SCORING, checked.keys() - DOSE_OPTIONS - {"batch_axis", "client"}
    keys = _DOSE_DEFAULTS if for_doses and keys is None else keys
    is_spatial = any(METRICS[key].needs == "doses" for key in keys or ())
    if idle := for_images if is_spatial else for_doses:
        raise InputError(
            f"The option {min(idle)} does not go {'with' if is_spatial else 'without'} metrics such as "
            "gamma_pass_rate. Leave it out."
        )
    if len(criteria_in(checked)) > 1:
        raise InputError("A cohort is scored under one gamma criterion at a time. Run it once for each.")
    return checked, keys


def _recipe(
    metrics: str | Iterable[str] | None, predictors: Any, models: Sequence[str], options: ScoringOptions
) -> Recipe:
    counts = (
        predictors
        if isinstance(predictors, Mapping)
        else {}
        if predictors is None
        else dict.fromkeys(models, predictors)
    )
    if counts and set(counts) != set(models):
        raise InputError(
            f"predictors names {choices(counts)}, but the models are {choices(models)}. Give a count for "
            "each."
        )
    keys = [metric.key for metric in chosen_metrics(metrics, bool(counts), with_ssim=True)]
    return Recipe(
        keys,
        metrics is not None,
        {name: checked_predictors(count) for name, count in counts.items()},
        options,
    )


def evaluate(
    references: Any,
    predictions: Any,
    *,
    metrics: str | Iterable[str] | None = None,
    limits: str | Iterable[str] | None = None,
    manifest: str | os.PathLike[str] | None = None,
    group_by: str | None = None,
    predictors: int | Mapping[str, int] | None = None,
    structures: Any = None,
    progress: Progress | None = None,
    **options: Unpack[EvaluationOptions],
) -> Evaluation:
    """Score every image of a data set under one or more models.

    Parameters
    ----------
    references : folder, list, dict or stacked array
        Folders pair by name, dicts by key, and lists and stacks by position. A stack's images lie along
        `batch_axis`, by default the first.
    predictions : the same, or a dict of those by model, or a list of folders
    metrics : list of str, optional
        By default the pixel metrics and SSIM. The first one named ranks the models.
    limits : list of str, optional
        "psnr>=30" holds for every image, and "mean psnr>=30" for the mean. A broken one gives a finding.
    manifest : path, optional
        A table with the columns "reference" and "prediction", whose paths start from the folders.
    group_by : str, optional
        The manifest's column that groups the images. Without a manifest, subfolders do.
    predictors : int, or dict of int by model, optional
        Adds `adjusted_r2`.
    structures : folder, or as for `compare_dose`, optional
        For OpenKBP's scores, where the references are not its patient folders.
    progress : callable, optional
        Called with the number of references done, and their total; for a single one, as by `compare`.
    **options
        As for `compare` or, with dose metrics, `compare_dose`. Each rule applies to each image alone.
        `mask` may be a folder.

    Raises
    ------
    IncompleteError
        An `InputError` that lists every file that could not be paired or scored, and holds the finished rows.

    Examples
    --------
    >>> import numpy as np
    >>> x = np.full((2, 4, 4), 0.5)
    >>> scores = evaluate(x, x + [[[0.1]], [[0.01]]], metrics="psnr")
    >>> round(scores.mean["psnr"], 2), round(scores.pooled["psnr"], 2)
    (30.0, 22.97)
    """
    checked, keys = _checked(options, metrics)
    models, mask = models_of(references, predictions), options.get("mask")
    recipe = _recipe(keys, predictors, list(models), checked)
    bounds = limits_of(limits, has_predictors=bool(recipe.predictors))
    recipe = recipe._replace(
        keys=list(dict.fromkeys([*recipe.keys, *(limit.metric.key for limit in bounds)]))
    )
    if manifest is not None:
        plan = plan_from(manifest, references, models, group_by, mask)
    elif group_by is not None:
        raise InputError("group_by names a column of a manifest. Without one, subfolders are the groups.")
    else:
        plan = plan_of(references, models, mask)
    if plan.is_stack:
        checked.setdefault("batch_axis", 0)
    add_structures(plan, structures)
    record = record_of(score_plan(plan, recipe, progress), recipe, plan)
    record.findings.extend(limit_findings(record, bounds))
    checked.pop("client", None)  # which may be closed by the time that a report is drawn
    evaluation = Evaluation(**vars(record), _cases=plan.cases, _options=checked, _dose_keys=recipe.dose_keys)
    if plan.incomplete:
        raise IncompleteError(evaluation)
    return evaluation


class Accumulator:
    """Collect the scores of images or batches as they come, with the same result as `evaluate`.

    It keeps a row of numbers for each image and no pixels, and can be pickled and merged.

    Parameters
    ----------
    metrics, predictors, **options
        As for `evaluate`. With `batch_axis` each update is a batch; without, one image.

    Examples
    --------
    >>> import numpy as np
    >>> scores = Accumulator("psnr", batch_axis=0)
    >>> for error in (0.1, 0.01):
    ...     scores.update(np.full((3, 4, 4), 0.5), np.full((3, 4, 4), 0.5 + error))
    >>> round(scores.result()["psnr"], 2), len(scores)
    (30.0, 6)
    """

    def __init__(
        self,
        metrics: str | Iterable[str] | None = None,
        *,
        predictors: int | None = None,
        **options: Unpack[ScoringOptions],
    ) -> None:
        self._recipe = _recipe(metrics, predictors, [SOLE_MODEL], resolved(options, SCORING))
        self._says_one_image = "batch_axis" in options
        self._rows: list[Row] = []

    def __len__(self) -> int:
        return len(self._rows)

    def update(self, reference: ImageLike, prediction: ImageLike, *, mask: ImageLike | None = None) -> None:
        """Add an image or a batch, under its own `mask` if given. If it is refused, nothing is added."""
        options = (
            self._recipe.options
            if mask is None
            else cast(ScoringOptions, {**self._recipe.options, "mask": mask})
        )
        inputs = open_inputs(reference, prediction, options)
        if inputs.reference.source.ndim >= 4 and not (self._says_one_image or inputs.reference.says_axes):
            raise InputError(
                "The reference has four or more axes, and a batch scored as one image gives other means. "
                "Make the "
                "Accumulator with batch_axis=0, or with batch_axis=None if each update is one image."
            )
        self._rows += [self._row(pair) for pair in paired(inputs, options)]

    def _row(self, pair: Pair) -> Row:
        row = self._recipe.row(pair, SOLE_MODEL, "", None)
        if len(pair.spatial_axes) == 3 and not (self._says_one_image or pair.reference.says_axes):
            message = (
                "An update of three axes was scored as one volume. If it is a batch of grey images, make the "
                "Accumulator with batch_axis=0; if not, with batch_axis=None."
            )
            row.findings.append(Finding("batch-or-volume", "warning", message))
        return row

    def merge(self, other: Accumulator) -> Accumulator:
        """Add the images of another that has the same metrics and options, and give this one."""
        if self._settings() != other._settings():
            raise InputError(
                "These accumulators have different metrics or options. Make both in the same way."
            )
        self._rows += other._rows
        return self

    def reset(self) -> None:
        self._rows = []

    def result(self) -> Evaluation:
        if not self._rows:
            raise InputError("There are no images yet. Call update first.")
        rows = [row._replace(name=str(index)) for index, row in enumerate(self._rows)]
        return Evaluation(**vars(record_of({SOLE_MODEL: rows}, self._recipe, Plan([SOLE_MODEL]))))

    def _settings(self) -> tuple[Any, ...]:
        options = {
            name: repr(value)
            for name, value in self._recipe.options.items()
            if name not in ("threads", "mask", "batch_axis")
        }
        return self._recipe.keys, self._recipe.predictors, options, "mask" in self._recipe.options
