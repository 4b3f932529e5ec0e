"""Secondary checks of a dose volume, and clinical goals, through DICOM files or arrays."""

from dataclasses import dataclass, field

import numpy as np

import imgmetrics as im
from tests.dose.campaign.oracle import metric_in, most_pass_rate
from tests.dose.campaign.sources import Plan, plan_of
from tests.dose.files import dataset, write_dose, write_plan, write_structures

_CLEARLY_FAILS = 85


@dataclass
class _Goal:
    structure: str
    metric: str
    relation: str
    threshold: float
    unit: str


@dataclass
class _Check:
    doses: list
    spacing: np.ndarray
    shape: tuple
    """Of the grid before any cut."""
    boxes: list
    """Each structure's name, and the slices of its voxels."""
    is_mask: bool
    prescription: float
    goals: list = field(default_factory=list)
    options: dict = field(default_factory=dict)
    plan: dict = field(default_factory=dict)
    units: list = field(default_factory=lambda: ["GY", "GY"])
    summations: list = field(default_factory=lambda: ["PLAN", "PLAN"])
    centigray_heading: str = ""
    """If the goals are in cGy, the heading of their column."""

    @property
    def judged(self):
        """The name and the box of the structure that holds the error."""
        name = self.goals[0].structure if self.goals else "PTV"
        return name, dict(self.boxes)[name]

    def metric(self, structure, name, side=1):
        plan = Plan(self.doses[side], self.spacing)
        return float(metric_in(plan, dict(self.boxes)[structure], name, is_mask=self.is_mask))


def volume_check(kind, rng, public, folder, is_faulty, nuisances):
    """Return the arguments of `compare_dose`, or None if the planted error is not clear."""
    plan = plan_of(rng, public, 3)
    other = plan.dose * rng.uniform(0.995, 1.005) * (1 + rng.uniform(-0.004, 0.004, plan.dose.shape))
    check = _Check(
        [plan.dose.copy(), other], plan.spacing, plan.dose.shape, _boxes(rng, plan), rng.random() < 0.4, 0
    )
    check.prescription = round(check.metric("PTV", "D50%", 0), 1)
    is_clear = (_secondary_check if kind == "secondary check" else _goals)(check, rng, is_faulty)
    return _arguments(check, rng, folder, nuisances) if is_clear else None


def _boxes(rng, plan):
    """A target within the high dose, and a long organ beside it."""
    shape, peak = plan.dose.shape, plan.peak

    def box(centre, halves):
        return tuple(
            slice(max(1, at - half), min(size - 1, at + half + 1))
            for at, half, size in zip(np.clip(centre, 2, np.subtract(shape, 3)), halves, shape, strict=True)
        )

    half = 5
    while half > 1 and plan.dose[box(peak, [half] * 3)].min() < 0.6 * plan.dose[peak]:
        half -= 1
    beside = np.add(peak, [0, rng.choice([-1, 1]) * (half + rng.integers(3, 8)), 0])
    return [("PTV", box(peak, [half] * 3)), ("Cord", box(beside, [12, 1, 2]))]


def _secondary_check(check, rng, is_faulty):
    """The error is in the whole dose, or only in the target or a half of it."""
    form = rng.choice(["protocol", "rate", "target's rate", "difference"])
    metric, target = rng.choice(["D95%", "mean", "D2%"]), dict(check.boxes)["PTV"]
    if form in ("protocol", "rate"):
        check.options |= {"protocol": "tg218"} if form == "protocol" else {"min_pass_rate": 95}
    elif form == "difference":
        threshold, unit = (2, "%") if rng.random() < 0.5 else (round(0.02 * check.prescription, 2), "Gy")
        check.goals.append(_Goal("PTV", metric, "within", threshold, unit))
    else:
        check.goals.append(_Goal("PTV", "gamma_pass_rate", ">=", 95, "%"))
    if not is_faulty:
        return True
    middle = (target[0].start + target[0].stop) // 2
    near = tuple(slice(part.start - 1, part.stop + 1) for part in target)
    region = [np.s_[:], near, (slice(middle + 1, None), *near[1:])][rng.integers(3) if check.goals else 0]
    check.doses[1][region] *= 1 + rng.choice([-1, 1]) * rng.uniform(0.05, 0.2)
    if form == "difference":
        first, second = (check.metric("PTV", metric, side) for side in (0, 1))
        return abs(second - first) > 0.035 * max(first, check.prescription)
    counted, other = np.zeros(check.doses[0].shape, bool), Plan(check.doses[1], check.spacing)
    counted[target if check.goals else np.s_[:]] = True
    positions = np.meshgrid(*other.positions, indexing="ij")
    return most_pass_rate(check.doses[0], positions, other, counted) < _CLEARLY_FAILS


