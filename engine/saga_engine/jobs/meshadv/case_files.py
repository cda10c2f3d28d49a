"""All that one case reads from files. A cluster's worker is sent this, and so needs none of them."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from saga_engine.cache import fingerprint
from saga_engine.errors import InputError
from saga_engine.files.meshes import read_mesh
from saga_engine.geometry.mesh import Mesh
from saga_engine.jobs.meshadv.materials import with_materials
from saga_engine.jobs.meshadv.picture_files import read_picture
from saga_engine.jobs.requests.meshadv import MeshAdvRequest


@dataclass(frozen=True)
class CaseFiles:
    """Pictures are (1, C, H, W) in 0..1, on the CPU."""

    mesh: Mesh
    texture: Tensor | None
    photograph: Tensor | None
    mask: Tensor | None

    @classmethod
    def read(cls, request: MeshAdvRequest) -> "CaseFiles":
        mesh, texture = read_mesh(request.mesh), read_picture(request.texture) if request.texture else None
        if len(mesh.poses) > 1:
            raise InputError(f"{mesh.name}: holds {len(mesh.poses)} shapes; meshadv takes one")
        mesh = mesh.moved(mesh.poses[0])
        if texture is None and request.materials == "use":
            mesh, texture = with_materials(mesh, request.mesh)
        if texture is not None and request.colours not in (None, "image"):
            raise InputError(f"--colours {request.colours}: an image colours {mesh.name}, and so carries the change")
        if mesh.uvs is None and request.carrier(texture is not None) == "image":
            raise InputError(f"{mesh.name}: has no UVs, which an image needs")
        if request.colours == "image" and texture is None and _is_mottled(mesh):
            raise InputError(f"--colours image: {mesh.name} has several colours but no image; choose vertices or faces")
        photograph = read_picture(request.background) if request.background else None
        mask = read_picture(request.mask, under=0).mean(1, keepdim=True) if request.mask else None
        if mask is not None and photograph is not None and mask.shape[2:] != photograph.shape[2:]:
            raise InputError(f"{request.mask}: must have the size of {request.background}")
        if mask is not None and not mask.any():
            raise InputError(f"{request.mask}: is black; it must be white where the mesh is")
        return cls(mesh, texture, photograph, mask)

    @property
    def key(self) -> str:
        mesh, pictures = self.mesh, (self.texture, self.photograph, self.mask)
        pixels = (None if picture is None else picture.numpy() for picture in pictures)
        return fingerprint(mesh.vertices, mesh.corners, mesh.sizes, mesh.uvs, mesh.colours, *pixels)


def _is_mottled(mesh: Mesh) -> bool:
    return mesh.colours is not None and bool(np.ptp(mesh.colours[mesh.corners], axis=0).any())
