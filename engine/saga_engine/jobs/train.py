"""Train a victim on a data set, and write it as one file with a plot of its errors."""

import math
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from saga_engine.arrays import Array
from saga_engine.atomic import atomic_file, check_output_file
from saga_engine.device import choose_device
from saga_engine.errors import InputError
from saga_engine.files.victim_file import StoredVictim, write_victim
from saga_engine.geometry.cleaning import clean_mesh
from saga_engine.geometry.measures import rms_distance
from saga_engine.geometry.mesh import Dataset
from saga_engine.geometry.spectrum import eigenbasis
from saga_engine.jobs.caller import Caller, Summary
from saga_engine.jobs.inputs import load_dataset
from saga_engine.jobs.requests.train import TrainRequest
from saga_engine.models import training
from saga_engine.progress import Progress

SAMPLES_PER_CLASS = 8
BASIS_SIZE = 500
# A larger mesh's basis would dwarf the file. The paper presets compute it when they need it.
MAX_VERTICES_WITH_BASIS = 20_000
MAX_AUGMENTED_BYTES = 8 * 2**30


def run(request: TrainRequest, caller: Caller) -> Summary:
    plot = request.out.with_name(f"{request.out.stem}-loss.png")
    for path in (request.out, plot):
        check_output_file(path, request.overwrite)
    device = choose_device(request.device)
    dataset = load_dataset(request.dataset, request.template, caller.progress)
    plan = training.Plan(request.arch, request.schedule, request.steps, request.seed)
    victim, trained = train_victim(dataset, plan, request.augment, device, caller.progress)
    with atomic_file(plot, request.overwrite) as staged_plot, atomic_file(request.out, request.overwrite) as staged:
        write_victim(staged, victim)
        _plot(staged_plot, trained.curve)
    # Only now, so that a full disk does not cost the training.
    trained.checkpoint.unlink(missing_ok=True)
    summary = {"file": str(request.out), "loss_plot": str(plot), "classes": list(victim.class_names)}
    return summary | dict(victim.training) | {"resumed_at_step": trained.resumed_at}


def train_victim(
    dataset: Dataset, plan: training.Plan, augment: int, device: torch.device, progress: Progress
) -> tuple[StoredVictim, training.Trained]:
    poses, is_training = dataset.mesh.poses, dataset.split == "train"
    if not is_training.any():
        raise InputError(f"{dataset.mesh.name}: has no shape in the train split")
    if (augment + 1) * is_training.sum() * poses[0].nbytes > MAX_AUGMENTED_BYTES and augment:
        raise InputError(f"--augment {augment}: the copies would pass the limit of {MAX_AUGMENTED_BYTES >> 30} GiB")
    held_out_split = "val" if (dataset.split == "val").any() else "test"
    shapes, held_out = (torch.as_tensor(poses[dataset.split == s], device=device) for s in ("train", held_out_split))
    mean = shapes.mean(0)
    typical = shapes[torch.cat([rms_distance(part, mean) for part in shapes.split(256)]).argmin()]
    template = dataset.mesh.moved(typical.cpu().numpy())

    progress("Computing the basis", 0)
    basis = None
    if (keeps_basis := len(typical) <= MAX_VERTICES_WITH_BASIS) or augment:
        count = BASIS_SIZE if keeps_basis else 1 + training.AUGMENT_FREQUENCIES
        basis = eigenbasis(typical, clean_mesh(typical[None], template.faces), count)
        shapes = training.augmented(shapes, basis, augment, plan.seed) if augment else shapes
    trained = training.train(plan, shapes, held_out, template, progress)
    if not np.isfinite(trained.curve[-1, 1]):
        raise InputError(f"{dataset.mesh.name}: training diverged; the fast schedule works in any units")
    error = training.reconstruction_error(training.ARCHITECTURES[plan.architecture](trained.state).to(device), held_out)

    chosen = _samples(dataset)
    record = asdict(plan) | {
        "steps": int(trained.curve[-1, 0]),
        "augment": augment,
        "training_shapes": int(is_training.sum()),
        "validation_shapes": len(held_out),
        "training_error": float(trained.curve[-1, 1]),
        "validation_error": None if math.isnan(error) else error,
    }
    seen = set(dataset.labels[is_training].tolist())
    return StoredVictim(
        plan.architecture,
        {name: values.numpy() for name, values in trained.state.items()},
        template,
        basis.T.cpu().numpy() if keeps_basis and basis is not None else None,
        tuple(dataset.class_names[label] for label in chosen),
        tuple(dataset.class_names[label] for label in chosen if label not in seen),
        poses[np.concatenate(list(chosen.values()))],
        np.repeat(np.arange(len(chosen)), [len(indices) for indices in chosen.values()]),
        record,
    ), trained


def _samples(dataset: Dataset) -> dict[int, Array]:
    """For each class that has shapes, the indices of a few, from the test split as far as it goes."""
    chosen = {}
    for label in np.unique(dataset.labels).tolist():
        parts = [np.flatnonzero((dataset.labels == label) & (dataset.split == s)) for s in ("test", "val", "train")]
        spread = [part[:: max(1, len(part) // SAMPLES_PER_CLASS)] for part in parts]
        chosen[label] = np.concatenate(spread)[:SAMPLES_PER_CLASS]
    return chosen


def _plot(path: Path, curve: Array) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 4), layout="constrained")
    axes = figure.subplots()
    for errors, label in zip(curve.T[1:], ("training", "validation"), strict=True):
        if np.isfinite(errors).any():
            axes.semilogy(curve[:, 0], errors, label=label)
    axes.set(xlabel="Step", ylabel="RMS vertex error, in the mesh's units")
    axes.legend()
    figure.savefig(path, dpi=120)
