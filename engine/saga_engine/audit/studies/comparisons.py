"""Other attacks, other settings and other pairs, beside the main ones."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch

from saga_engine.arrays import Array
from saga_engine.attacks.paper import PaperSettings
from saga_engine.attacks.presets import PRESETS
from saga_engine.attacks.rivals.chamfer import CHAMFER_ATTACKS
from saga_engine.attacks.rivals.semantic import SemanticAttack, huang, rampini
from saga_engine.audit import estimates, protocol
from saga_engine.audit.bench import Bench, Run, slices
from saga_engine.audit.findings import Cell, Section, Table
from saga_engine.audit.protocol import Choice, PairList
from saga_engine.audit.sections import detector_tables, outcome
from saga_engine.audit.studies.sample import Sample
from saga_engine.cache import cached_arrays
from saga_engine.geometry.measures import curvature_distortion
from saga_engine.version import __version__

# As many shapes as share one change of spectrum in the example of Rampini's authors.
SEMANTIC_GROUP = 5
BOLDER = 20
FREQUENCY_SHARES = (0.04, 0.2, 0.5)
REGULARISERS = ("laplacian", "edge", "area", "normal")


def rivals(bench: Bench, sample: Sample) -> Section:
    euclidean = bench.attack("Euclidean", replace(_paper(bench), perturbation="euclidean"), sample.pairs)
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
        [Table("Attacks", {run.name: outcome(run) for run in runs}), *detectors],
    )


@torch.no_grad()
def semantic(bench: Bench, sample: Sample) -> Section:
    sources, stealth = np.unique(sample.pairs.source), sample.stealth
    clean, labels = bench.poses[sources], bench.dataset.labels[sources]
    results = {name: _fool(bench, name, one, sources) for name, one in (("Rampini", rampini), ("Huang", huang))}
    rows: dict[str, dict[str, Cell]] = {}
    for name, shapes in {"No attack": clean, **results}.items():
        after = bench.judge(PairList(sources, sources), shapes, bench.victim.model)
        distortion = curvature_distortion(bench.tensor(shapes), bench.tensor(clean), bench.mesh.surface.faces)
        rows[name] = {
            "Before the victim": estimates.rate((bench.classifier.label(shapes) != labels) & ~after["failed"]),
            "After the victim": estimates.rate(after["untargeted"]),
            "Source distortion": estimates.mean(distortion.cpu().numpy()),
            "Failed": int(after["failed"].sum()),
        }
    mislabelled = ~stealth.values["keeps_label"] & ~stealth.values["failed"]
    rows[stealth.name] = {
        "Before the victim": estimates.rate(mislabelled, sample.pairs.source),
        "After the victim": stealth.rate("untargeted"),
        "Source distortion": stealth.mean("source_distortion"),
        "Failed": int(stealth.values["failed"].sum()),
    }
    return Section(
        "Attacks on the classifier",
        f"Rampini's and Huang's attacks aim at the classifier itself, here on {len(sources):,} shapes. The rates tell "
        "how often it gives a wrong label to the attacked shape, and to the victim's reconstruction of it.",
        [Table("Wrong labels", rows)],
    )


def _fool(bench: Bench, name: str, attack: SemanticAttack, sources: Array) -> Array:
    weights = [values.cpu().numpy() for values in bench.classifier.state_dict().values()]

    def compute(places: Array, done: int) -> dict[str, Array]:
        def report(_: str, fraction: float) -> None:
            bench.progress(f"Attacking: {name}", (done + fraction * len(places)) / len(sources))

        shapes, labels = bench.tensor(bench.poses[places]), bench.tensor(bench.dataset.labels[places])
        return {"shapes": attack(bench.classifier, bench.mesh, shapes, labels, report).cpu().numpy()}

    results = []
    for part in slices(len(sources), SEMANTIC_GROUP):
        places = sources[part]
        content = (bench.poses[places], bench.dataset.labels[places], bench.mesh.surface.faces, *weights)
        results.append(cached_arrays("semantic", (__version__, name, *content), partial(compute, places, part.start)))
    return np.concatenate([result["shapes"] for result in results])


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


def ablations(bench: Bench, sample: Sample) -> Section:
    paper = _paper(bench)

    def table(title: str, variants: dict[str, PaperSettings]) -> Table:
        runs = (bench.attack(name, settings, sample.pairs) for name, settings in variants.items())
        return Table(title, {"as published": outcome(sample.paper)} | {run.name: outcome(run) for run in runs})

    counts = [max(1, round(share * min(paper.frequencies, len(bench.mesh.used)))) for share in FREQUENCY_SHARES]
    used = [name for name in REGULARISERS if getattr(paper, f"{name}_weight")]
    without = {f"without {name}": _without(paper, [name]) for name in used} | {"with none": _without(paper, used)}
    bases = {"each source's own": replace(paper, basis="own"), "a learned mixture": replace(paper, basis="mixture")}
    return Section(
        "Ablations",
        f"The {sample.paper.name} attack with one thing changed at a time.",
        [
            table("Frequencies", {f"{count} frequencies": replace(paper, frequencies=count) for count in counts}),
            table("Regularisers", without),
            table("Basis", bases),
            Table("Targets", {run.name: outcome(run) for run in _by_target_choice(bench, sample)}),
        ],
    )


def _by_target_choice(bench: Bench, sample: Sample) -> list[Run]:
    other: Choice = "random" if bench.plan.targets == "nearest" else "nearest"
    sources = sample.pairs.source[:: len(bench.plan.classes) - 1]
    pairs = protocol.pair_up(bench.dataset, sources, bench.plan.classes, other, bench.plan.seed)
    runs = []
    for run in sample.runs:
        runs.append(replace(run, name=f"{run.name}, {bench.plan.targets}"))
        runs.append(bench.attack(f"{run.name}, {other}", PRESETS[run.name], pairs))
    return runs


def _without(settings: PaperSettings, terms: list[str]) -> PaperSettings:
    return replace(settings, **{f"{name}_weight": 0 for name in terms})  # type: ignore[arg-type]


def _paper(bench: Bench) -> PaperSettings:
    settings = PRESETS[bench.plan.paper_preset]
    assert isinstance(settings, PaperSettings)
    return settings
