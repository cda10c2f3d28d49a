"""Loss terms on the shift of the vertices. Each is half a weighted sum of squares, at least near zero."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from saga_engine.arrays import Array
from saga_engine.geometry.planes import dot, length
from saga_engine.geometry.surface import Surface
from saga_engine.geometry.triangles import Triangles
from saga_engine.linalg.sparse_map import SparseMap


class Term(Protocol):
    def __call__(self, shift: Tensor) -> tuple[Tensor, Tensor]:
        """Planes (3, n, P) to the value (P,) and its gradient (3, n, P)."""


class SmoothTerm(Term, Protocol):
    def rows(self) -> list[sp.csr_matrix]:
        """For P = 1, matrices R (rows, 3n) whose R'R add up to the term's Hessian at zero shift."""


def total(terms: Sequence[Term], shift: Tensor) -> tuple[Tensor, Tensor]:
    if not terms:
        return shift.new_zeros(shift.shape[2]), torch.zeros_like(shift)
    value, gradient = terms[0](shift)
    for term in terms[1:]:
        more_value, more_gradient = term(shift)
        value, gradient = value + more_value, gradient.add_(more_gradient)
    return value, gradient


@dataclass(frozen=True)
class Springs:
    """The shift itself, or a linear `operator` of it, with `weights` (rows, P) or (rows, 1)."""

    weights: Tensor
    operator: SparseMap | None = None

    def __call__(self, shift: Tensor) -> tuple[Tensor, Tensor]:
        stretch = shift if self.operator is None else self.operator(shift)
        force = stretch * self.weights
        gradient = force if self.operator is None else self.operator.transposed(force)
        return dot(force, stretch).sum(0) / 2, gradient

    def rows(self) -> list[sp.csr_matrix]:
        rows = sp.diags(_numpy(self.weights.sqrt()), format="csr")
        return [sp.block_diag([rows if self.operator is None else rows @ self.operator.matrix] * 3, format="csr")]


class EdgeChange:
    """The change of each edge's length."""

    def __init__(self, surface: Surface, rest: Tensor) -> None:
        self._operator = surface.edge_vectors
        self._vectors = self._operator(rest)
        self.lengths = length(self._vectors)
        self.weights = self.lengths.new_ones(len(self.lengths), 1)

    def __call__(self, shift: Tensor) -> tuple[Tensor, Tensor]:
        vectors = self._operator(shift).add_(self._vectors)
        lengths = length(vectors)
        change = lengths - self.lengths
        force = change * self.weights
        value = change.mul_(force).sum(0) / 2
        return value, self._operator.transposed(vectors.mul_(force.div_(lengths)))

    def rows(self) -> list[sp.csr_matrix]:
        directions = self._vectors * (self.weights.sqrt() / self.lengths)
        return [sp.hstack([sp.diags(_numpy(axis)) @ self._operator.matrix for axis in directions], format="csr")]


@dataclass(frozen=True)
class Bending:
    """The change of the face normals and, given a `knee` (P,), of the mean curvature.

    The curvature's change counts squared below the knee and absolutely above it, as the paper's distortion does.
    """

    rest: Triangles
    normal_weights: Tensor
    knee: Tensor | None = None

    def __call__(self, shift: Tensor) -> tuple[Tensor, Tensor]:
        moved, surface = self.rest.shifted(shift), self.rest.surface
        turn = moved.normals - self.rest.normals
        value = (dot(turn, turn) * self.normal_weights).sum(0) / 2
        by_curvature = None
        if self.knee is not None:
            change = moved.mean_curvature - self.rest.mean_curvature
            smoothed, weights = (change.square() + self.knee.square()).sqrt_(), self.rest.vertex_areas * self.knee
            value += (weights * (smoothed - self.knee)).sum(0)
            by_gradient, by_area = moved.curvature_adjoints(weights.mul_(change).div_(smoothed))
            by_curvature = surface.sides(by_gradient), surface.face_sum.transposed(by_area)
        return value, surface.sides.transposed(moved.pull_back(turn.mul_(self.normal_weights), by_curvature))

    def rows(self) -> list[sp.csr_matrix]:
        rest, surface = self.rest, self.rest.surface
        # The derivative takes a batch, so three columns give the three components, or the three corners, at once.
        unit = torch.eye(3, dtype=rest.sides.dtype, device=rest.sides.device)
        rows = self._face_rows(rest.pull_back(unit[:, None] * self.normal_weights.sqrt().expand_as(rest.double_areas)))
        if self.knee is not None:
            by_gradient, by_area = rest.curvature_adjoints(rest.vertex_areas.sqrt())
            at_corners = by_gradient[:, surface.faces, 0]
            along_sides = torch.cat([at_corners * (unit[1] - unit[0]), at_corners * (unit[2] - unit[0])], dim=1)
            by_corner = rest.pull_back(torch.zeros_like(at_corners), (along_sides, by_area[surface.faces, 0]))
            corners = sp.identity(surface.vertex_count, format="csr")[surface.faces.T.ravel()]
            rows.append(sp.csr_matrix(corners.T @ sp.vstack(self._face_rows(by_corner))))
        return rows

    def _face_rows(self, by_sides: Tensor) -> list[sp.csr_matrix]:
        """Each column of a gradient by the sides (3, 2m, k) as a matrix with a row per face."""
        surface = self.rest.surface
        first, second = by_sides.permute(2, 1, 0).cpu().double().chunk(2, dim=1)
        entries = torch.stack([-first - second, first, second], dim=2).flatten(1).numpy()
        columns = (surface.faces[..., None] + surface.vertex_count * np.arange(3)).ravel()
        shape = (len(surface.faces), 3 * surface.vertex_count)
        return [sp.csr_matrix((row, columns.copy(), 9 * np.arange(shape[0] + 1)), shape=shape) for row in entries]


@dataclass(frozen=True)
class Leash:
    """How far each vertex strays past a `radius`."""

    weights: Tensor
    radius: float

    def __call__(self, shift: Tensor) -> tuple[Tensor, Tensor]:
        distance = length(shift)
        excess = (distance - self.radius).clamp_min_(0)
        force = excess * self.weights
        return (force * excess).sum(0) / 2, shift * (force / distance)


def _numpy(column: Tensor) -> Array:
    return column.cpu().double().numpy().ravel()
