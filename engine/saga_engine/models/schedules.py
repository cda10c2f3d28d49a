"""How each architecture is trained: quickly, or as published."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from saga_engine.arrays import Array
from saga_engine.models import coma, mlp

PRINCIPAL_AXES = 64
WARM_UP = 0.1

State = dict[str, Tensor]


@dataclass(frozen=True)
class Schedule:
    """`loss` takes indices of training shapes, `rate` the fraction done. `state` gives what a victim file stores."""

    network: nn.Module
    optimizer: torch.optim.Optimizer
    loss: Callable[[Tensor], Tensor]
    rate: Callable[[float], float]
    batch_size: int
    steps: int
    state: Callable[[], State]


def fast_mlp(shapes: Tensor, generator: torch.Generator) -> Schedule:
    """Learn in the data's leading principal coordinates, which the victim then keeps as its outer layers."""
    mean = shapes.mean(0)
    axes = _principal_axes(shapes.flatten(1), mean.flatten(), generator)
    coordinates = torch.cat([(part - mean).flatten(1) @ axes.T for part in shapes.split(256)])
    # Small inputs keep the tanh units away from saturation.
    scale = 2.5 * coordinates[:, 0].std(correction=0)
    coordinates /= scale
    network, weights = _trainable_mlp(len(axes), generator, shapes.device)

    def loss(batch: Tensor) -> Tensor:
        return (network(coordinates[batch]) - coordinates[batch]).square().sum(1).mean()

    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    outer = {"axes": axes, "mean": mean, "scale": scale}
    return Schedule(network, optimizer, loss, _warm_cosine(2.5e-3), 64, 12_000, lambda: weights() | outer)


def paper_mlp(shapes: Tensor, generator: torch.Generator) -> Schedule:
    network, weights = _trainable_mlp(shapes[0].numel(), generator, shapes.device)
    penalised = [layer.weight for layer in network.modules() if isinstance(layer, nn.Linear)][:-1]

    def loss(batch: Tensor) -> Tensor:
        error = (network(shapes[batch]) - shapes[batch]).square().sum() / 3
        return error + 0.01 * torch.stack([weight.norm() for weight in penalised]).sum()

    optimizer = torch.optim.Adam(network.parameters(), eps=1e-7, fused=True)
    return Schedule(network, optimizer, loss, lambda _: 1e-4, 16, 2000 * math.ceil(len(shapes) / 16), weights)


def coma_schedule(shapes: Tensor, template: Array, faces: Array, generator: torch.Generator, fast: bool) -> Schedule:
    start = coma.initial_state(shapes, template, faces, generator)
    network = coma.ComaAutoencoder(start).to(shapes.device).requires_grad_()

    def loss(batch: Tensor) -> Tensor:
        return ((network(shapes[batch]) - shapes[batch]) / network.spread).abs().mean()

    def state() -> State:
        return start | network.state_dict()

    if fast:
        adam = torch.optim.AdamW(network.parameters(), fused=True)
        return Schedule(network, adam, loss, _warm_cosine(4e-3), 8, 6000, state)
    sgd = torch.optim.SGD(network.parameters(), momentum=0.9, weight_decay=5e-4)
    return Schedule(
        network, sgd, loss, lambda done: 0.008 * 0.99 ** int(300 * done), 16, 300 * math.ceil(len(shapes) / 16), state
    )


def _trainable_mlp(
    width: int, generator: torch.Generator, device: torch.device
) -> tuple[nn.Module, Callable[[], State]]:
    """The network, and a function that gives its weights under the authors' names."""
    start = mlp.initial_state(width, generator)
    network = mlp.MlpAutoencoder(start).to(device).requires_grad_()
    return network, lambda: dict(zip(start, (weight.detach() for weight in network.parameters()), strict=True))


def _warm_cosine(peak: float) -> Callable[[float], float]:
    return lambda done: peak * min(0.02 + done / WARM_UP, 1) * (1 + math.cos(math.pi * done)) / 2


def _principal_axes(rows: Tensor, mean: Tensor, generator: torch.Generator) -> Tensor:
    """By randomised subspace iteration, without a centred copy of the data: (axes, 3n)."""
    width = min(PRINCIPAL_AXES + 16, *rows.shape)
    axes = torch.randn(rows.shape[1], width, generator=generator, device="cpu").to(rows)
    for _ in range(3):
        centred = (part - mean for part in rows.split(256))
        axes = torch.linalg.qr(sum((part.T @ (part @ axes) for part in centred), torch.zeros_like(axes)))[0]
    scores = torch.cat([(part - mean) @ axes for part in rows.split(256)])
    _, strengths, rotation = torch.linalg.svd(scores, full_matrices=False)
    return (rotation[strengths > 1e-3 * strengths[0]][:PRINCIPAL_AXES] @ axes.T).contiguous()
