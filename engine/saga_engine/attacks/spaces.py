"""The perturbations that an attack may choose from: linear maps from points (P, N) to shifts (3, n, P).

Given the rows of a quadratic cost, a space takes coordinates in which that cost is half the squared length.
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from saga_engine.arrays import Array
from saga_engine.geometry.cleaning import CleanMesh
from saga_engine.linalg.cholesky import SparseCholesky
from saga_engine.linalg.dense_map import DenseMap, linear
from saga_engine.linalg.sparse_map import SparseMap

# Past this many vertices one matrix serves all three axes: a ninth of the memory, for some more iterations.
MAX_COUPLED_VERTICES = 20_000


class Space(Protocol):
    size: int

    def expand(self, point: Tensor) -> Tensor:
        """The shift that a point stands for."""

    def pull(self, gradient: Tensor) -> Tensor:
        """The transpose of `expand`: a gradient by the shift becomes one by the point."""

    def locate(self, shift: Tensor) -> Tensor:
        """The point whose shift is closest to this one."""


class SpectralSpace:
    """Combinations of the columns of a `basis` (n, k), for each axis."""

    def __init__(self, basis: Tensor, cost_rows: Sequence[sp.csr_matrix] | None = None) -> None:
        self._basis, self.size = DenseMap(basis), 3 * basis.shape[1]
        self._lower = self._inverse = None
        if cost_rows is not None:
            self._lower = _damped_cholesky(_project(_hessian(cost_rows), self._basis))
            identity = torch.eye(self.size, device=basis.device)
            self._inverse = DenseMap(torch.linalg.solve_triangular(self._lower, identity, upper=False))
            self._gram = torch.linalg.cholesky(basis.T @ basis)

    def expand(self, point: Tensor) -> Tensor:
        coefficients = point if self._inverse is None else self._inverse.transposed(point)
        by_axis = coefficients.view(len(point), 3, -1).transpose(0, 1).flatten(0, 1)
        return linear(self._basis.matrix, by_axis).view(-1, 3, len(point)).transpose(0, 1).contiguous()

    def pull(self, gradient: Tensor) -> Tensor:
        pulled = self._correlate(gradient).flatten(1)
        return pulled if self._inverse is None else self._inverse(pulled)

    def locate(self, shift: Tensor) -> Tensor:
        assert self._lower is not None
        coefficients = torch.cholesky_solve(self._correlate(shift).flatten(0, 1).T, self._gram)
        return coefficients.T.reshape(-1, self.size) @ self._lower

    def _correlate(self, planes: Tensor) -> Tensor:
        """(3, n, P) -> (P, 3, k)."""
        return self._basis.transposed(planes.transpose(0, 1).flatten(1).T).view(3, planes.shape[2], -1).transpose(0, 1)


class VertexSpace:
    """Any shift of the surface's vertices but the `pinned` ones. Coincident vertices move as one."""

    def __init__(
        self,
        mesh: CleanMesh,
        anchor: Tensor,
        cost_rows: Sequence[sp.csr_matrix] | None = None,
        pinned: Array | None = None,
    ) -> None:
        free = mesh.used if pinned is None else np.setdiff1d(mesh.used, mesh.owner[pinned])
        choose = sp.identity(len(anchor), format="csr")[:, free]
        self._spread, self._choose = SparseMap(choose[mesh.owner]), SparseMap(choose.T)
        self._factor, self.size = None, 3 * len(free)
        if cost_rows is not None:
            if coupled := len(free) <= MAX_COUPLED_VERTICES:
                hessian = _hessian([rows @ sp.block_diag([choose] * 3, format="csr") for rows in cost_rows])
            else:
                hessian = _hessian([rows[:, free + axis * len(anchor)] for rows in cost_rows for axis in range(3)])
            # Far too small to matter, except that it holds up modes that cost nothing.
            hessian = hessian + sp.diags(1e-13 * hessian.diagonal())
            self._hessian, self._unknowns = SparseMap(hessian), hessian.shape[0]
            # A large mesh's factor would crowd everything else out of the cache.
            points = anchor.cpu().numpy()[free]
            self._factor = SparseCholesky(hessian, points, anchor.dtype, anchor.device, cached=coupled)
            self.size = self._factor.size * self.size // self._unknowns

    def expand(self, point: Tensor) -> Tensor:
        rows = point if self._factor is None else self._factor.solve_upper(point.reshape(-1, self._factor.size))
        return self._spread(rows.view(len(point), -1).T.contiguous().view(3, -1, len(point)))

    def pull(self, gradient: Tensor) -> Tensor:
        return self._whiten(self._spread.transposed(gradient))

    def locate(self, shift: Tensor) -> Tensor:
        # On a fine mesh, rounding puts a smooth error into the first answer that can outgrow the shift itself.
        point = self._locate_roughly(shift)
        return point + self._locate_roughly(shift - self.expand(point))

    def _locate_roughly(self, shift: Tensor) -> Tensor:
        # L' x = L^-1 (A x), and A x cancels too much for float32.
        free = self._choose(shift).double()
        return self._whiten(self._hessian(free.view(-1, self._unknowns, shift.shape[2])).to(shift.dtype))

    def _whiten(self, planes: Tensor) -> Tensor:
        rows = planes.flatten(0, 1).T.contiguous()
        return (
            rows
            if self._factor is None
            else self._factor.solve_lower(rows.view(-1, self._unknowns)).view(len(rows), -1)
        )


def _hessian(cost_rows: Sequence[sp.csr_matrix]) -> sp.csr_matrix:
    rows = sp.vstack(cost_rows, format="csr")
    return sp.csr_matrix(rows.T) @ rows


def _project(hessian: sp.csr_matrix, basis: DenseMap) -> Tensor:
    """The lower block triangle of the Hessian in the basis: (3k, 3k)."""
    count, width = basis.matrix.shape
    projected = basis.matrix.new_zeros(3, width, 3, width)
    for row in range(3):
        for column in range(row + 1):
            block = hessian[row * count : (row + 1) * count, column * count : (column + 1) * count]
            projected[row, :, column] = basis.transposed(SparseMap(block)(basis.matrix).T).T
    return projected.view(3 * width, 3 * width)


def _damped_cholesky(matrix: Tensor) -> Tensor:
    """The factor, after just enough has been added to the diagonal to outweigh float32's rounding."""
    damping = 1e-6 * matrix.diagonal().mean()
    for _ in range(6):
        matrix.diagonal().add_(damping)
        lower, failed = torch.linalg.cholesky_ex(matrix)
        if not failed:
            break
        damping *= 10
    return lower
