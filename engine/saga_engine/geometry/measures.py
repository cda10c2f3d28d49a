"""Batched, differentiable measures of meshes given as `vertices` (..., n, 3) and `faces` (m, 3)."""

from torch import Tensor

from saga_engine.arrays import Array
from saga_engine.geometry.planes import from_planes, length, to_planes
from saga_engine.geometry.surface import Surface
from saga_engine.geometry.triangles import Triangles, distortion


def face_normals(vertices: Tensor, faces: Array) -> Tensor:
    """Unit normals, zero on faces without area: (..., m, 3)."""
    return from_planes(_triangles(vertices, faces).normals).view(*vertices.shape[:-2], -1, 3)


def vertex_areas(vertices: Tensor, faces: Array) -> Tensor:
    """Barycentric areas: (..., n)."""
    return _batch_first(_triangles(vertices, faces).vertex_areas, vertices)


def edge_lengths(vertices: Tensor, faces: Array) -> Tensor:
    """In the order of `Surface.edges`: (..., e)."""
    return _batch_first(length(Surface(faces, vertices.shape[-2]).edge_vectors(to_planes(vertices))), vertices)


def mean_curvature(vertices: Tensor, faces: Array) -> Tensor:
    """Length of the mean-curvature vector, 2|H|: (..., n)."""
    return _batch_first(_triangles(vertices, faces).mean_curvature, vertices)


def curvature_distortion(moved: Tensor, clean: Tensor, faces: Array) -> Tensor:
    """The paper's delta between two poses of one mesh: (...)."""
    return distortion(_triangles(moved, faces), _triangles(clean, faces)).view(moved.shape[:-2])


def rms_distance(a: Tensor, b: Tensor) -> Tensor:
    """Root mean square distance between matching vertices: (...)."""
    return (a - b).flatten(-2).norm(dim=-1) / a.shape[-2] ** 0.5


def rms_radius(vertices: Tensor) -> Tensor:
    """Root mean square distance from the centroid: (...)."""
    return rms_distance(vertices, vertices.mean(-2, keepdim=True))


def _triangles(vertices: Tensor, faces: Array) -> Triangles:
    return Triangles.of(Surface(faces, vertices.shape[-2]), to_planes(vertices))


def _batch_first(values: Tensor, vertices: Tensor) -> Tensor:
    return values.T.reshape(*vertices.shape[:-2], -1)
