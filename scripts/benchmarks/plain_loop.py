"""The baseline: SAGA as anyone would first write it, with autograd and Adam, one pair at a time.

It shares no code with the engine, so the tests also use it as the naive twin of the loss and of the schedule.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

Loss = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Published:
    frequencies: int
    multiplicative: bool
    steps: int
    rate: float
    weights: dict[str, float]


PUBLISHED = {
    "paper-faces": Published(500, False, 500, 1e-4, {"laplacian": 100, "edge": 2, "area": 500}),
    "paper-animals": Published(2000, True, 3000, 1e-2, {"laplacian": 50, "edge": 5, "normal": 0.5}),
}


def plain_terms(source: Tensor, faces: Tensor) -> dict[str, Loss]:
    """The four regularisers as functions of the adversarial vertices."""
    starts, ends = faces.flatten(), faces[:, [1, 2, 0]].flatten()
    links = np.unique(np.c_[np.r_[starts, ends], np.r_[ends, starts]], axis=0)
    here, there = torch.from_numpy(links.T.copy())
    neighbours = here.bincount(minlength=len(source))[:, None]

    def sides(vertices: Tensor) -> Tensor:
        return vertices.index_select(0, ends) - vertices.index_select(0, starts)

    def area_vectors(vertices: Tensor) -> Tensor:
        return torch.linalg.cross(*sides(vertices).view(-1, 3, 3).unbind(1)[:2])

    def laplacian(vertices: Tensor) -> Tensor:
        shift = vertices - source
        around = torch.zeros_like(shift).index_add(0, here, shift.index_select(0, there))
        return (shift - around / neighbours).square().mean()

    unit = torch.nn.functional.normalize
    lengths, normals = sides(source).norm(dim=1), unit(area_vectors(source), eps=0)
    density = 1 / starts.bincount(area_vectors(source).norm(dim=1).repeat_interleave(3), len(source))[:, None]
    density = (density - density.min()) / (density.max() - density.min())
    return {
        "laplacian": laplacian,
        "edge": lambda vertices: (sides(vertices).norm(dim=1) - lengths).square().mean() / 2,
        "area": lambda vertices: (density * (vertices - source)).square().mean(),
        "normal": lambda vertices: (unit(area_vectors(vertices), eps=0) - normals).square().mean(),
    }


def plain_loss(published: Published, model: Loss, source: Tensor, target: Tensor, faces: Tensor) -> Loss:
    terms = plain_terms(source, faces)

    def loss(vertices: Tensor) -> Tensor:
        total = (model(vertices[None])[0] - target).square().mean()
        for name, weight in published.weights.items():
            total = total + weight * terms[name](vertices)
        return total

    return loss


@torch.enable_grad()
def plain_attack(published: Published, loss: Loss, source: Tensor, basis: Tensor) -> Tensor:
    gain = torch.linalg.lstsq(basis.double(), source.double())[0].float() if published.multiplicative else 1.0
    change = source.new_zeros(basis.shape[1], 3, requires_grad=True)
    adam = torch.optim.Adam([change], published.rate)
    for _ in range(published.steps):
        adam.zero_grad()
        loss(source + basis @ (gain * change)).backward()
        adam.step()
    return source + basis @ (gain * change.detach())
