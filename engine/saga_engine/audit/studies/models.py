"""The other autoencoders that studies need: trained on demand, behind a filter, or several at once."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from saga_engine.arrays import Array
from saga_engine.audit.bench import Bench
from saga_engine.audit.tasks import Subject
from saga_engine.cache import cached_arrays, fingerprint
from saga_engine.geometry.cleaning import clean_mesh
from saga_engine.geometry.laplacian import cotangent_laplacian
from saga_engine.geometry.spectrum import eigenbasis
from saga_engine.models import training
from saga_engine.models.autoencoder import Autoencoder
from saga_engine.models.victim import Victim

FREQUENCIES = 500
# The width of the Gaussian in degrees of spherical harmonics, as Naderi and others (2023) have it.
SIGMA = 20


def template_basis(victim: Victim, device: torch.device) -> Tensor:
    assert victim.template is not None
    if victim.basis is not None:
        return victim.basis
    template = torch.as_tensor(victim.template.vertices, device=device)
    return eigenbasis(template, clean_mesh(template[None], victim.template.faces), FREQUENCIES)


class LowPass(nn.Module):
    """A Gaussian filter of a shape's departure from the victim's template, in the template's frequencies."""

    def __init__(self, victim: Victim, device: torch.device) -> None:
        super().__init__()
        assert victim.template is not None
        self.template = torch.as_tensor(victim.template.vertices, device=device)
        self.basis = template_basis(victim, device)
        surface = clean_mesh(self.template[None], victim.template.faces).surface
        stiffness, mass = cotangent_laplacian(self.template, surface)
        basis = self.basis.cpu().double().numpy()
        # On a sphere, an eigenvalue times the area is 4 pi l (l + 1).
        gains = np.exp(-(basis * (stiffness @ basis)).sum(0) * mass.sum() / (8 * np.pi * SIGMA**2))
        self.analysis = self.basis.new_tensor((gains * basis * mass[:, None]).T)

    def forward(self, shapes: Tensor) -> Tensor:
        return self.template + self.basis @ (self.analysis @ (shapes - self.template))


class Filtered(Autoencoder):
    architecture = "filtered"

    def __init__(self, low_pass: LowPass, model: Autoencoder) -> None:
        super().__init__()
        self.low_pass, self.model, self.vertex_count = low_pass, model, model.vertex_count

    def forward(self, shapes: Tensor) -> Tensor:
        return self.model(self.low_pass(shapes))


class Ensemble(Autoencoder):
    """Each member gives a random share of the vertices. In a mean, their errors could cancel and fool none of them."""

    architecture = "ensemble"

    def __init__(self, members: Sequence[Autoencoder], vertex_count: int, device: torch.device) -> None:
        super().__init__()
        self.members, self.vertex_count = nn.ModuleList(members), vertex_count
        giver = np.random.default_rng(0).permutation(vertex_count) % len(members)
        self.shares = torch.as_tensor(giver == np.arange(len(members))[:, None], device=device)[:, None, :, None]

    def forward(self, shapes: Tensor) -> Tensor:
        return (torch.stack([member(shapes) for member in self.members]) * self.shares).sum(0)


def trained(bench: Bench, architecture: Literal["mlp", "coma"], seed: int, low_pass: LowPass | None = None) -> Subject:
    """An autoencoder that learns from the audit's training shapes, or from their filtered copies."""
    plan = training.Plan(architecture, "fast", bench.plan.training_steps, seed)
    shapes, template = bench.tensor(bench.poses[bench.places_in("train")]), bench.victim.template
    assert template is not None
    if low_pass is not None:
        for part in shapes.split(256):
            part.copy_(low_pass(part))
    key = fingerprint(plan, shapes.cpu().numpy(), template.vertices, template.faces)

    def report(stage: str, fraction: float) -> None:
        bench.progress(f"{stage}: {architecture} {seed}", fraction)

    def train() -> dict[str, Array]:
        state = training.train(plan, shapes, shapes[:0], template, report).state
        return {name: values.numpy() for name, values in state.items()}

    state = cached_arrays("autoencoder", (key,), train)
    return Subject(fingerprint(key, bench.subject.key), partial(_stand_in, bench.subject, architecture, state))


def filtered(subject: Subject) -> Subject:
    return Subject(fingerprint("filtered", subject.key, SIGMA), partial(_behind_filter, subject))


def together(members: Sequence[Subject]) -> Subject:
    return Subject(fingerprint("ensemble", *(member.key for member in members)), partial(_all_of, members))


def _stand_in(original: Subject, architecture: str, state: dict[str, Array], device: torch.device) -> Victim:
    model = training.ARCHITECTURES[architecture](
        {name: torch.tensor(values, device="cpu") for name, values in state.items()}
    )
    return replace(original.build(device), name=f"the audit's own {architecture}", model=model.to(device))


def _behind_filter(subject: Subject, device: torch.device) -> Victim:
    victim = subject.build(device)
    return replace(victim, model=Filtered(LowPass(victim, device), victim.model))


def _all_of(members: Sequence[Subject], device: torch.device) -> Victim:
    victims = [member.build(device) for member in members]
    assert victims[0].template is not None
    model = Ensemble([victim.model for victim in victims], victims[0].template.vertex_count, device)
    return replace(victims[0], name="the ensemble", model=model)