def _goals(check, rng, is_faulty):
    """Write goals that the plan keeps by 4%, and then spoil the dose in one half of a structure."""
    choices = [("PTV", "D95%", ">="), ("PTV", "mean", ">="), ("PTV", "max", "<="), ("PTV", "V", ">=")]
    choices += [("Cord", "max", "<="), ("Cord", "mean", "<="), ("Cord", "D2%", "<=")]
    limits = []
    for name, metric, relation in rng.choice(choices, rng.integers(1, 3), replace=False).tolist():
        sign = 1 if relation == "<=" else -1
        gray = round(check.metric(name, metric.replace("V", "D98%")) * (1 + sign * 0.04) + sign * 0.05, 2)
        limits.append((name, metric.replace("V", "D95%"), sign, gray))
        if metric == "V":
            check.goals.append(_Goal(name, f"V{gray}Gy", relation, 95, "%"))
        elif name == "PTV" and rng.random() < 0.4:
            check.goals.append(_Goal(name, metric, relation, 100 * gray / check.prescription, "%"))
        else:
            check.goals.append(_Goal(name, metric, relation, gray, rng.choice(["Gy", ""])))
    if any(goal.unit == "%" for goal in check.goals):
        check.options["prescription"] = check.prescription
    if not is_faulty:
        return True
    name, metric, sign, gray = limits[0]
    along, *across = dict(check.boxes)[name]
    region = (
        slice((along.start + along.stop) // 2 + 1, None),
        *(slice(at.start - 1, at.stop + 1) for at in across),
    )
    gain = 1 + sign * rng.uniform(0.15, 0.8 if sign > 0 else 0.4)
    for side in (0, 1) if rng.random() < 0.5 else (1,):
        check.doses[side][region] *= gain
    return sign * (check.metric(name, metric) / gray - 1) > 0.04


def _arguments(check, rng, folder, nuisances):
    for name, add in _NUISANCES.items():
        if name in nuisances:
            add(check, rng)
    options = check.options
    if check.plan:
        options["plan"] = write_plan(
            folder / "plan.dcm", **{"prescriptions": {}, "fractions": 1} | check.plan
        )
    if check.goals:
        options |= {"structures": _structures(check, folder), "goals": _goal_file(check, folder)}
    return *(_dose_file(check, side, folder) for side in (0, 1)), options


def _add_artefact(check, rng):
    reference = check.doses[0]
    reference[tuple(rng.integers(reference.shape))] = rng.choice([1.2, 1.6, 3, 40]) * reference.max()


def _repeat_name(check, rng):
    """Put a twin first, which lies where the goal is likely to be kept."""
    name, (along, *across) = check.judged
    is_upper = check.goals and check.goals[0].relation == "<="
    twin = (slice(1, 3),) * 3 if is_upper else (slice(along.start, along.start + 1), *across)
    check.boxes = [(name.lower() if check.is_mask else name, twin), *check.boxes]


def _drop_beam(check, rng):
    """The beam that is lost comes from one side. The plan, or the other dose, shows that it exists."""
    left = np.linspace(rng.uniform(0.3, 0.6), rng.uniform(0.7, 0.95), check.doses[0].shape[2])
    sides = [(0,), (1,), (0, 1)][rng.integers(3 if check.goals else 2)]
    for side in sides:
        check.doses[side], check.summations[side] = left * check.doses[side], "BEAM"
    if len(sides) == 2 or rng.random() < 0.5:
        check.plan["beams"] = 1, 2


def _take_one_fraction(check, rng):
    """Only the prediction is of one fraction, or else a tag, a prescription or a plan tells the course."""
    fractions, form = rng.choice([3, 5, 30]), rng.choice(["prediction", "tag", "prescription", "plan"])
    for side in (1,) if form == "prediction" else (0, 1):
        check.doses[side] = check.doses[side] / fractions
    if form == "tag":
        check.summations = [each.replace("PLAN", "FRACTION") + "_SESSION" for each in check.summations]
    if form == "prescription":
        check.options["prescription"] = check.prescription
    if form == "plan":
        check.plan["prescriptions"] = {"PTV": check.prescription}
    if check.plan:
        check.plan["fractions"] = fractions


def _cut_grid(check, rng):
    along = check.judged[1][0]
    for side in (0, 1) if check.goals and rng.random() < 0.7 else (1,):
        check.doses[side] = check.doses[side][: max(2, (along.start + along.stop) // 2 + 1)]


def _change_units(check, rng):
    form = rng.choice(["doses", "doses", "factors", "prescription", "goals"])
    for side in [(0,), (1,), (0, 1)][rng.integers(3)] if form == "doses" else ():
        check.doses[side], check.units[side] = 100 * check.doses[side], str(rng.choice(["", "CGY"]))
    if form == "factors":
        check.options |= {"reference_factor": 100, "prediction_factor": 100}
    if form == "prescription" and "prescription" in check.options:
        check.options["prescription"] *= 100
    if form == "goals":
        check.centigray_heading = rng.choice(["Limit (cGy)", "Limit (cGy or %)", "Limit"])


_NUISANCES = {
    "artefact": _add_artefact,
    "missing beam": _drop_beam,
    "fractions": _take_one_fraction,
    "cut grid": _cut_grid,
    "units": _change_units,
    "repeated name": _repeat_name,
}
NUISANCES = tuple(_NUISANCES)


def _dose_file(check, side, folder):
    dose, summation = check.doses[side], check.summations[side]
    group = dataset(ReferencedBeamSequence=[dataset(ReferencedBeamNumber=1)] if "BEAM" in summation else [])
    return write_dose(
        folder / f"dose_{side}.dcm",
        dose,
        check.spacing[0] * np.arange(len(dose)),
        spacing=check.spacing[1:],
        DoseUnits=check.units[side],
        DoseSummationType=summation,
        ReferencedRTPlanSequence=[
            dataset(ReferencedSOPInstanceUID="1.2.3", ReferencedFractionGroupSequence=[group])
        ],
    )


def _structures(check, folder):
    if check.is_mask:
        masks = {name: np.zeros(check.shape, bool) for name, _ in check.boxes}
        for name, box in check.boxes:
            masks[name][box] = True
        return {name: im.Image(mask, spacing=check.spacing, origin=(0, 0, 0)) for name, mask in masks.items()}

    def contours(along, *across):
        (top, bottom), (left, right) = (
            step * (np.array([part.start, part.stop]) - 0.5)
            for part, step in zip(across, check.spacing[1:], strict=True)
        )
        planes = check.spacing[0] * np.arange(along.start, along.stop)
        return [[(left, top, z), (right, top, z), (right, bottom, z), (left, bottom, z)] for z in planes]

    return write_structures(folder / "structures.dcm", [(name, contours(*box)) for name, box in check.boxes])


def _goal_file(check, folder):
    lines = [f"Structure,Metric,Relation,{check.centigray_heading or 'Limit'}"]
    for goal in check.goals:
        is_changed = check.centigray_heading and goal.unit != "%"
        limit = f"{100 * goal.threshold:.0f}" if is_changed else f"{goal.threshold:.2f} {goal.unit}"
        lines.append(f"{goal.structure},{goal.metric},{goal.relation},{limit}")
    path = folder / "goals.csv"
    path.write_text("\n".join(lines))
    return path
