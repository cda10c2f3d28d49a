"""The paper's attack with one thing changed at a time."""

from dataclasses import replace
from itertools import combinations

from saga_engine.attacks.paper import PaperSettings
from saga_engine.attacks.presets import PRESETS
from saga_engine.audit import protocol
from saga_engine.audit.bench import Bench, Run
from saga_engine.audit.findings import Section, Table
from saga_engine.audit.protocol import Choice
from saga_engine.audit.sections import outcome
from saga_engine.audit.studies.sample import Sample

FREQUENCY_SHARES = (0.04, 0.2, 0.5)
REGULARISERS = ("laplacian", "edge", "area", "normal")


def ablations(bench: Bench, sample: Sample) -> Section:
    paper = bench.plan.paper_settings

    def table(title: str, variants: dict[str, PaperSettings]) -> Table:
        runs = (bench.attack(name, settings, sample.pairs) for name, settings in variants.items())
        return Table(title, {"as published": outcome(sample.paper)} | {run.name: outcome(run) for run in runs})

    counts = [max(1, round(share * min(paper.frequencies, len(bench.mesh.used)))) for share in FREQUENCY_SHARES]
    used = [name for name in REGULARISERS if getattr(paper, f"{name}_weight")]
    subsets = (kept for count in range(1, len(used)) for kept in combinations(used, count))
    fewer = {" + ".join(kept): _without(paper, set(used) - set(kept)) for kept in subsets}
    bases = {"each source's own": replace(paper, basis="own"), "a learned mixture": replace(paper, basis="mixture")}
    return Section(
        "Ablations",
        f"The {sample.paper.name} attack with one thing changed at a time. "
        "A row of regularisers names those that are kept.",
        [
            table("Frequencies", {f"{count} frequencies": replace(paper, frequencies=count) for count in counts}),
            table("Regularisers", fewer),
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


def _without(settings: PaperSettings, terms: set[str]) -> PaperSettings:
    return replace(settings, **{f"{name}_weight": 0 for name in terms})  # type: ignore[arg-type]
