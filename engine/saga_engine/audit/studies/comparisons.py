"""Other attacks and other pairs, beside the main ones."""

from dataclasses import replace

import numpy as np

from saga_engine.attacks.presets import PRESETS
from saga_engine.attacks.rivals.chamfer import CHAMFER_ATTACKS
from saga_engine.audit import protocol
from saga_engine.audit.bench import Bench
from saga_engine.audit.findings import Section, Table
from saga_engine.audit.sections import detector_tables, outcome, without_attack
from saga_engine.audit.studies.sample import Sample

BOLDER = 20


def rivals(bench: Bench, sample: Sample) -> Section:
    euclidean = bench.attack("Euclidean", replace(bench.plan.paper_settings, perturbation="euclidean"), sample.pairs)
    published = CHAMFER_ATTACKS[bench.plan.paper_preset]
    chamfer = bench.attack("Chamfer", published, sample.pairs)
    bolder = bench.attack("Chamfer, bolder", replace(published, weight=published.weight / BOLDER), sample.pairs)
    runs = [*sample.runs, euclidean, chamfer, bolder]
    detectors = detector_tables(runs, [bench.detect(run) for run in runs])
    return Section(
        "Other geometric attacks",
        "Euclidean is the paper's loss with every vertex free. Chamfer is the point cloud attack of Lang and others, "
        "which knows nothing of the surface. Its published weight was chosen for another victim, so it also runs with "
        f"1/{BOLDER} of it. These detectors learn from the studies' pairs alone.",
        [Table("Attacks", {run.name: outcome(run) for run in runs} | without_attack(bench, sample.pairs)), *detectors],
    )


def unseen(bench: Bench, sample: Sample) -> Section:
    dataset, plan, title = bench.dataset, bench.plan, "Classes that the victim never saw"
    if not plan.unseen:
        return Section(title, "There are none. Give the data set a class whose shapes are all in the test split.", [])
    strangers = protocol.choose_sources(dataset, plan.unseen, plan.study_sources * len(plan.classes))
    cases = {
        "unseen source": protocol.pair_up(dataset, strangers, plan.classes, plan.targets, plan.seed),
        "unseen target": protocol.pair_up(
            dataset, np.unique(sample.pairs.source), plan.unseen, plan.targets, plan.seed
        ),
    }
    rows = {}
    for known in sample.runs:
        rows[f"{known.name}, both known"] = outcome(known) | {"Reached": known.rate("reached")}
        for case, pairs in cases.items():
            run = bench.attack(f"{known.name}, {case}", PRESETS[known.name], pairs)
            meaningless = "Targeted" if case == "unseen target" else "Untargeted"
            rows[run.name] = outcome(run) | {"Reached": run.rate("reached"), meaningless: None}
    names = ", ".join(dataset.class_names[label] for label in plan.unseen)
    return Section(
        title,
        f"Out of distribution: {names}. The classifier has no label for these, so the rates that need one are blank.",
        [Table("Attacks", rows)],
    )
