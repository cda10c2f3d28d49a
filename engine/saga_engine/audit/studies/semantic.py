"""Attacks on the classifier, judged before and after the victim."""

from functools import partial

import numpy as np
import torch

from saga_engine.arrays import Array
from saga_engine.attacks.rivals.semantic import SemanticAttack, huang, rampini
from saga_engine.audit import estimates
from saga_engine.audit.bench import Bench, slices
from saga_engine.audit.findings import Cell, Section, Table
from saga_engine.audit.protocol import PairList
from saga_engine.audit.studies.sample import Sample
from saga_engine.cache import cached_arrays
from saga_engine.code_digest import engine_digest
from saga_engine.geometry.measures import curvature_distortion

# As many shapes as share one change of spectrum in the example of Rampini's authors.
SEMANTIC_GROUP = 5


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
    weights = [values.cpu().numpy() for values in (bench.classifier.mean, *bench.classifier.state_dict().values())]
    shared = (engine_digest(), name, bench.mesh.surface.faces, bench.classifier.gain, *weights)

    def compute(places: Array, done: int) -> dict[str, Array]:
        def report(_: str, fraction: float) -> None:
            bench.progress(f"Attacking: {name}", (done + fraction * len(places)) / len(sources))

        shapes, labels = bench.tensor(bench.poses[places]), bench.tensor(bench.dataset.labels[places])
        return {"shapes": attack(bench.classifier, bench.mesh, shapes, labels, report).cpu().numpy()}

    results = []
    for part in slices(len(sources), SEMANTIC_GROUP):
        places = sources[part]
        content = (*shared, bench.poses[places], bench.dataset.labels[places])
        results.append(cached_arrays("semantic", content, partial(compute, places, part.start)))
    return np.concatenate([result["shapes"] for result in results])
