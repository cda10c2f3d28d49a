"""Training a victim, in a way that an interruption does not lose."""

import io
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from saga_engine.arrays import Array
from saga_engine.cache import cache_entry, read_entry, write_entry
from saga_engine.errors import InputError
from saga_engine.geometry.measures import rms_distance, rms_radius
from saga_engine.geometry.mesh import Mesh
from saga_engine.models import schedules
from saga_engine.models.autoencoder import Autoencoder
from saga_engine.models.coma import ComaAutoencoder
from saga_engine.models.mlp import MlpAutoencoder
from saga_engine.models.schedules import Schedule, State
from saga_engine.progress import Progress

ARCHITECTURES = {"mlp": MlpAutoencoder, "coma": ComaAutoencoder}
CHECKPOINT_SECONDS = 5.0
CURVE_POINTS = 40
WATCHED_SHAPES = 32
AUGMENT_FREQUENCIES, AUGMENT_SHARE = 24, 0.03


@dataclass(frozen=True)
class Plan:
    architecture: Literal["mlp", "coma"] = "mlp"
    schedule: Literal["fast", "paper"] = "fast"
    steps: int | None = None
    seed: int = 0


@dataclass(frozen=True)
class Trained:
    """Each row of `curve` is a step, the error on some training shapes, and that on some held-out ones.

    The `checkpoint` is the caller's to remove once the weights are safe.
    """

    state: State
    curve: Array
    resumed_at: int
    checkpoint: Path


def train(plan: Plan, shapes: Tensor, held_out: Tensor, template: Mesh, progress: Progress) -> Trained:
    """Train on `shapes` (N, n, 3). The same call after an interruption goes on, and ends at the same weights."""
    progress("Preparing", 0)
    if not any((shape != shapes[0]).any() for shape in shapes):
        raise InputError(f"{template.name}: the training shapes are all the same; add others, or pass --augment")
    generator = torch.Generator().manual_seed(plan.seed)
    if plan.architecture == "coma":
        schedule = schedules.coma_schedule(
            shapes, template.vertices, template.faces, generator, plan.schedule == "fast"
        )
    else:
        schedule = (schedules.fast_mlp if plan.schedule == "fast" else schedules.paper_mlp)(shapes, generator)
    steps = plan.steps or schedule.steps
    watched = [part[:: max(1, len(part) // WATCHED_SHAPES)] for part in (shapes, held_out)]
    checkpoint = cache_entry("training", plan, shapes.cpu().numpy(), template.faces)
    first, curve = _restore(checkpoint, schedule)
    saved = time.monotonic()
    for step in range(first, steps):
        progress("Training", step / steps)
        _step(schedule, np.random.default_rng([plan.seed, step]), len(shapes), step / steps, shapes.device)
        if (step + 1) % max(1, steps // CURVE_POINTS) == 0 or step + 1 == steps:
            model = ARCHITECTURES[plan.architecture](schedule.state()).to(shapes.device)
            curve.append([step + 1, *(reconstruction_error(model, part) for part in watched)])
        if time.monotonic() > saved + CHECKPOINT_SECONDS:
            _save(checkpoint, schedule, step + 1, curve)
            saved = time.monotonic()
    state = {name: values.detach().cpu() for name, values in schedule.state().items()}
    return Trained(state, np.array(curve), first, checkpoint)


@torch.no_grad()
def reconstruction_error(model: Autoencoder, shapes: Tensor) -> float:
    """Root mean square distance of a vertex from its reconstruction; NaN without shapes."""
    if not len(shapes):
        return float("nan")
    return float(torch.cat([rms_distance(model(part), part) for part in shapes.split(32)]).square().mean().sqrt())


def augmented(shapes: Tensor, basis: Tensor, copies: int, seed: int) -> Tensor:
    """The shapes, and `copies` of each that are bent at random along the lowest frequencies but the constant one."""
    smooth = basis[:, 1 : 1 + AUGMENT_FREQUENCIES]
    smooth = smooth / torch.arange(1, smooth.shape[1] + 1, device=basis.device).sqrt()
    amounts = np.random.default_rng(seed).standard_normal((copies + 1, len(shapes), smooth.shape[1], 3))
    amounts[0] = 0
    gain = AUGMENT_SHARE * rms_radius(shapes[0]) / (3 * smooth.square().sum(1).mean()).sqrt()
    return (smooth @ (gain * torch.from_numpy(amounts).to(shapes))).add_(shapes).flatten(0, 1)


def _step(schedule: Schedule, rng: np.random.Generator, count: int, done: float, device: torch.device) -> None:
    schedule.optimizer.param_groups[0]["lr"] = schedule.rate(done)
    schedule.optimizer.zero_grad()
    with torch.enable_grad():
        schedule.loss(torch.as_tensor(rng.integers(count, size=schedule.batch_size), device=device)).backward()
    schedule.optimizer.step()


def _save(path: Path, schedule: Schedule, step: int, curve: list[list[float]]) -> None:
    torch.save((schedule.network.state_dict(), schedule.optimizer.state_dict(), step, curve), saved := io.BytesIO())
    write_entry(path, {"saved": np.frombuffer(saved.getbuffer(), np.uint8)})


def _restore(path: Path, schedule: Schedule) -> tuple[int, list[list[float]]]:
    if (entry := read_entry(path)) is None or "saved" not in entry:
        return 0, []
    weights, moments, step, curve = torch.load(io.BytesIO(entry["saved"].data), map_location="cpu", weights_only=True)
    schedule.network.load_state_dict(weights)
    schedule.optimizer.load_state_dict(moments)
    return step, curve
