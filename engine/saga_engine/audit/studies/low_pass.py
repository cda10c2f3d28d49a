"""The low-pass filter of Naderi and others (2023) on a mesh, and a victim behind it."""

import copy
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from saga_engine.audit.tasks import Subject
from saga_engine.cache import fingerprint
from saga_engine.geometry.cleaning import clean_mesh
from saga_engine.geometry.laplacian import cotangent_laplacian
from saga_engine.geometry.spectrum import eigenbasis
from saga_engine.models.autoencoder import Autoencoder
from saga_engine.models.mlp import MlpAutoencoder
from saga_engine.models.victim import Victim

FREQUENCIES = 500
# The width of the Gaussian in degrees of spherical harmonics, as its authors have it.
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


def filtered(subject: Subject) -> Subject:
    return Subject(fingerprint("filtered", subject.key), partial(_behind_filter, subject))


def _behind_filter(subject: Subject, device: torch.device) -> Victim:
    victim = subject.build(device)
    low_pass, model = LowPass(victim, device), victim.model
    return replace(
        victim, model=folded(low_pass, model) if isinstance(model, MlpAutoencoder) else Filtered(low_pass, model)
    )


@torch.no_grad()
def folded(low_pass: LowPass, model: MlpAutoencoder) -> MlpAutoencoder:
    """The filter is affine, and so joins the first layer. Attacks on a plain MLP need no autograd."""
    joined, weight = copy.deepcopy(model), model.inward_weight
    rows = low_pass.analysis.T @ (low_pass.basis.T @ weight.view(len(weight), -1, 3))
    joined.inward_weight.copy_(rows.flatten(1))
    joined.inward.get_parameter("bias").copy_(model.inward(low_pass(torch.zeros_like(low_pass.template)).flatten()))
    return joined
