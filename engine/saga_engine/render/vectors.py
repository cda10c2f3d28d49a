"""Vectors laid out as planes, (3, ...), which is several times faster than (..., 3)."""

import torch
from torch import Tensor

from saga_engine.render.raster import take


def dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(0)


def unit(vectors: Tensor) -> Tensor:
    return vectors * (dot(vectors, vectors) + 1e-24).rsqrt()


def face_vectors(points: Tensor, corners: Tensor) -> Tensor:
    """Normals as long as twice the area, (3, m), of the triangles `corners` (3, m) over `points` (3, n)."""
    first, second, third = (take(points, corner) for corner in corners)
    (ax, ay, az), (bx, by, bz) = second - first, third - first
    return torch.stack([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx])


def summed(values: Tensor, groups: Tensor, count: int) -> Tensor:
    """Add each face's values (c, m) to the `groups` (3, m) of its corners: (c, count)."""
    total = values.new_zeros(len(values), count)
    for group in groups:
        total = total.scatter_add(1, group.expand_as(values), values)
    return total


def interpolate(values: Tensor, index: Tensor, weights: Tensor) -> Tensor:
    """Blend the columns `index` (3, N) of `values` (c, n) by `weights` (3, N): (c, N)."""
    blend = take(values, index[0]) * weights[0]
    return blend.addcmul(take(values, index[1]), weights[1]).addcmul(take(values, index[2]), weights[2])
