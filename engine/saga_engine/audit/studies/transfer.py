"""Whether shapes that were made for one autoencoder fool another."""

import numpy as np
import torch

from saga_engine.attacks.stealth import StealthSettings
from saga_engine.attacks.verdict import LABELS
from saga_engine.audit import estimates
from saga_engine.audit.bench import BATCH, Bench, Network, Run, slices
from saga_engine.audit.findings import Cell, Section, Table
from saga_engine.audit.studies import stand_ins
from saga_engine.audit.studies.ensemble import PATCHES, with_patches
from saga_engine.audit.studies.sample import Sample
from saga_engine.geometry.measures import curvature_distortion
from saga_engine.models.autoencoder import Autoencoder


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
    models = _models(bench)
    clean = {name: {"Kind": model.architecture, **on_clean_shapes(bench, model)} for name, model in models.items()}
    return Section(
        "Transfer",
        "Shapes that were made for the victim, shown to other autoencoders. A model that loses the label even of clean "
        "shapes says little about transfer. Nor is it to blame for inputs that pass for the target as they are.",
        [Table("Attacks", _shown_to_all(bench, sample.runs, models)), Table("Clean test shapes", clean)],
    )


def ensemble(bench: Bench, sample: Sample) -> Section:
    run = bench.attack("ensemble", StealthSettings(mode="latent"), sample.pairs, with_patches(bench))
    runs, costs = [sample.stealth, run], ("source_distortion", "shift", "distance_to_target")
    return Section(
        "Attacking an ensemble",
        f"The stealth attack on the victim and {PATCHES} linear autoencoders at once, each of which sees one patch of "
        "the surface. None of the other tested models is among them. The price is an input nearer to the target.",
        [
            Table("Attacks", _shown_to_all(bench, runs, _models(bench))),
            Table("Cost, as means", {one.name: {LABELS[name]: one.mean(name) for name in costs} for one in runs}),
        ],
    )


def _shown_to_all(bench: Bench, runs: list[Run], models: dict[str, Autoencoder]) -> dict[str, dict[str, Cell]]:
    networks: dict[str, Network] = {**models, "no autoencoder": lambda shapes: shapes}
    return {f"{run.name} on {name}": shown_to(bench, run, one) for run in runs for name, one in networks.items()}


def _models(bench: Bench) -> dict[str, Autoencoder]:
    """The victim, the user's other models, and a stand-in for each architecture that those lack."""
    models, given = {"the victim": bench.victim.model}, {model.architecture for model in bench.others.values()}
    for architecture, name, make in (("mlp", "another MLP", stand_ins.other_mlp), ("coma", "CoMA", stand_ins.coma)):
        if architecture not in given:
            models[name] = make(bench).on(bench.device).model
    return models | dict(bench.others)
