"""A cost plus a weighted fit, in coordinates where the cost's Hessian is near the identity."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from saga_engine.solvers.jacobian import Fit, Jacobian

Cost = Callable[[Tensor], tuple[Tensor, Tensor]]
"""Points (P, N) to values (P,) and gradients (P, N)."""

Preconditioner = Callable[[Tensor, Tensor], Tensor]
"""Applies an inverse Hessian to vectors (P, N), given how much softer (P,) than the identity the cost has proved."""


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

    def preconditioner(self, jacobian: Jacobian) -> Preconditioner:
        """The Gauss-Newton inverse Hessian."""
        return lambda vectors, scale: jacobian.damped_inverse(vectors, self.weight * scale).mul_(scale[:, None])
