"""Whether shapes that were made for one autoencoder fool another."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from saga_engine.attacks.presets import PRESETS
from saga_engine.audit import estimates
from saga_engine.audit.bench import BATCH, Bench, Run, slices
from saga_engine.audit.findings import Cell, Section, Table
from saga_engine.audit.studies import models
from saga_engine.audit.studies.sample import Sample
from saga_engine.audit.tasks import Subject
from saga_engine.geometry.measures import curvature_distortion

Network = Callable[[Tensor], Tensor]

# Far from the seeds that people type, so that no stand-in is the victim over again.
OTHER_SEED, MEMBER_SEEDS = 7919, (7927, 7933)


@torch.no_grad()
def shown_to(bench: Bench, run: Run, network: Network) -> dict[str, Cell]:
    """How an attack's shapes do on a network that it may never have seen."""
    verdicts, groups, distortions = bench.judge(run.pairs, run.adversarial, network), run.pairs.source, []
    for part in slices(len(run.pairs), BATCH):
        output, targets = network(bench.tensor(run.adversarial[part])), bench.poses[run.pairs.target[part]]
        distortions.append(curvature_distortion(output, bench.tensor(targets), bench.mesh.surface.faces).cpu().numpy())
    return {
        "Targeted": estimates.rate(verdicts["targeted"], groups),
        "Untargeted": estimates.rate(verdicts["untargeted"], groups),
        "Source distortion": run.mean("source_distortion"),
        "Target distortion": estimates.mean(np.concatenate(distortions), groups),
        "Failed": int(verdicts["failed"].sum()),
    }


def on_clean_shapes(bench: Bench, network: Network) -> dict[str, Cell]:
    tested = bench.places_in("test")
    labels, errors = bench.clean_results(tested, network)
    return {"Keeps the label": estimates.rate(labels == bench.dataset.labels[tested]), "Error": estimates.mean(errors)}


def transfer(bench: Bench, sample: Sample) -> Section:
    subjects = {"the victim": bench.subject, **_others(bench)}
    networks = {name: subject.on(bench.device).model for name, subject in subjects.items()}
    rows = {f"{run.name} on {name}": shown_to(bench, run, one) for run in sample.runs for name, one in networks.items()}
    clean = {name: on_clean_shapes(bench, network) for name, network in networks.items()}
    return Section(
        "Transfer",
        "Shapes that were made for the victim, shown to two autoencoders that learned from the same train split. A "
        "model that loses the label even of clean shapes says little about transfer.",
        [Table("Attacks", rows), Table("Clean test shapes", clean)],
    )


def ensemble(bench: Bench, sample: Sample) -> Section:
    members = [bench.subject, *(models.trained(bench, "mlp", bench.plan.seed + seed) for seed in MEMBER_SEEDS)]
    run, rows = bench.attack("ensemble", PRESETS["stealth"], sample.pairs, models.together(members)), {}
    for name, tested in _others(bench).items():
        rows[f"victim alone, on {name}"] = shown_to(bench, sample.stealth, tested.on(bench.device).model)
        rows[f"ensemble, on {name}"] = shown_to(bench, run, tested.on(bench.device).model)
    return Section(
        "Attacking an ensemble",
        "The stealth attack on the victim and two further MLPs at once. The tested models are not among them.",
        [Table("Attacks", rows)],
    )


def _others(bench: Bench) -> dict[str, Subject]:
    seed = bench.plan.seed + OTHER_SEED
    return {"another MLP": models.trained(bench, "mlp", seed), "CoMA": models.trained(bench, "coma", seed)}
