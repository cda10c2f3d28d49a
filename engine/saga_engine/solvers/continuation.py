"""The shortest point that fits, found by walking back from a long one that fits already.

A network is far from linear between a source and its target, and may saturate on the way. Starting at the target
and letting go of it by degrees keeps the residual small throughout, which is where Gauss-Newton is exact.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from saga_engine.solvers.jacobian import Fit, Jacobian

SETTLED = 0.1

WeightRule = Callable[[Tensor, Jacobian, Tensor, Tensor], Tensor]
"""Weights (P,) from the problems' indices, Jacobian, unchangeable squared residual, and residual at the origin."""


@dataclass(frozen=True)
class Walk:
    point: Tensor
    weight: Tensor
    steps: Tensor


def walk_back(fit: Fit, start: Tensor, rule: WeightRule, surprise: Tensor, max_steps: int) -> Walk:
    """Minimise |point|^2 + weight * squared residual, from `start`.

    A step is refused, and the next made shorter, if the residual exceeds its forecast by more than `surprise` (P,).
    """
    walk = Walk(start.clone(), start.new_ones(len(start), dtype=torch.float64), start.new_zeros(len(start)))
    active, point, stride = torch.arange(len(start), device=start.device), start, start.new_ones(len(start))
    error, gradient = fit.evaluate(point)
    for _ in range(max_steps):
        jacobian = fit.linearise(point)
        residual = jacobian.residual(gradient)
        fixed, at_origin = (error - residual.square().sum(1)).clamp_min(0), residual - jacobian.apply(point)
        weight = rule(active, jacobian, fixed, at_origin)
        remains = at_origin / (1 + weight[:, None] * jacobian.gains)
        move = -jacobian.transposed(weight[:, None] * remains).add_(point).mul_(stride[:, None])
        forecast = (fixed + residual.lerp(remains, stride[:, None].double()).square().sum(1)).sqrt()
        moved_error, moved_gradient = fit.evaluate(point + move)
        excess = (moved_error.sqrt() - forecast) / surprise[active]
        taken = (excess < 1) | (moved_error < error)
        point = torch.where(taken[:, None], point + move, point)
        error, gradient = torch.where(taken, moved_error, error), torch.where(taken[:, None], moved_gradient, gradient)
        walk.point[active], walk.weight[active] = point, weight
        walk.steps[active] += 1

        settled = taken & (move.norm(dim=1) <= SETTLED * stride * point.norm(dim=1)) & (excess < 0.1)
        # The forecast's error grows with the square of the stride.
        stride = (stride * (0.5 / excess.nan_to_num(25).clamp(0.05, 25)).sqrt().float()).clamp_max(1)
        going = (~settled).nonzero()[:, 0]
        if not len(going):
            break
        fit = fit.take(going)
        active, point, stride, error, gradient = (part[going] for part in (active, point, stride, error, gradient))
    return walk
