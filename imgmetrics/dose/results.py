"""What `gamma` and `compare_dose` return."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from imgmetrics._compare.result import Result
from imgmetrics._compare.sections import metrics_section
from imgmetrics._core.errors import InputError
from imgmetrics._core.options import DEFAULTS, ImageLike
from imgmetrics._core.text import number
from imgmetrics._inputs.opening import load_image
from imgmetrics._report import strict_json
from imgmetrics._report.saving import GAMMA_MAP, PAGE, FilePath, check_output, write_atomically
from imgmetrics._report.section import ReprMixin, Section, findings_section, numeric_table
from imgmetrics._scoring.requirements import Outcome, verdict_of
from imgmetrics._scoring.scores import Values
from imgmetrics.dose.dvh.histogram import Dvh
from imgmetrics.dose.gamma.index import Gamma, gamma_words
from imgmetrics.dose.report.sections import (
    error_sections,
    gamma_conventions,
    gamma_section,
    grid_conventions,
    plan_conventions,
    record_section,
    shown_unit,
    structure_sections,
    verdict_section,
)
from imgmetrics.dose.report.volumes import volume_bytes
from imgmetrics.dose.scores import StructureScores

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from imgmetrics.dose.report.scene import Scene


@dataclass(frozen=True, repr=False, eq=False)
class GammaResult(ReprMixin, Gamma):
    """A gamma map with its figures.

    Attributes
    ----------
    map : ndarray
        Of the reference's shape, and NaN where a point is not analysed. `geometry` places it.
    pass_rate : float
        The percentage of the `evaluated` points with a gamma of at most 1; `passed` is their number.
    mean, maximum : float
        After any cap.
    outside, unreached : int
        The analysed points outside the prediction's grid, and those with none of it within the cap.
    shift_mm, unaligned_pass_rate
        With `align`: how far the reference was moved, and the pass rate without that.
    conventions, findings
        As on a `Result`.
    """

    _inputs: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        return strict_json.document(
            metrics=self.figures(), conventions=self.conventions, findings=self.findings
        )

    def sections(self) -> list[Section]:
        conventions = Section("Conventions", grid_conventions(self.conventions) + gamma_conventions(self))
        return [gamma_section([self]), conventions] + (
            [findings_section(self.findings)] if self.findings else []
        )

    def save(self, path: FilePath) -> None:
        """Write the map with its geometry, as .npz, .nii, .nii.gz, .nrrd or .mha."""
        write_atomically(
            path,
            volume_bytes(self.map, self.axes, self.geometry, check_output(path, GAMMA_MAP, self._inputs)),
        )


@dataclass(frozen=True, repr=False)
class DoseResult(Result):
    """A `Result` for two doses, whose `metrics` also have `gamma_pass_rate`.

    Attributes
    ----------
    gamma : dict of str to GammaResult
        By criteria, such as "3%/2mm global".
    regions : dict
        The errors "overall" and "above_cutoff", in the dose's unit and in percent.
    structures : dict of str to StructureScores
        Each has `volume_cc`, `errors`, `pass_rates`, and DVH metrics in `reference`, `prediction`
        and `difference`.
    dvhs : dict of str to (Dvh, Dvh)
        The reference's and the prediction's over the part that both cover, for other metrics.
    isodose_dice : dict of str to float
    record : dict
        The `title`, `verdict`, `limits` (each a `Judgement`), `version`, `date`, `sha256` and `overrides`.
    """

    gamma: dict[str, GammaResult] = field(default_factory=dict, compare=False)
    regions: dict[str, Values] = field(default_factory=dict)
    structures: dict[str, StructureScores] = field(default_factory=dict)
    dvhs: dict[str, tuple[Dvh, Dvh]] = field(default_factory=dict, compare=False)
    isodose_dice: Values = field(default_factory=dict)
    record: dict[str, Any] = field(default_factory=dict, compare=False)
    _scene: tuple[Any, ...] | None = field(default=None, compare=False)

    @property
    def verdict(self) -> Outcome | None:
        """ "pass", "review" or "fail"; None if there is no limit, protocol or goal."""
        return verdict_of(self.record["limits"])

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_scene": None}

    def to_dict(self) -> dict[str, Any]:
        gamma = {label: each.figures() for label, each in self.gamma.items()}
        return super().to_dict() | strict_json.document(
            gamma=gamma,
            regions=self.regions,
            structures=self.structures,
            isodose_dice=self.isodose_dice,
            record=self.record,
        )

    def sections(self) -> list[Section]:
        how, (first, *others) = self.conventions, self.gamma.values()
        unit = shown_unit(how)
        regions = {name.replace("_cutoff", " the cut-off"): errors for name, errors in self.regions.items()}
        regions |= {
            f"{name} " if name in regions else name: scores.errors for name, scores in self.structures.items()
        }
        dice = [tuple(number(value, 4) for value in self.isodose_dice.values())] if self.isodose_dice else []
        conventions = [
            *grid_conventions(how),
            ("Resampling", how["resampled"] or "none: the doses share one grid"),
            (
                "Voxels",
                f"{how['samples']:,} compared; {how['not_overlapping']:,} outside the prediction's grid",
            ),
            *gamma_conventions(first),
            *(("Also", gamma_words(each)) for each in others),
            *plan_conventions(how, unit),
        ]
        sections = [
            verdict_section(self.record["limits"]),
            gamma_section(self.gamma.values()),
            *error_sections(regions, how, unit),
            *structure_sections(self.structures, list(self.gamma), how["dvh_interpolation"], unit),
            numeric_table(
                f"Dice overlap of the isodose volumes, in percent of {how['percent_of']}",
                (),
                list(self.isodose_dice),
                dice,
            ),
            metrics_section(self, ("gamma_pass_rate", "gamma_mean"), unit)._replace(
                title="Metrics over all voxels"
            ),
            Section("Conventions", conventions),
            findings_section(self.findings),
        ]
        return [section for section in sections if section.rows]

    def _drawn(self) -> Scene:
        from imgmetrics.dose.report.scene import Scene

        if self._scene is None:
            raise InputError(
                "A result that was pickled or copied has no doses to draw. Call compare_dose again."
            )
        return Scene(*self._scene)

    def _figure(self) -> Figure:
        from imgmetrics.dose.report.plots import overview_figure

        return overview_figure(self._drawn())

    def report(self, path: FilePath, *, ct: ImageLike | None = None) -> None:
        """Write one self-contained HTML page. With `ct`, such as a DICOM folder, the doses lie over it."""
        from imgmetrics.dose.report.page import dose_page

        check_output(path, PAGE, self._input_names())
        sections = [section for section in self.sections() if section.title != "Findings"]
        page = dose_page(
            self._drawn(),
            self.record["title"] or "Dose comparison",
            self.verdict,
            self.findings,
            [*sections, record_section(self.record)],
            None if ct is None else load_image(ct, "CT", DEFAULTS),
        )
        write_atomically(path, page)

    def _input_names(self) -> list[str]:
        return list(next(iter(self.gamma.values()))._inputs)
