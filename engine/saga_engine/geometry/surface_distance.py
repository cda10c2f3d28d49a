"""How far two surfaces are apart once position and orientation are taken out."""

import numpy as np
import torch
from torch import Tensor

from saga_engine.geometry.nearest import nearest_points
from saga_engine.geometry.planes import cross, dot, length
from saga_engine.geometry.surface import Surface

SAMPLES = 256
MAX_FACES_PER_VERTEX = 8


def surface_distance(moved: Tensor, clean: Tensor, areas: Tensor, surface: Surface) -> Tensor:
    """Mean distance from `moved` to the surface of `clean`, both (P, n, 3), after rigid alignment: (P,).

    It is estimated at vertices drawn evenly by their `areas` (P, n), each against the faces at its nearest vertex.
    """
    weights = (areas / areas.sum(1, keepdim=True))[:, None]
    moved, clean = moved - weights @ moved, clean - weights @ clean
    quantiles = (torch.arange(SAMPLES, device=areas.device) + 0.5) / SAMPLES
    drawn = torch.searchsorted(weights[:, 0].cumsum(1), quantiles.to(areas).repeat(len(areas), 1))
    pairs = torch.arange(len(areas), device=areas.device)[:, None]
    points = moved[pairs, drawn] @ best_rotation((weights * moved.mT) @ clean)

    nearest = nearest_points(points, clean, areas > 0)
    around = surface.face_sum.matrix
    places = around.indptr[:-1, None] + np.arange(MAX_FACES_PER_VERTEX) % np.diff(around.indptr).clip(1)[:, None]
    faces = torch.as_tensor(around.indices[places.clip(max=around.nnz - 1)], device=areas.device)[nearest]
    corners = clean[pairs[..., None, None], torch.as_tensor(surface.faces, device=areas.device)[faces]]
    relative = (corners - points[:, :, None, None]).permute(3, 4, 0, 1, 2).contiguous()
    return _distance_from_origin(*relative).amin(2).mean(1)


def best_rotation(covariance: Tensor) -> Tensor:
    """The rotation R that best carries rows a onto rows b as a R, given the sum of a' b: (..., 3, 3)."""
    left, _, right = torch.linalg.svd(covariance.nan_to_num(0, 0, 0))
    left[..., 2] *= torch.linalg.det(left @ right)[..., None]
    return left @ right


def _distance_from_origin(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    """Of triangles whose corners are planes (3, ...)."""
    normal = cross(b - a, c - a)
    to_sides, inside = [], []
    for start, end in ((a, b), (b, c), (c, a)):
        side = end - start
        to_sides.append(length(start - side * (dot(start, side) / length(side).square()).clamp(-1, 0)))
        inside.append(dot(cross(start, end), normal) > 0)
    to_plane = dot(a, normal).abs() / length(normal)
    return torch.where(inside[0] & inside[1] & inside[2], to_plane, torch.stack(to_sides).amin(0))
