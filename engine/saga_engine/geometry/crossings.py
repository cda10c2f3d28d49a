"""Faces that pass through each other, and the planes that keep two faces apart."""

import numpy as np

from saga_engine.arrays import Array


def crossing_pairs(vertices: Array, faces: Array) -> Array:
    """The pairs of faces of one mesh that intersect, by exact predicates: (k, 2)."""
    if not len(faces):
        return np.empty((0, 2), np.int64)
    import igl.predicates

    found = igl.predicates.find_self_intersections(vertices.astype(np.float64), faces)[1]
    return np.asarray(found, np.int64).reshape(-1, 2)


def count_crossing_faces(vertices: Array, faces: Array) -> int:
    return len(np.unique(crossing_pairs(vertices, faces)))


def separating_directions(first: Array, second: Array) -> Array:
    """For pairs of triangles (k, 3, 3), the unit direction along which the second lies farthest past the first."""
    sides = [np.roll(triangle, -1, axis=1) - triangle for triangle in (first, second)]
    normals = [np.cross(side[:, :1], side[:, 1:2]) for side in sides]
    across = np.cross(sides[0][:, :, None], sides[1][:, None]).reshape(-1, 9, 3)
    axes = np.concatenate([*normals, across, (second - first).mean(1, keepdims=True)], axis=1)
    lengths = np.linalg.norm(axes, axis=2, keepdims=True)
    axes = np.concatenate([axes, -axes], axis=1) / np.tile(lengths, (1, 2, 1)).clip(np.finfo(axes.dtype).tiny)
    clearance = (axes @ second.transpose(0, 2, 1)).min(2) - (axes @ first.transpose(0, 2, 1)).max(2)
    clearance[~axes.any(2)] = -np.inf
    return np.asarray(axes[np.arange(len(axes)), clearance.argmax(1)])
