"""Springs that keep what the eye sees and no face holds: outlines, narrow gaps, and the places of loose parts."""

import numpy as np
import torch
from torch import Tensor

from saga_engine.arrays import Array
from saga_engine.attacks.terms import Springs
from saga_engine.geometry.cleaning import CleanMesh
from saga_engine.geometry.nearest import nearest_points
from saga_engine.geometry.planes import dot, length, to_planes
from saga_engine.geometry.surface import Surface, differences
from saga_engine.geometry.triangles import Triangles

# Relative to the squared change of curvature, summed by area.
OUTLINE_WEIGHT, GAP_WEIGHT, LINK_WEIGHT = 5.0, 40.0, 0.03
# A gap lies between sides that face opposite ways, and is at most this share of the root of the area wide.
GAP_WIDTH, GAP_COSINE = 0.03, -0.7
GAP_SAMPLES = 4096
LINKS_PER_PART = 16


class Ties:
    """Chosen on the `anchor` (n, 3), and as stiff in each source as they are short there."""

    def __init__(self, mesh: CleanMesh, anchor: Tensor) -> None:
        surface, used = mesh.surface, mesh.used
        sampled = used[np.linspace(0, len(used) - 1, min(len(used), GAP_SAMPLES)).round().astype(int)]
        gaps = _gaps(surface, anchor, sampled)
        kinds = [surface.edges[surface.edge_uses == 1], gaps, _links(mesh, anchor.cpu().numpy())]
        self._operator, self._counts = differences(np.concatenate(kinds), len(anchor)), [len(one) for one in kinds]
        self._gap_starts, self._used, self._sampled = gaps[:, 0], len(used), len(sampled)

    def springs(self, rest: Tensor, triangles: Triangles) -> list[Springs]:
        """For sources as planes (3, n, P) and their triangles."""
        if not sum(self._counts):
            return []
        outline, gaps, links = length(self._operator(rest)).split(self._counts)
        area = triangles.vertex_areas.sum(0)
        shares = (triangles.vertex_areas[self._gap_starts] * self._used / area + 1) / (2 * self._sampled)
        weights = [
            OUTLINE_WEIGHT / (outline * area.sqrt()),
            GAP_WEIGHT * shares / (gaps.square() + GAP_WIDTH**2 * area),
            LINK_WEIGHT / (links.square() + area / len(triangles.surface.faces)),
        ]
        return [Springs(torch.cat(weights), self._operator)]


def _gaps(surface: Surface, anchor: Tensor, sampled: Array) -> Array:
    """Pairs (k, 2) of `sampled` vertices across a slit or a thin wall, such as closed lips.

    Opening a slit bends the surface only at its ends, so the curvature alone would think it cheap.
    """
    planes = to_planes(anchor[None])
    triangles = Triangles.of(surface, planes)
    normals = surface.face_sum(triangles.normals * triangles.double_areas)[:, sampled, 0]
    normals, points = normals / length(normals), planes[:, sampled, 0]
    points = (points - points.mean(1, keepdim=True)) / (GAP_WIDTH * triangles.vertex_areas.sum().sqrt())
    # In these six coordinates, near means both close by and facing the other way.
    wanted, offered = (torch.cat([points, sign * normals]).T.contiguous()[None] for sign in (-1, 1))
    across = nearest_points(wanted, offered)[0]
    found = (length(points[:, across] - points) < 1) & (dot(normals[:, across], normals) < GAP_COSINE)
    return np.stack([sampled, sampled[across.cpu().numpy()]], axis=1)[found.cpu().numpy()]


def _links(mesh: CleanMesh, points: Array) -> Array:
    """Pairs of vertices (k, 2) that hold together what no face does: the gaps of flat faces, and separate parts."""
    flat = mesh.flat_faces
    links = [np.stack([flat, np.roll(flat, 1, axis=1)], axis=2).reshape(-1, 2)]
    used = mesh.used
    part = mesh.surface.components[used]
    in_largest = part == np.bincount(part).argmax()
    if not in_largest.all():
        from scipy.spatial import KDTree

        main, rest, part = used[in_largest], used[~in_largest], part[~in_largest]
        distance, nearest = KDTree(points[main]).query(points[rest])
        order = np.lexsort((distance, part))
        closest = order[np.arange(len(order)) - np.searchsorted(part[order], part[order]) < LINKS_PER_PART]
        links.append(np.stack([rest[closest], main[nearest[closest]]], axis=1))
    pairs = np.concatenate(links)
    return pairs[(pairs[:, 0] != pairs[:, 1]) & np.isin(pairs, used).all(1)]
