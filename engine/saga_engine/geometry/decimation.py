"""Coarser versions of a mesh whose vertices are some of its own, and the way back to the fine one."""

import heapq

import numpy as np
import scipy.sparse as sp

from saga_engine.arrays import Array
from saga_engine.geometry.surface import Surface


def decimate(vertices: Array, surface: Surface, count: int) -> tuple[Array, Array]:
    """Collapse edges onto one end, least quadric error first. Returns the kept vertices and the faces over them."""
    points = np.c_[vertices.astype(np.float64), np.ones(len(vertices))]
    corners = points[surface.faces, :3]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-300)
    planes = np.c_[normals, -(normals * corners[:, 0]).sum(1)]
    quadrics = (surface.face_sum.matrix @ (planes[:, :, None] * planes[:, None]).reshape(-1, 16)).reshape(-1, 4, 4)
    neighbours = [set(row) for row in surface.adjacency.tolil().rows]

    def collapse(gone: int, kept: int) -> tuple[float, int, int]:
        # A little of the edge's length breaks the ties in flat regions, which would otherwise shrink to a point.
        span = points[gone] - points[kept]
        return points[kept] @ (quadrics[gone] + quadrics[kept]) @ points[kept] + 1e-3 * span @ span, gone, kept

    queue = [collapse(gone, kept) for gone, around in enumerate(neighbours) for kept in around]
    heapq.heapify(queue)
    heir, left = np.arange(len(points)), len(points)
    while queue and left > count:
        cost, gone, kept = heapq.heappop(queue)
        if heir[gone] != gone or heir[kept] != kept or len(neighbours[gone] | neighbours[kept]) <= 4:
            continue
        if (current := collapse(gone, kept))[0] > cost:
            heapq.heappush(queue, current)
            continue
        heir[gone], left = kept, left - 1
        quadrics[kept] += quadrics[gone]
        for other in neighbours[gone]:
            neighbours[other].discard(gone)
            if other != kept and other not in neighbours[kept]:
                neighbours[other].add(kept)
                neighbours[kept].add(other)
                heapq.heappush(queue, collapse(other, kept))
                heapq.heappush(queue, collapse(kept, other))
    while (heir != heir[heir]).any():
        heir = heir[heir]
    survivors, renumbered = np.unique(heir, return_inverse=True)
    faces = renumbered[surface.faces]
    return survivors, faces[(faces != np.roll(faces, 1, axis=1)).all(1)]


def interpolation(fine: Array, coarse: Array, coarse_faces: Array) -> sp.csr_matrix:
    """Each fine vertex as a mixture of the corners of its closest coarse face: (fine, coarse)."""
    import igl

    coarse = coarse.astype(np.float64)
    _, nearest, points = igl.point_mesh_squared_distance(fine.astype(np.float64), coarse, coarse_faces)
    corners = coarse_faces[nearest]
    shares = igl.barycentric_coordinates(points, *(coarse[corner] for corner in corners.T))
    shares[~np.isfinite(shares).all(1)] = 1 / 3
    return sp.csr_matrix(
        (shares.ravel(), corners.ravel(), 3 * np.arange(len(fine) + 1)), shape=(len(fine), len(coarse))
    )
