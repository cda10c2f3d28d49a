"""A user's mesh as a body that the renderer can draw, and a finer one where it is too coarse to carry a change."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp
import torch
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from saga_engine.arrays import Array
from saga_engine.geometry.mesh import Mesh
from saga_engine.geometry.topology import first_coincident
from saga_engine.render.scene import Smoothing
from saga_engine.render.vectors import face_vectors, unit

CREASE_COSINE = 0.5


def subdivided(mesh: Mesh) -> Mesh:
    """Split each triangle into four, which leaves the surface where it is. The old vertices keep their numbers."""
    faces, count = mesh.faces, mesh.vertex_count
    sides = np.sort(np.stack([faces, np.roll(faces, -1, 1)], -1), -1)
    keys, middles = np.unique((sides[..., 0] * count + sides[..., 1]).ravel(), return_inverse=True)
    quarters = [0, 3, 5, 3, 1, 4, 5, 4, 2, 3, 4, 5]
    corners = np.concatenate([faces, count + middles.reshape(-1, 3)], 1)[:, quarters].ravel()

    def extended(values: Array) -> Array:
        return np.concatenate([values, (values[keys // count] + values[keys % count]) / 2])

    uvs = None
    if mesh.uvs is not None:
        own = mesh.uvs[mesh.triangle_corners]
        uvs = np.concatenate([own, (own + np.roll(own, -1, 1)) / 2], 1)[:, quarters].reshape(-1, 2)
    colours = None if mesh.colours is None else extended(mesh.colours)
    sizes = np.full(len(corners) // 3, 3)
    return replace(mesh, vertices=extended(mesh.vertices), corners=corners, sizes=sizes, uvs=uvs, colours=colours)


def smooth_between_creases(vertices: Tensor, corners: Tensor) -> Smoothing:
    """Faces share normals across seams, but not across an edge that is sharp or at which their winding differs."""
    normals = unit(face_vectors(vertices.T, corners)).T.cpu().numpy()
    welded = first_coincident(vertices.cpu().numpy())[corners.cpu().numpy()]
    size, faces = welded.size, welded.shape[1]
    tails, heads = welded.ravel(), np.roll(welded, -1, 0).ravel()
    keys, wanted = tails * len(vertices) + heads, heads * len(vertices) + tails
    order = keys.argsort()
    own, twin = np.arange(size), order[np.searchsorted(keys[order], wanted).clip(max=size - 1)]
    joined = (keys[twin] == wanted) & ((normals[own % faces] * normals[twin % faces]).sum(1) > CREASE_COSINE)
    # An edge starts at the vertex where its twin ends, which is the twin's next corner.
    links = sp.coo_matrix((np.ones(joined.sum()), (own[joined], (twin[joined] + faces) % size)), shape=(size, size))
    groups = connected_components(links, directed=False)[1].reshape(3, -1)
    return Smoothing.of(vertices, corners, torch.as_tensor(groups, dtype=torch.int64, device=corners.device))
