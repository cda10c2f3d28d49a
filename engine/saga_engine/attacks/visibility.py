"""How visible a change is, in terms without units."""

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from saga_engine.arrays import Array
from saga_engine.attacks.terms import Bending, EdgeChange, SmoothTerm, Springs
from saga_engine.attacks.ties import Ties
from saga_engine.geometry.cleaning import CleanMesh
from saga_engine.geometry.laplacian import cotangent_laplacian
from saga_engine.geometry.planes import to_planes
from saga_engine.geometry.triangles import Triangles
from saga_engine.linalg.sparse_map import SparseMap

# Relative to the squared change of curvature, summed by area.
NORMAL_WEIGHT = 100.0
STRAIN_WEIGHT = 20.0
SHIFT_WEIGHT = 10.0
PROTECTION_WEIGHT = 3e4
# Only the solver's coordinates have this term. It keeps steps smooth where the model of the cost is wrong.
SMOOTHING = 0.1


class Visibility:
    """Changes of curvature, normals, edge lengths and ties, and the shift, on meshes like the `anchor` (n, 3).

    `mask` (n,) makes the shift dearer from 0 up to 1, where a vertex is pinned.
    """

    def __init__(self, mesh: CleanMesh, anchor: Tensor, mask: Array | None) -> None:
        self._surface, self._anchor, self._ties = mesh.surface, anchor, Ties(mesh, anchor)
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
        return [
            Bending(triangles, NORMAL_WEIGHT * shares * face_weights, knee.to(area) / area.sqrt()),
            edges,
            Springs(self._shift_weights * triangles.vertex_areas / area.square()),
            *self._ties.springs(rest, triangles),
        ]

    def rows(self) -> list[sp.csr_matrix]:
        """The quadratic model of the cost on the anchor."""
        exact = self._anchor.double()
        stiffness, mass = cotangent_laplacian(exact, self._surface)
        weights = torch.from_numpy(np.divide(SMOOTHING, mass, out=np.zeros_like(mass), where=mass > 0))[:, None]
        terms = [*self.terms(exact[None], exact.new_ones(1)), Springs(weights, SparseMap(stiffness))]
        return [rows for term in terms for rows in term.rows()]
