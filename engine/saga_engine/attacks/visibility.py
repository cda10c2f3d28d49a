"""How visible a change is, in terms without units."""

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from saga_engine.arrays import Array
from saga_engine.attacks.terms import Bending, EdgeChange, SmoothTerm, Springs
from saga_engine.geometry.cleaning import CleanMesh
from saga_engine.geometry.laplacian import cotangent_laplacian
from saga_engine.geometry.planes import dot, to_planes
from saga_engine.geometry.surface import differences
from saga_engine.geometry.triangles import Triangles
from saga_engine.linalg.sparse_map import SparseMap

# Relative to the squared change of curvature, summed by area.
NORMAL_WEIGHT = 50.0
STRAIN_WEIGHT = 10.0
SHIFT_WEIGHT = 10.0
PROTECTION_WEIGHT = 3e4
LINK_WEIGHT = 0.03
LINKS_PER_PART = 16
# Only the solver's coordinates have this term. It keeps steps smooth where the model of the cost is wrong.
SMOOTHING = 0.2


class Visibility:
    """Changes of curvature, normals and edge lengths, and the shift, on meshes like the `anchor` (n, 3).

    `mask` (n,) makes the shift dearer from 0 up to 1, where a vertex is pinned.
    """

    def __init__(self, mesh: CleanMesh, anchor: Tensor, mask: Array | None) -> None:
        self._surface, self._anchor = mesh.surface, anchor
        self._links = differences(_links(mesh, anchor.cpu().numpy()), len(anchor))
        weights = np.full(len(anchor), SHIFT_WEIGHT)
        if mask is not None:
            np.maximum.at(weights, mesh.owner, PROTECTION_WEIGHT * (mask / (1 - mask).clip(0.01)) ** 2)
        self._shift_weights = torch.from_numpy(weights[:, None]).to(anchor)

    def terms(self, sources: Tensor, knee: Tensor, face_weights: Tensor | float = 1.0) -> list[SmoothTerm]:
        """For sources (P, n, 3). The `knee` (P,) is a change of curvature times the root of the area."""
        surface, rest = self._surface, to_planes(sources)
        triangles = Triangles.of(surface, rest)
        area = triangles.vertex_areas.sum(0)
        # Half by area and half by count: a modeller spends small faces where the eye looks.
        shares = (triangles.double_areas / (2 * area) + 1 / len(surface.faces)) / 2
        edges = EdgeChange(surface, rest)
        ends = triangles.vertex_areas[surface.edges[:, 0]] + triangles.vertex_areas[surface.edges[:, 1]]
        edges.weights = STRAIN_WEIGHT * (ends / ends.sum(0) + 1 / len(ends)) / 2 / edges.lengths.square()
        terms: list[SmoothTerm] = [
            Bending(triangles, NORMAL_WEIGHT * shares * face_weights, knee.to(area) / area.sqrt()),
            edges,
            Springs(self._shift_weights * triangles.vertex_areas / area.square()),
        ]
        if self._links.matrix.shape[0]:
            spans = self._links(rest)
            terms.append(Springs(LINK_WEIGHT / (dot(spans, spans) + area / len(surface.faces)), self._links))
        return terms

    def rows(self) -> list[sp.csr_matrix]:
        """The quadratic model of the cost on the anchor."""
        exact = self._anchor.double()
        stiffness, mass = cotangent_laplacian(exact, self._surface)
        weights = torch.from_numpy(np.divide(SMOOTHING, mass, out=np.zeros_like(mass), where=mass > 0))[:, None]
        terms = [*self.terms(exact[None], exact.new_ones(1)), Springs(weights, SparseMap(stiffness))]
        return [rows for term in terms for rows in term.rows()]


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
