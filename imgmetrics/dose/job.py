"""Doses as the `PositionJob` of `compare` and `evaluate`.

Every data set loads this file to list its folders, so the methods import the rest when they need it.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path

from imgmetrics._compare.position_job import Keywords, PairMaker
from imgmetrics._core.finding import Finding
from imgmetrics._core.metric import AnyMetric
from imgmetrics._core.options import ResolvedOptions
from imgmetrics._inputs.options import SHARED
from imgmetrics._inputs.pair import Pair
from imgmetrics._scoring.requirements import Evidence
from imgmetrics._scoring.scores import Row
from imgmetrics.dose.options import DOSE_OPTIONS, DVH, GAMMA, PLACEMENT


class DoseJob:
    keywords = Keywords(
        shared=DOSE_OPTIONS & SHARED | {"batch_axis", "client"},
        own=PLACEMENT | GAMMA | DVH | {"structures"},
        of_metrics=GAMMA,
        of_data_sets=DVH,
    )
    default_keys: tuple[str, ...] = "gamma_pass_rate", "gamma_mean", "rmse", "mae", "nrmse_euclidean"

    def pair_maker(self, options: ResolvedOptions) -> PairMaker:
        from imgmetrics.dose.pairs import DosePairs
        from imgmetrics.dose.settings import DoseSettings

        return functools.partial(DosePairs, DoseSettings.of(options.others))

    def one_image(self, given: object, role: str, options: ResolvedOptions) -> object:
        from imgmetrics.dose.beams import as_one_dose

        return as_one_dose(given, role, options)

    def findings(self, pair: Pair) -> list[Finding]:
        from imgmetrics.dose.doses import doses_in
        from imgmetrics.dose.findings import mismatch_findings, overlap_findings

        doses = doses_in(pair)
        return [*mismatch_findings(doses), *overlap_findings(doses)]

    def doubt_of_errors(self, pair: Pair) -> str:
        from imgmetrics.dose.doses import doses_in
        from imgmetrics.dose.findings import uncovered_field

        return uncovered_field(doses_in(pair))

    def doubts(self, pair: Pair, metrics: Sequence[AnyMetric]) -> Mapping[str, Evidence]:
        from imgmetrics.dose.doses import doses_in
        from imgmetrics.dose.metrics import doubted_rates

        return doubted_rates(doses_in(pair), metrics)

    def with_verdicts(self, row: Row, pair: Pair, options: ResolvedOptions) -> Row:
        from imgmetrics.dose.pairs import with_verdicts

        return with_verdicts(row, pair, options)

    def is_folder_of_parts(self, folder: Path) -> bool:
        from imgmetrics.dose.beams import is_folder_of_beams

        return is_folder_of_beams(folder)
