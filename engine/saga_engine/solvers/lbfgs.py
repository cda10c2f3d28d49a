"""Preconditioned L-BFGS on many problems at once, each with its own step and history."""

import copy
from collections import deque
from collections.abc import Callable
from typing import Self

import torch
from torch import Tensor

from saga_engine.solvers.jacobian import Jacobian
from saga_engine.solvers.penalised import Penalised

HISTORY = 6
SUFFICIENT_DECREASE = 1e-4


class Lbfgs:
    """Every step evaluates all problems once, with no host synchronisation. One that got worse stays where it was.

    `expected_gain` (P,) is what the last step was predicted to take off the value.
    """

    def __init__(self, point: Tensor) -> None:
        self.point = point
        self.value = self.expected_gain = point.new_full((len(point),), torch.inf)
        self._gradient = torch.zeros_like(point)
        self._length = self._scale = point.new_ones(len(point))
        self._jacobian: Jacobian | None = None
        self._steps = 0
        self._history: deque[tuple[Tensor, Tensor, Tensor]] = deque(maxlen=HISTORY)

    def run(self, objective: Penalised, steps: int, after_step: Callable[[Tensor], None]) -> None:
        """Take `steps` steps. The objective may differ a little from the last run's; the history is kept."""
        self.value, self._gradient = objective(self.point)
        for _ in range(steps):
            if self._jacobian is None or self._steps % objective.fit.steps_per_jacobian == 0:
                self._jacobian = objective.fit.linearise(self.point)
            self._steps += 1
            self._step(objective, self._jacobian)
            after_step(self.point)

    def take(self, indices: Tensor) -> Self:
        """The state of some of the problems."""
        part = copy.copy(self)
        for name in ("point", "value", "expected_gain", "_gradient", "_length", "_scale"):
            setattr(part, name, getattr(self, name)[indices])
        part._jacobian = self._jacobian and self._jacobian.take(indices)
        part._history = deque(((s[indices], y[indices], r[indices]) for s, y, r in self._history), maxlen=HISTORY)
        return part

    def _step(self, objective: Penalised, jacobian: Jacobian) -> None:
        # The preconditioner is Gauss-Newton's, for a cost that has proved `_scale` times softer than the identity.
        weight = objective.weight * self._scale
        direction = self._newton_step(jacobian, weight)
        descent = _dot(direction, self._gradient)
        move = direction.mul_(-self._length[:, None])
        value, gradient = objective(self.point + move)
        change = gradient - self._gradient
        curvature = _dot(move, change)
        sound = value.isfinite() & curvature.isfinite()
        better = sound & (value <= self.value - SUFFICIENT_DECREASE * self._length * descent.clamp_min(0))

        # A refused step still measures the curvature along it. A useless one is stored as zeros, which do nothing.
        usable = sound & (curvature > 0) & (1 / curvature).isfinite()
        move, change = move.nan_to_num_(0, 0, 0), change.nan_to_num_(0, 0, 0)
        self._history.append((move, change, torch.where(usable, 1 / curvature, 0)))
        softness = curvature / (self._scale * jacobian.damped_square(change, weight))
        self._scale = torch.where(usable & (softness > 0), self._scale * softness.clamp(0.1, 10), self._scale)

        taken = better[:, None].to(move.dtype)
        self.point, self._gradient = self.point.addcmul(move, taken), self._gradient.addcmul(change, taken)
        self.value, self.expected_gain = torch.where(better, value, self.value), descent / 2
        self._length = torch.where(better, (4 * self._length).clamp_max(1), self._length / 3)

    def _newton_step(self, jacobian: Jacobian, weight: Tensor) -> Tensor:
        vector, shares = self._gradient.clone(), []
        for move, change, inverse_curvature in reversed(self._history):
            shares.append(inverse_curvature * _dot(move, vector))
            vector.addcmul_(change, shares[-1][:, None], value=-1)
        vector = jacobian.damped_inverse(vector, weight).mul_(self._scale[:, None])
        for move, change, inverse_curvature in self._history:
            vector.addcmul_(move, (shares.pop() - inverse_curvature * _dot(change, vector))[:, None])
        return vector


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return torch.linalg.vecdot(a, b)
