"""Score a whole data set."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Unpack

from imgmetrics._compare.config import DataSetOptions, Metrics, config_of
from imgmetrics._core.errors import InputError
from imgmetrics._core.finding import Finding
from imgmetrics._core.options import ImageLike
from imgmetrics._core.stores import Progress
from imgmetrics._core.text import choices, folded
from imgmetrics._evaluate.evaluation import Evaluation, IncompleteError
from imgmetrics._evaluate.pairing.cases import apply_study
from imgmetrics._evaluate.pairing.manifest import plan_from
from imgmetrics._evaluate.pairing.planning import add_regions, models_of, plan_of
from imgmetrics._evaluate.record import Record, limit_findings, record_of
from imgmetrics._evaluate.rows import score_plan
from imgmetrics._evaluate.study import Study
from imgmetrics._inputs.keywords import with_shared_parameters


def _check_one_count_each(predictors: Mapping[str, int], models: Sequence[str]) -> None:
    if set(predictors) != set(models):
        raise InputError(
            f"predictors names {choices(predictors)}, but the models are {choices(models)}. "
            "Give a count for each."
        )


def _names_never_found(record: Record, given: Mapping[str, Any]) -> Iterator[Finding]:
    """Report the structures that no patient has, as their names are probably mistyped."""
    names, prescription = given.get("structure_names") or (), given.get("prescription")
    names = [*([names] if isinstance(names, str) else names)]
    if not names and isinstance(prescription, Mapping):
        names = list(prescription)
    found = {folded(name) for rows in record.rows.values() for row in rows for name in row.dvh}
    if missing := [name for name in names if folded(name) not in found]:
        yield Finding("structure-not-found", "error", f"No patient has the structures {choices(missing)}.")


@with_shared_parameters
def evaluate(
    references: Any,
    predictions: Any,
    *,
    metrics: Metrics = None,
    limits: str | Iterable[str] | None = None,
    labels: ImageLike | Mapping[str, ImageLike] | None = None,
    manifest: str | os.PathLike[str] | None = None,
    group_by: str | Iterable[str] | None = None,
    subject: str | Iterable[str] | None = None,
    repeat: str | Iterable[str] | None = None,
    predictors: int | Mapping[str, int] | None = None,
    structures: Any = None,
    title: str | None = None,
    progress: Progress | None = None,
    **options: Unpack[DataSetOptions],
) -> Evaluation:
    """Score every image of a data set under one or more models.

    Parameters
    ----------
    references : folder, pattern, list, dict or stacked array
        Folders pair by name, patterns such as "data/*/ct.nii.gz" by what the stars stand for, dicts by key,
        and lists and stacks by position. A stack's images lie along `batch_axis`, by default the first.
    predictions : the same, or a dict of those by model, or a list of folders
        In a pattern such as "out/{model}/seed{seed}/{patient}", each field is a factor. Those that the
        references have too pair the files, and `model` names the models. So does "NAME=folder".
    metrics : list of keys, functions or Metric instances, optional
        The first with a direction ranks the models. By default the pixel metrics and SSIM, ranked by PSNR; or
        without a data range, all but PSNR and SSIM, ranked by RMSE.
    limits : list of str, optional
        "psnr>=30" holds for every image, and "mean psnr>=30" for the mean. A broken one gives a finding.
    manifest : path, optional
        A table with the columns "reference" and "prediction", whose paths start from the folders.
    group_by : str or list of str, optional
        The factors that make the groups. By default subfolders do, or a manifest's column "group".
    subject : str or list of str, optional
        The factor that was sampled independently, such as the patient. By default it is the reference's file.
    repeat : str or list of str, optional
        The factor that tells repeated runs apart. By default it is "seed" or "run".
    predictors : int, or dict of int by model, optional
        Adds `adjusted_r2`.
    structures : folder, or as for `compare_dose`, optional
        A folder has each patient's RTSTRUCT, label map or folder of masks, by name. So may `plan`.
    title : str, optional
        For the page, and kept in the conventions.
    progress : callable, optional
        Called with the number of references done, and their total; for a single one, as by `compare`.
    **options
        As for `compare` or, with dose metrics, `compare_dose`. All images share one default data
        range and one reading of the scale. `mask` and `labels` may be a folder, or a list or dict
        with one for each image.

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
    given, mask, models = dict(options), options.get("mask"), models_of(references, predictions)
    study = Study.of(group_by, subject, repeat)
    # Each model reads these again, and an iterator can be read only once.
    metrics = list(metrics) if isinstance(metrics, Iterator) else metrics
    limits = list(limits) if isinstance(limits, Iterator) else limits
    given |= {"structures": structures}
    count = next(iter(predictors.values()), None) if isinstance(predictors, Mapping) else predictors
    shared = config_of(metrics, limits, given | {"predictors": count}, with_ssim=True)
    if manifest is None:
        plan = plan_of(references, models, mask, is_for_doses=shared.needs_geometry)
    else:
        plan = plan_from(manifest, references, models, mask, study)
    configs = dict.fromkeys(plan.models, shared)
    if isinstance(predictors, Mapping):
        _check_one_count_each(predictors, plan.models)
        configs = {
            model: config_of(metrics, limits, given | {"predictors": predictors[model]}, with_ssim=True)
            for model in plan.models
        }
    configs = {model: config.with_options(structures=None, plan=None) for model, config in configs.items()}
    if len(configs) > 1:
        configs = {model: config.as_gate() for model, config in configs.items()}
    add_regions(plan, mask, structures, given.get("plan"), labels)
    apply_study(plan, study)
    rows, surveys = score_plan(plan, configs, progress)
    record = record_of(rows, configs, plan)
    if title:
        record.conventions["title"] = str(title)
    record.findings.extend(_names_never_found(record, given))
    record.findings.extend(limit_findings(record, configs[plan.models[0]].limits))
    # The client may be closed by the time that a report is drawn.
    configs = {model: config.with_options(client=None) for model, config in configs.items()}
    evaluation = Evaluation(**vars(record), _cases=plan.cases, _configs=configs, _surveys=surveys)
    if plan.incomplete:
        raise IncompleteError(evaluation)
    return evaluation
