"""The paper's shared basis: a learned mixture of several shapes' eigenbases."""

import torch
from torch import Tensor

from saga_engine.geometry.cleaning import CleanMesh
from saga_engine.geometry.laplacian import cotangent_laplacian
from saga_engine.geometry.spectrum import coefficients, eigenbasis

STEPS = 50
LEARNING_RATE = 1e-5


def mixed_basis(shapes: Tensor, mesh: CleanMesh, count: int) -> Tensor:
    """Mix the eigenbases of `shapes` (P, n, 3) so that the mixture represents those shapes best: (n, count)."""
    first = eigenbasis(shapes[0], mesh, count)
    mass = torch.from_numpy(cotangent_laplacian(shapes[0], mesh.surface)[1]).to(first)
    bases = torch.stack([first, *(_aligned(eigenbasis(shape, mesh, count), first, mass) for shape in shapes[1:])])
    weights = first.new_zeros(len(shapes))
    weights[0] = 1
    optimizer = torch.optim.Adam([weights.requires_grad_()], LEARNING_RATE)
    side_by_side = shapes.transpose(0, 1).flatten(1)
    with torch.enable_grad():
        for _ in range(STEPS):
            basis = torch.tensordot(weights, bases, 1)
            # At the least-squares solution the error does not change with the coefficients to first order.
            error = side_by_side - basis @ coefficients(basis.detach(), side_by_side)
            optimizer.zero_grad()
            (3 * error.square().mean()).backward()
            optimizer.step()
    return torch.tensordot(weights.detach(), bases, 1)


def _aligned(basis: Tensor, reference: Tensor, mass: Tensor) -> Tensor:
    """Reorder and flip eigenvectors to match the reference's; without that a mixture means nothing."""
    from scipy.optimize import linear_sum_assignment

    overlap = reference.T @ (mass[:, None] * basis)
    rows, columns = linear_sum_assignment(overlap.abs().cpu().numpy(), maximize=True)
    return basis[:, columns] * overlap[rows, columns].sign()
