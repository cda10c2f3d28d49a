"""Eigenvectors of the Laplace-Beltrami operator: a mesh's frequencies."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from saga_engine.arrays import Array
from saga_engine.cache import cached_arrays
from saga_engine.errors import InputError
from saga_engine.geometry.cleaning import CleanMesh
from saga_engine.geometry.laplacian import cotangent_laplacian
from saga_engine.linalg.cholesky import SparseCholesky
from saga_engine.linalg.dense_map import linear

MAX_BASIS_ENTRIES = 100_000_000
FILTER_DEGREE = 6
ROWS_AT_ONCE = 96
MAX_SWEEPS = 30
TOLERANCE = 3e-5


def eigenbasis(vertices: Tensor, mesh: CleanMesh, count: int) -> Tensor:
    """The lowest `count` mass-orthonormal eigenvectors of one shape, (n, count), cached by content.

    A mesh with fewer vertices gives as many as it has. Vertices without a face get zero rows.
    """
    count = min(count, len(mesh.used))
    if count * len(vertices) > MAX_BASIS_ENTRIES:
        raise InputError(
            f"{count:,} frequencies of {len(vertices):,} vertices are past the limit of {MAX_BASIS_ENTRIES:,} basis "
            "entries; use fewer frequencies, or the stealth preset, which needs no basis"
        )

    def compute() -> dict[str, Array]:
        stiffness, mass = cotangent_laplacian(vertices, mesh.surface)
        used = mesh.used
        # In units of the total area the eigenvalues are near 4 pi k, whatever the mesh's size.
        scaling = sp.diags((mass[used] / mass.sum()) ** -0.5)
        operator = sp.csr_matrix(scaling @ stiffness[used][:, used] @ scaling)
        vectors = _lowest_eigenvectors(operator, vertices.cpu().numpy()[used], count, vertices.device)
        vectors *= vectors.gather(0, vectors.abs().argmax(0, keepdim=True)).sign()
        basis = np.zeros((len(vertices), count), np.float32)
        basis[used] = vectors.cpu().numpy() / np.sqrt(mass[used, None])
        return {"basis": basis[mesh.owner]}

    stored = cached_arrays("eigenbasis", (vertices.cpu().numpy(), mesh.surface.faces, mesh.owner, count), compute)
    return torch.as_tensor(stored["basis"], dtype=vertices.dtype, device=vertices.device)


def coefficients(basis: Tensor, shapes: Tensor) -> Tensor:
    """The least-squares spectral coefficients of shapes in any basis: (P, n, 3) -> (P, k, 3)."""
    exact = basis.double()
    return torch.linalg.solve(exact.T @ exact, exact.T @ shapes.double()).to(shapes.dtype)


@torch.no_grad()
def _lowest_eigenvectors(operator: sp.csr_matrix, points: Array, count: int, device: torch.device) -> Tensor:
    """Subspace iteration with a Chebyshev filter of the shifted inverse. It is all matrix products."""
    size, width = len(points), int(1.3 * count) + 16
    if 3 * width > size:
        return torch.linalg.eigh(torch.as_tensor(operator.toarray(), device=device))[1][:, :count]
    shift = 2 * np.pi * count
    # Scaled so that its eigenvalues fall from 1, which suits float32.
    inverse = SparseCholesky(operator / shift + sp.identity(size), points, torch.float32, device)

    def solve(rows: Tensor) -> Tensor:
        return inverse.solve_upper(inverse.solve_lower(rows))

    rows = torch.as_tensor(np.random.default_rng(0).standard_normal((width, size), np.float32), device=device)
    cutoff, last = 1 / (1 + 4 * np.pi * width / shift), slice(max(count - 8, 0), count)
    for sweep in range(MAX_SWEEPS):
        # Random rows get a gentler filter, or the lowest vectors would drown the rest in them.
        degree = FILTER_DEGREE if sweep else FILTER_DEGREE // 2
        rows = torch.cat([_filtered(solve, part, cutoff, degree) for part in rows.split(ROWS_AT_ONCE)])
        rows = _orthonormal(rows)
        values, rotation = torch.linalg.eigh(
            -linear(rows, torch.cat(list(map(solve, rows.split(ROWS_AT_ONCE))))).double()
        )
        rows, cutoff = linear(rotation.T.float(), rows.T), -float(values[-1])
        if (solve(rows[last]) / values[last, None] + rows[last]).norm(dim=1).max() < TOLERANCE:
            break
    return rows[:count].T


def _filtered(solve: Callable[[Tensor], Tensor], rows: Tensor, cutoff: float, degree: int) -> Tensor:
    """A Chebyshev polynomial of the inverse. It stays within [-1, 1] up to the cutoff, and grows fast above it."""
    previous, rows = rows, solve(rows).mul_(2 / cutoff).sub_(rows)
    for _ in range(degree - 1):
        previous, rows = rows, solve(rows).mul_(4 / cutoff).sub_(rows, alpha=2).sub_(previous)
    return rows


def _orthonormal(rows: Tensor) -> Tensor:
    """By the Cholesky factor of the Gram matrix, twice: the second pass removes the rounding of the first."""
    for damping in (1e-5, 0):
        rows = torch.nn.functional.normalize(rows)
        identity = torch.eye(len(rows), dtype=torch.float64, device=rows.device)
        lower = torch.linalg.cholesky(linear(rows, rows) + damping * identity)
        rows = linear(torch.linalg.solve_triangular(lower, identity, upper=False).float(), rows.T)
    return rows
