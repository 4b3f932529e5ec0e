"""Secondary checks of a dose volume, and clinical goals, through DICOM files or arrays."""

from dataclasses import dataclass, field

import numpy as np

import imgmetrics as im
from tests.dose.campaign.oracle import metric_in, most_pass_rate
from tests.dose.campaign.sources import Plan, plan_of
from tests.dose.files import dataset, write_dose, write_plan, write_structures

NUISANCES = "artefact", "units", "fractions", "cut grid", "missing beam", "repeated name"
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
    boxes: list
    """Each structure's name, and the slices of its voxels."""
    is_mask: bool
    prescription: float
    goals: list = field(default_factory=list)
    options: dict = field(default_factory=dict)

    def metric(self, structure, name, side=1):
        plan = Plan(self.doses[side], self.spacing)
        return float(metric_in(plan, dict(self.boxes)[structure], name, is_mask=self.is_mask))


def volume_check(kind, rng, public, folder, is_faulty, nuisances):
    """Return the arguments of `compare_dose`, or None if the planted error is not clear."""
    plan = plan_of(rng, public, 3)
    other = plan.dose * rng.uniform(0.995, 1.005) * (1 + rng.uniform(-0.004, 0.004, plan.dose.shape))
    check = _Check([plan.dose.copy(), other], plan.spacing, _boxes(rng, plan), rng.random() < 0.4, 0)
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
    doses, options, summations, beams = list(check.doses), check.options, ["PLAN", "PLAN"], [(), ()]
    name = check.goals[0].structure if check.goals else "PTV"
    along = dict(check.boxes)[name][0]
    if "artefact" in nuisances:
        doses[0][tuple(rng.integers(doses[0].shape))] = rng.choice([1.2, 1.6, 3, 40]) * doses[0].max()
    if "repeated name" in nuisances:  # a twin that keeps the goal comes first
        is_upper = check.goals and check.goals[0].relation == "<="
        twin = (
            (slice(1, 3),) * 3
            if is_upper
            else (slice(along.start, along.start + 1), *dict(check.boxes)[name][1:])
        )
        check.boxes = [
            (name, twin),
            *((own.lower() if own == name and check.is_mask else own, box) for own, box in check.boxes),
        ]
    if "missing beam" in nuisances:
        is_planned = rng.random() < 0.5
        share = rng.uniform(0.5, 0.9)
        for side in (0, 1) if is_planned and check.goals and rng.random() < 0.5 else (1,):
            doses[side], summations[side], beams[side] = share * doses[side], "BEAM", (1,)
        if is_planned:
            options["plan"] = write_plan(folder / "plan.dcm", {}, 1, (1, 2))
    if "fractions" in nuisances:
        fractions, form = rng.choice([3, 5, 30]), rng.integers(4)
        for side in (0, 1) if form else (1,):
            doses[side] = doses[side] / fractions
            summations[side] = (
                summations[side].replace("PLAN", "FRACTION") + "_SESSION" if form == 1 else summations[side]
            )
        if form == 1 and "plan" in options:
            write_plan(options["plan"], {}, fractions, (1, 2))
        if form == 2:
            options["prescription"] = check.prescription
        if form == 3:
            options["plan"] = write_plan(folder / "plan.dcm", {"PTV": check.prescription}, fractions, (1, 2))
    if "cut grid" in nuisances:
        kept = slice(max(2, (along.start + along.stop) // 2 + 1))
        for side in (0, 1) if check.goals and rng.random() < 0.7 else (1,):
            doses[side] = doses[side][kept]
    form = rng.integers(5) if "units" in nuisances else None
    paths = []
    for side, dose in enumerate(doses):
        group = dataset(ReferencedBeamSequence=[dataset(ReferencedBeamNumber=beam) for beam in beams[side]])
        paths.append(
            write_dose(
                folder / f"dose_{side}.dcm",
                dose * (100 if form == 0 or (form == 1 and side) else 1),
                check.spacing[0] * np.arange(len(dose)),
                spacing=check.spacing[1:],
                DoseUnits="" if form == 0 or (form == 1 and side) else "GY",
                DoseSummationType=summations[side],
                ReferencedRTPlanSequence=[
                    dataset(ReferencedSOPInstanceUID="1.2.3", ReferencedFractionGroupSequence=[group])
                ],
            )
        )
    if form == 2:
        options |= {"reference_factor": 100, "prediction_factor": 100}
    if form == 3 and "prescription" in options:
        options["prescription"] *= 100
    if check.goals:
        options |= {
            "structures": _structures(check, folder),
            "goals": _goal_file(check, rng, folder, form == 4),
        }
    return *paths, options


def _structures(check, folder):
    if check.is_mask:
        masks = {name: np.zeros(check.doses[0].shape, bool) for name, _ in check.boxes}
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


def _goal_file(check, rng, folder, is_in_centigray):
    """In cGy, the heading says so or nothing does."""
    lines = [
        "Structure,Metric,Relation," + (rng.choice(["Limit (cGy)", "Limit"]) if is_in_centigray else "Limit")
    ]
    for goal in check.goals:
        is_changed = is_in_centigray and goal.unit != "%"
        limit = f"{100 * goal.threshold:.0f}" if is_changed else f"{goal.threshold:.2f} {goal.unit}"
        lines.append(f"{goal.structure},{goal.metric},{goal.relation},{limit}")
    path = folder / "goals.csv"
    path.write_text("\n".join(lines))
    return path
