"""The autoencoders that studies train for themselves, on the audit's train split."""

from dataclasses import replace
from functools import partial
from typing import Literal

import torch
from torch import Tensor

from saga_engine.arrays import Array
from saga_engine.audit.bench import Bench
from saga_engine.audit.studies.low_pass import LowPass
from saga_engine.audit.tasks import Subject
from saga_engine.cache import cached_arrays, fingerprint
from saga_engine.code_digest import engine_digest
from saga_engine.models import training
from saga_engine.models.mlp import AUTHORS_LAYERS
from saga_engine.models.schedules import State
from saga_engine.models.victim import Victim

# Far from the seeds that people type, so that no stand-in is the victim over again.
SEED_OFFSET = 7919
ALL_COORDINATES_STEPS, STANDARD_SPREAD = 3000, 0.25


def other_mlp(bench: Bench) -> Subject:
    """On all coordinates, as the paper's. MLPs that learn in principal ones share a layer, which favours transfer."""
    shapes = _training_shapes(bench)
    mean = shapes.mean(0)
    scale = shapes.sub_(mean).std() / STANDARD_SPREAD
    # On standardised shapes, the paper's schedule needs a hundredth of its steps.
    key, state = _trained(bench, "mlp", "paper", shapes.div_(scale), ALL_COORDINATES_STEPS)
    first, last, mean, scale = AUTHORS_LAYERS[0], AUTHORS_LAYERS[-1], mean.flatten().cpu(), scale.cpu()
    state[f"{first}.weight"] /= scale
    state[f"{first}.bias"] -= state[f"{first}.weight"] @ mean
    state[f"{last}.weight"] *= scale
    state[f"{last}.bias"].mul_(scale).add_(mean)
    return _subject(bench, "mlp", fingerprint(key, mean.numpy(), float(scale)), state)


def coma(bench: Bench) -> Subject:
    return _subject(bench, "coma", *_trained(bench, "coma", "fast", _training_shapes(bench)))


def taught_on_filtered(bench: Bench) -> Subject:
    shapes, low_pass = _training_shapes(bench), LowPass(bench.victim, bench.device)
    for part in shapes.split(256):
        part.copy_(low_pass(part))
    return _subject(bench, "mlp", *_trained(bench, "mlp", "fast", shapes))


def _training_shapes(bench: Bench) -> Tensor:
    return bench.tensor(bench.poses[bench.places_in("train")])


def _trained(
    bench: Bench,
    architecture: Literal["mlp", "coma"],
    schedule: Literal["fast", "paper"],
    shapes: Tensor,
    steps: int | None = None,
) -> tuple[str, State]:
    plan = training.Plan(architecture, schedule, bench.plan.training_steps or steps, bench.plan.seed + SEED_OFFSET)
    template = bench.victim.template
    assert template is not None
    key = fingerprint(engine_digest(), plan, shapes.cpu().numpy(), template.vertices, template.faces)

    def report(stage: str, fraction: float) -> None:
        bench.progress(f"{stage}: a stand-in {architecture}", fraction)

    def train() -> dict[str, Array]:
        state = training.train(plan, shapes, shapes[:0], template, report).state
        return {name: values.numpy() for name, values in state.items()}

    return key, {name: torch.from_numpy(values) for name, values in cached_arrays("autoencoder", (key,), train).items()}


def _subject(bench: Bench, architecture: str, key: str, state: State) -> Subject:
    return Subject(fingerprint(key, bench.subject.key), partial(_build, bench.subject, architecture, state))


def _build(original: Subject, architecture: str, state: State, device: torch.device) -> Victim:
    model = training.ARCHITECTURES[architecture](state).to(device)
    return replace(original.build(device), name=f"the audit's own {architecture}", model=model)
