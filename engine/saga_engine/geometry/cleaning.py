"""The surface that a real-world mesh stands for: seams closed, faces without area left out."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from saga_engine.arrays import Array
from saga_engine.cache import Recent, fingerprint
from saga_engine.errors import InputError
from saga_engine.geometry.planes import dot, to_planes
from saga_engine.geometry.surface import Surface
from saga_engine.geometry.topology import first_coincident
from saga_engine.geometry.triangles import Triangles

# Below this ratio of height to length, float32 no longer tells which way a face points.
FLATNESS = 1e-5

_surfaces: Recent[Surface] = Recent(2)


@dataclass(frozen=True)
class CleanMesh:
    """`surface` keeps the mesh's vertex numbers but uses only the first of coincident vertices, their `owner`."""

    surface: Surface
    owner: Array
    flat_faces: Array

    @property
    def used(self) -> Array:
        """The vertices that the surface uses."""
        return np.flatnonzero(np.bincount(self.surface.faces.ravel(), minlength=len(self.owner)))


def clean_mesh(shapes: Tensor, faces: Array) -> CleanMesh:
    """Weld the vertices that coincide in all `shapes` (P, n, 3), and drop the faces that are flat in any."""
    owner = first_coincident(shapes[0].cpu().numpy())
    copies = np.flatnonzero(owner != np.arange(len(owner)))
    apart = (shapes[:, copies] != shapes[:, owner[copies]]).any(2).any(0).cpu().numpy()
    owner[copies[apart]] = copies[apart]
    welded = _surface(owner[faces], len(owner))
    flat = torch.zeros(len(faces), dtype=torch.bool, device=shapes.device)
    for chunk in shapes.split(32):
        triangles = Triangles.of(welded, to_planes(chunk))
        size = dot(triangles.first, triangles.first) + dot(triangles.second, triangles.second)
        flat |= (triangles.double_areas - FLATNESS * size).amin(1) <= torch.finfo(shapes.dtype).tiny ** 0.5 * 2
    dropped = flat.cpu().numpy()
    if dropped.all():
        raise InputError("the mesh has no face with an area")
    surface = _surface(welded.faces[~dropped], len(owner)) if dropped.any() else welded
    return CleanMesh(surface, owner, welded.faces[dropped])


def _surface(faces: Array, vertex_count: int) -> Surface:
    """The same object for the same faces, so that a running engine builds its operators once."""
    return _surfaces.get(fingerprint(faces, vertex_count), lambda: Surface(faces, vertex_count))
