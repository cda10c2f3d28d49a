"""Meshes and sets of meshes as users bring them, in numpy."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from saga_engine.arrays import Array


@dataclass(frozen=True)
class Mesh:
    """Polygons of any size over `vertices`: float32 (n, 3), or (P, n, 3) for several poses of one mesh.

    Polygon i has `sizes[i]` consecutive entries of `corners`, which index the vertices. `uvs` has a row per
    corner. `colours` has a row of sRGB values in [0, 1] per vertex. `name` says in messages where it came from.
    """

    vertices: Array
    corners: Array
    sizes: Array
    uvs: Array | None = None
    colours: Array | None = None
    name: str = "the mesh"

    @classmethod
    def from_faces(cls, vertices: Array, faces: Array, name: str = "the mesh") -> "Mesh":
        """From polygons of one size: (m, k)."""
        corners = np.asarray(faces, np.int64)
        return cls(np.asarray(vertices, np.float32), corners.ravel(), np.full(len(faces), corners.shape[1]), name=name)

    @property
    def vertex_count(self) -> int:
        return self.vertices.shape[-2]

    @property
    def poses(self) -> Array:
        """The vertices as (P, n, 3), with P = 1 for a single mesh."""
        return self.vertices.reshape(-1, self.vertex_count, 3)

    @cached_property
    def triangle_corners(self) -> Array:
        """Places in `corners` of each triangle, (m, 3). Polygons are split as fans, which no change of shape alters."""
        counts = self.sizes - 2
        first = (np.cumsum(self.sizes) - self.sizes).repeat(counts)
        step = np.arange(counts.sum()) - (np.cumsum(counts) - counts).repeat(counts)
        return np.stack([first, first + step + 1, first + step + 2], axis=1)

    @cached_property
    def faces(self) -> Array:
        """The triangles: (m, 3)."""
        return self.corners[self.triangle_corners].astype(np.int64)

    def moved(self, vertices: Array) -> "Mesh":
        return replace(self, vertices=np.asarray(vertices, np.float32))


@dataclass(frozen=True)
class Dataset:
    """Registered shapes: `mesh.vertices` is (N, n, 3).

    `labels` (N,) index `class_names`. `split` (N,) holds `train`, `val` or `test`.
    """

    mesh: Mesh
    labels: Array
    class_names: tuple[str, ...]
    split: Array


def nearest(shapes: Array, candidates: Array) -> Array:
    """For each shape, the place of the candidate whose matching vertices are closest."""
    centre = candidates.mean(0)
    rows, others = ((one - centre).reshape(len(one), -1) for one in (shapes, candidates))
    return (np.square(others).sum(1) - 2 * rows @ others.T).argmin(1)
