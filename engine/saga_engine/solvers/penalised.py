"""A cost plus a weighted fit, in coordinates where the cost's Hessian is near the identity."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from saga_engine.solvers.jacobian import Fit

Cost = Callable[[Tensor], tuple[Tensor, Tensor]]
"""Points (P, N) to values (P,) and gradients (P, N)."""


@dataclass(frozen=True)
class Penalised:
    """cost + weight / 2 * squared residual, with a `weight` (P,) in float64."""

    cost: Cost
    fit: Fit
    weight: Tensor

    def __call__(self, point: Tensor) -> tuple[Tensor, Tensor]:
        value, gradient = self.cost(point)
        error, error_gradient = self.fit.evaluate(point)
        return value + self.weight / 2 * error, gradient.addcmul_(error_gradient, self.weight[:, None].to(point.dtype))
