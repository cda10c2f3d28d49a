"""Adam with its usual constants, on a cost that brings its own gradient."""

from collections.abc import Iterator

import torch
from torch import Tensor

from saga_engine.solvers.penalised import Cost

BETAS, EPSILON = (0.9, 0.999), 1e-8


def adam_steps(cost: Cost, start: Tensor, steps: int, learning_rate: float) -> Iterator[Tensor]:
    """Yield the point after each step. (`torch.optim` would cost a second to import.)"""
    point, mean, square = start, torch.zeros_like(start), torch.zeros_like(start)
    for step in range(1, steps + 1):
        gradient = cost(point)[1]
        mean.lerp_(gradient, 1 - BETAS[0])
        square.lerp_(gradient.square(), 1 - BETAS[1])
        spread = (square / (1 - BETAS[1] ** step)).sqrt_().add_(EPSILON)
        point = point.addcdiv(mean, spread, value=-learning_rate / (1 - BETAS[0] ** step))
        yield point
