"""The low-rank derivative of a residual, and the Gauss-Newton algebra on it."""

from dataclasses import dataclass, replace
from typing import ClassVar, Protocol, Self

import torch
from torch import Tensor

from saga_engine.linalg.dense_map import DenseMap

# Directions weaker than this, relative to the strongest, are rounding noise.
RANK_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Jacobian:
    """J = rows basis, (P, r, N), rotated so that J J' is the diagonal matrix `gains` (P, r), weakest first."""

    rows: Tensor
    basis: DenseMap | None
    gains: Tensor

    @classmethod
    def of(cls, rows: Tensor, basis: DenseMap | None = None, basis_gram: Tensor | None = None) -> Self:
        """From rows (P, r, N), or from rows (P, r, m) over a shared `basis` (m, N) with its float64 Gram matrix."""
        exact = rows.nan_to_num(0, 0, 0).double()
        gains, rotation = torch.linalg.eigh((exact if basis_gram is None else exact @ basis_gram) @ exact.mT)
        floor = (RANK_TOLERANCE * gains[:, -1:]).clamp_min(1e-100)
        # Rotating in float64 keeps the rounding of the strong rows out of the weak ones.
        return cls(((rotation * (gains > floor)[:, None]).mT @ exact).to(rows.dtype), basis, gains.maximum(floor))

    def take(self, indices: Tensor) -> Self:
        return replace(self, rows=self.rows[indices], gains=self.gains[indices])

    def apply(self, vectors: Tensor) -> Tensor:
        """J v: (P, N) -> (P, r), in float64."""
        vectors = vectors if self.basis is None else self.basis(vectors)
        return (vectors[:, None] @ self.rows.mT)[:, 0].double()

    def transposed(self, values: Tensor) -> Tensor:
        """J' c: (P, r) -> (P, N)."""
        vectors = (values[:, None].to(self.rows.dtype) @ self.rows)[:, 0]
        return vectors if self.basis is None else self.basis.transposed(vectors)

    def damped_inverse(self, vectors: Tensor, weight: Tensor) -> Tensor:
        """(I + weight J'J)^-1 v, by Woodbury's identity."""
        return vectors - self.transposed(self.apply(vectors) / (self.gains + 1 / weight[:, None]))

    def damped_square(self, vectors: Tensor, weight: Tensor) -> Tensor:
        """v' (I + weight J'J)^-1 v: (P,)."""
        within = (self.apply(vectors).square() / (self.gains + 1 / weight[:, None])).sum(1)
        return (torch.linalg.vecdot(vectors, vectors) - within).to(vectors.dtype)

    def residual(self, gradient: Tensor) -> Tensor:
        """The part of the residual that J can change, from the `gradient` J' r of half its square."""
        return self.apply(gradient) / self.gains

    def weight_for(self, residual: Tensor, wanted: Tensor) -> Tensor:
        """The weight at which (I + weight J J')^-1 shrinks the `residual` to the `wanted` squared length (..., P)."""
        weight = (1e-6 / self.gains[:, -1]).expand_as(wanted)
        # Newton's method on the inverse length, which is nearly linear in the weight, rises to the root from below.
        for _ in range(12):
            damping = 1 + weight[..., None] * self.gains
            squares = (residual / damping).square()
            total, slope = squares.sum(-1), (squares * self.gains / damping).sum(-1)
            weight = weight + (total / slope * ((total / wanted).sqrt() - 1)).nan_to_num(0).clamp_min(0)
        return weight.minimum(0.1 / RANK_TOLERANCE / self.gains[:, -1])


def metric_root(metric: Tensor) -> Tensor:
    """The Cholesky factor, in float32, of Gram matrices that may be singular."""
    metric.diagonal(dim1=-2, dim2=-1).mul_(1 + 1e-9).add_(1e-100)
    return torch.linalg.cholesky_ex(metric)[0].float()


class Fit(Protocol):
    """P residuals that a solver is to make small."""

    steps_per_jacobian: ClassVar[int]
    """How many solver steps it takes for a fresh Jacobian to be worth its cost."""

    def evaluate(self, point: Tensor) -> tuple[Tensor, Tensor]:
        """The squared residual (P,), and the gradient of half of it (P, N)."""

    def linearise(self, point: Tensor) -> Jacobian: ...

    def held_at(self, point: Tensor) -> Self:
        """The residuals less their values at `point`."""

    def take(self, indices: Tensor) -> Self:
        """The same for some of the P."""
