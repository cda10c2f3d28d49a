"""The connectivity of a triangle mesh, and the sparse operators that follow from it alone."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from saga_engine.arrays import Array
from saga_engine.geometry.topology import component_labels
from saga_engine.linalg.sparse_map import SparseMap


class Surface:
    """Triangles (m, 3) over `vertex_count` vertices. Operators are built when first used."""

    def __init__(self, faces: Array, vertex_count: int) -> None:
        self.faces = np.ascontiguousarray(faces, np.int64)
        self.vertex_count = vertex_count

    @cached_property
    def _edges_and_uses(self) -> tuple[Array, Array]:
        tails, heads = self.faces.ravel(), np.roll(self.faces, -1, axis=1).ravel()
        keys = np.minimum(tails, heads) * self.vertex_count + np.maximum(tails, heads)
        keys, uses = np.unique(keys, return_counts=True)
        return np.stack(np.divmod(keys, self.vertex_count), axis=1), uses

    @property
    def edges(self) -> Array:
        """Each edge once, lower index first: (e, 2)."""
        return self._edges_and_uses[0]

    @property
    def edge_uses(self) -> Array:
        """How many faces share each edge: 1 on a boundary, over 2 where the surface is not manifold."""
        return self._edges_and_uses[1]

    @cached_property
    def adjacency(self) -> sp.csr_matrix:
        half = sp.csr_matrix((np.ones(len(self.edges)), self.edges.T), shape=(self.vertex_count,) * 2)
        return half + half.T

    @cached_property
    def components(self) -> Array:
        """The connected part that each vertex belongs to. An unreferenced vertex is a part of its own."""
        return component_labels(self.edges, self.vertex_count)

    @cached_property
    def sides(self) -> SparseMap:
        """Vertices to the side from each face's first corner to its second, then to those to the third."""
        return differences(np.concatenate([self.faces[:, [0, 1]], self.faces[:, [0, 2]]]), self.vertex_count)

    @cached_property
    def corners(self) -> SparseMap:
        """Vertices to the three corners of each face in turn."""
        return SparseMap(sp.identity(self.vertex_count, format="csr")[self.faces.ravel()])

    @cached_property
    def edge_vectors(self) -> SparseMap:
        return differences(self.edges, self.vertex_count)

    @cached_property
    def face_sum(self) -> SparseMap:
        """A value per face to the sum around each vertex."""
        entries = (self.faces.ravel(), np.arange(len(self.faces)).repeat(3))
        return SparseMap(sp.csr_matrix((np.ones(self.faces.size), entries), shape=(self.vertex_count, len(self.faces))))

    @cached_property
    def umbrella(self) -> SparseMap:
        """Each vertex minus the mean of its neighbours: the unweighted Laplacian."""
        degree = np.diff(self.adjacency.indptr)
        return SparseMap(sp.diags(np.sign(degree).astype(float)) - sp.diags(1 / degree.clip(1)) @ self.adjacency)


def differences(pairs: Array, vertex_count: int) -> SparseMap:
    """Vertices to the vector from the first of each pair (k, 2) to the second."""
    entries = (np.tile([-1.0, 1.0], len(pairs)), pairs.ravel(), 2 * np.arange(len(pairs) + 1))
    return SparseMap(sp.csr_matrix(entries, shape=(len(pairs), vertex_count), copy=True))
