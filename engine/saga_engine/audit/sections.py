"""The parts of every audit that tell how well the attacks did, and how far their judges can be trusted."""

import numpy as np

from saga_engine.arrays import Array
from saga_engine.attacks.stealth import StealthSettings
from saga_engine.attacks.verdict import LABELS, PAPER_BAR, STEALTH_BAR
from saga_engine.audit import estimates, plots
from saga_engine.audit.bench import Bench, Run
from saga_engine.audit.estimates import Estimate
from saga_engine.audit.findings import Cell, Section, Table
from saga_engine.audit.protocol import PairList
from saga_engine.models.judges.classifier import NO_LABEL
from saga_engine.models.judges.detector import Detection

STRENGTHS = (0.4, 0.55, 0.7, 0.85)
COSTS = ("source_distortion", "target_distortion", "target_error", "shift", "surface_distance", "normal_change")


def outcome(run: Run) -> dict[str, Cell]:
    """The row by which the studies compare attacks."""
    return {
        "Targeted": run.rate("targeted"),
        "Untargeted": run.rate("untargeted"),
        **{LABELS[name]: run.mean(name) for name in COSTS[:3]},
        "Failed": int(run.values["failed"].sum()),
    }


def detector_accuracy(run: Run, detection: Detection) -> Estimate:
    return estimates.rate(np.concatenate([detection.caught, detection.cleared]), np.tile(run.pairs.source, 2))


def classifier_accuracies(bench: Bench) -> dict[str, Estimate]:
    tested = bench.places_in("test")
    truth = bench.dataset.labels[tested]
    return {
        "Clean test shapes": estimates.rate(bench.classifier.label(bench.poses[tested]) == truth),
        "Their reconstructions": estimates.rate(bench.clean_results(tested, bench.victim.model)[0] == truth),
    }


def without_attack(bench: Bench, pairs: PairList) -> dict[str, dict[str, Cell]]:
    """The rows that tell the most and the least success to expect."""
    labels, rows = bench.dataset.labels, dict[str, dict[str, Cell]]()
    for name, places in (("The target itself", pairs.target), ("The source itself", pairs.source)):
        distinct, place = np.unique(places, return_inverse=True)
        label = bench.clean_results(distinct, bench.victim.model)[0][place]
        rows[name] = {
            "Targeted": estimates.rate(label == labels[pairs.target], places),
            "Untargeted": estimates.rate((label != labels[pairs.source]) & (label != NO_LABEL), places),
        }
    return rows


def attacks(bench: Bench, runs: list[Run]) -> Section:
    success: dict[str, dict[str, Cell]] = {
        run.name: {
            "Targeted": run.rate("targeted"),
            "Untargeted": run.rate("untargeted"),
            "Reached": run.rate("reached"),
            "Input keeps its label": run.rate("keeps_label"),
            "Input passes for the target": run.rate("passes_for_target"),
            "Failed": int(run.values["failed"].sum()),
        }
        for run in runs
    }
    costs = {run.name: {LABELS[name]: run.mean(name) for name in COSTS} for run in runs}
    return Section(
        "The attacks",
        "Targeted: the classifier takes the reconstruction for the target's class. Untargeted: for any but the "
        f"source's. Reached needs no classifier: the reconstruction went {STEALTH_BAR:.0%} of the way to the target's "
        f"own, or {PAPER_BAR:.0%} for the paper's attack, which gives up some on purpose. Failed pairs gave no finite "
        "result, and stay in every count. Distortions are the paper's: the mean change of curvature, of the input "
        "from the source and of the output from the target. Lengths are in the mesh's units.",
        [Table("Success", success | without_attack(bench, runs[0].pairs)), Table("Cost, as means", costs)],
    )


def detector_tables(runs: list[Run], detections: list[dict[str, Detection]]) -> list[Table]:
    def row(run: Run, found: Detection) -> dict[str, Cell]:
        return {
            "Accuracy": detector_accuracy(run, found),
            "On clean shapes": estimates.rate(found.cleared, run.pairs.source),
            "On attacks": estimates.rate(found.caught, run.pairs.source),
            "Picks the attack of the two": estimates.rate(found.picked, run.pairs.source),
            "In training": Estimate(found.training_accuracy, None, None, 2 * len(run.pairs), is_rate=True),
        }

    both = list(zip(runs, detections, strict=True))
    return [
        Table(f"The detector, on {case}", {run.name: row(run, found[case]) for run, found in both})
        for case in detections[0]
    ]


def judges(bench: Bench, accuracies: dict[str, Estimate], detectors: list[Table]) -> Section:
    return Section(
        "The judges",
        f"The classifier is a PointNet trained on the train split; guessing gives {1 / len(bench.plan.classes):.0%}. "
        "The detector is a perceptron trained on each attack's results and their sources; guessing gives 50%. On known "
        "classes it also learns from the clean train split, and is tested on new sources. On a new class, as in the "
        "paper, it often rejects even the clean shapes, and its low accuracy is then no proof of stealth. Picking the "
        "attack from beside its own source needs no threshold, and shows what the detector sees all the same.",
        [Table("The classifier's accuracy", {"PointNet": accuracies}), *detectors],
    )


def matrix(bench: Bench, run: Run) -> Section:
    classes, names = bench.plan.classes, bench.dataset.class_names
    source, target = (bench.dataset.labels[places] for places in (run.pairs.source, run.pairs.target))

    def cell(row: int, column: int) -> tuple[Cell, Cell]:
        chosen = (source == row) & (target == column)
        if not chosen.any():
            return None, None
        return estimates.rate(run.values["targeted"][chosen]), estimates.mean(run.values["source_distortion"][chosen])

    cells = {names[row]: {names[column]: cell(row, column) for column in classes} for row in classes}
    tables = [
        Table(title, {row: {column: both[i] for column, both in line.items()} for row, line in cells.items()}, True)
        for i, title in enumerate(("Targeted success", "Mean source distortion"))
    ]
    return Section(
        "Class by class",
        f"The {run.name} attack, from the row's class to the column's. Darker is more vulnerable.",
        [*tables],
    )


def trade_off(bench: Bench, stealth: Run, paper: Run) -> Section:
    few = bench.sample(stealth)
    weaker = [bench.attack(f"stealth at {one}", StealthSettings(strength=one), few.pairs) for one in STRENGTHS]
    least = {stealth.name: least_distortion([few, *weaker]), paper.name: least_distortion([bench.sample(paper)])}
    levels = np.unique(np.concatenate([[0], *least.values()]))
    levels = levels[np.isfinite(levels)]
    levels = np.append(levels, 1.05 * levels[-1] or 1)
    lines = {name: (levels, (costs <= levels[:, None]).mean(1)) for name, costs in least.items()}
    caption = "The share of pairs with a targeted success at this source distortion or less."
    picture = plots.curves(
        caption, lines, "Allowed distortion", "Targeted success", steps=True, xscale="log", ylim=(-0.02, 1.02)
    )
    return Section(
        "Success against allowed distortion",
        f"On {len(few.pairs):,} pairs, stealth ran at {len(STRENGTHS) + 1} strengths, and each pair counts at its "
        "cheapest success. A finer search could only raise the curve.",
        [picture],
    )


def least_distortion(runs: list[Run]) -> Array:
    """For each pair, over the runs that succeeded on it; infinite if none did."""
    costs = [np.where(run.values["targeted"], run.values["source_distortion"], np.inf) for run in runs]
    return estimates.worst_if_lost(np.array(costs)).min(0)
