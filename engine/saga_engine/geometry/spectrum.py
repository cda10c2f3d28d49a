"""Eigenvectors of the Laplace-Beltrami operator: a mesh's frequencies."""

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
from saga_engine.linalg.sparse_map import SparseMap

MAX_BASIS_ENTRIES = 100_000_000
FILTER_DEGREE = 5
MAX_SWEEPS = 30
TOLERANCE = 1e-5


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


def _lowest_eigenvectors(operator: sp.csr_matrix, points: Array, count: int, device: torch.device) -> Tensor:
    """Subspace iteration with a Chebyshev filter of the shifted inverse. It is all matrix products."""
    size, width = len(points), int(1.3 * count) + 16
    if 3 * width > size:
        return torch.linalg.eigh(torch.as_tensor(operator.toarray(), device=device))[1][:, :count]
    shift = 2 * np.pi * count
    inverse = SparseCholesky(operator + shift * sp.identity(size), points, torch.float64, device)
    apply = SparseMap(operator)
    vectors = torch.as_tensor(np.random.default_rng(0).standard_normal((size, width)), device=device)
    cutoff = 4 * np.pi * width
    for _ in range(MAX_SWEEPS):
        # The polynomial stays within [-1, 1] for eigenvalues past the cutoff, and grows fast below it.
        gain = 2 * (cutoff + shift)
        previous, vectors = vectors, inverse.solve(vectors).mul_(gain).sub_(vectors)
        for _ in range(FILTER_DEGREE):
            previous, vectors = vectors, inverse.solve(vectors).mul_(2 * gain).sub_(vectors, alpha=2).sub_(previous)
        vectors = torch.linalg.qr(vectors)[0]
        values, rotation = torch.linalg.eigh(vectors.T @ apply(vectors))
        vectors, cutoff = vectors @ rotation, float(values[-1])
        last = slice(max(count - 8, 0), count)
        residual = inverse.solve(vectors[:, last]) * (values[last] + shift) - vectors[:, last]
        if residual.norm(dim=0).max() < TOLERANCE:
            break
    return vectors[:, :count]
