"""Vector algebra on planes: tensors whose first axis is x, y, z and whose last axis is the batch."""

import torch
from torch import Tensor


def to_planes(vertices: Tensor) -> Tensor:
    """(..., n, 3) -> (3, n, P)."""
    count = vertices.shape[-2]
    # Two plain transposes are several times faster than one three-way permutation.
    return vertices.reshape(-1, 3 * count).T.contiguous().view(count, 3, -1).transpose(0, 1).contiguous()


def from_planes(planes: Tensor) -> Tensor:
    """(3, n, P) -> (P, n, 3)."""
    return planes.transpose(0, 1).flatten(0, 1).T.contiguous().view(planes.shape[2], -1, 3)


def dot(a: Tensor, b: Tensor) -> Tensor:
    return (a[0] * b[0]).addcmul_(a[1], b[1]).addcmul_(a[2], b[2])


def length(a: Tensor) -> Tensor:
    """Never quite zero, so that dividing a zero vector by its length gives zero."""
    return dot(a, a).clamp_min_(torch.finfo(a.dtype).tiny).sqrt_()


def cross(a: Tensor, b: Tensor) -> Tensor:
    return add_cross(a.new_zeros(torch.broadcast_tensors(a, b)[0].shape), a, b)


def add_cross(total: Tensor, a: Tensor, b: Tensor, factor: float = 1.0) -> Tensor:
    """Add `factor` times a x b to `total`, in place."""
    for i, j, k in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        total[i].addcmul_(a[j], b[k], value=factor).addcmul_(a[k], b[j], value=-factor)
    return total
