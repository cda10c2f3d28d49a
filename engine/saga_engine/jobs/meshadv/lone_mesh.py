"""A mesh file, which gets a studio of its own or is placed in a photograph."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from saga_engine.arrays import Array
from saga_engine.errors import InputError
from saga_engine.files.meshes import write_mesh
from saga_engine.geometry.mesh import Mesh
from saga_engine.jobs.meshadv.aim import Aim
from saga_engine.jobs.meshadv.case_files import CaseFiles
from saga_engine.jobs.meshadv.source import LARGEST_SHORT_SIDE, Source, scaled
from saga_engine.jobs.requests.meshadv import MeshAdvRequest
from saga_engine.meshadv.estimation import behind, coverage, fit_camera, fit_lights
from saga_engine.meshadv.pictures import to_image
from saga_engine.meshadv.problem import Reference
from saga_engine.meshadv.shape import ShapeChange
from saga_engine.meshadv.studio import CLAY, Viewpoint, framed, studio
from saga_engine.meshadv.subject import smooth_between_creases, subdivided
from saga_engine.meshadv.texture import TextureChange
from saga_engine.render.camera import Camera, Lens, upright
from saga_engine.render.colour import to_linear, to_srgb
from saga_engine.render.path_tracer import PathTracer
from saga_engine.render.renderer import render
from saga_engine.render.scene import Body, Paint, Scene

FEWEST_TRIANGLES, MOST_TRIANGLES = 2_000, 2_000_000
AZIMUTHS = (35, -35, 60, -60, 15, -15, 90, -90, 145, -145, 120, -120)
BLANK_TEXTURE_SIZE = 512
LEAST_OVERLAP = 0.7


class LoneMesh(Source):
    """The scene holds the mesh upright, centred and with a radius of 1."""

    def __init__(self, request: MeshAdvRequest, files: CaseFiles, device: torch.device) -> None:
        self._request, self._device = request, device
        self._mesh, levels = _fine_enough(files.mesh, request.subdivide)
        self.carrier = request.carrier(has_image=files.texture is not None)
        used = self._mesh.vertices[self._mesh.corners].astype(np.float64)
        centre = (used.min(0) + used.max(0)) / 2
        self.unit_length = float(np.linalg.norm(used - centre, axis=1).max())
        if not self.unit_length:
            raise InputError(f"{request.mesh}: has no face with an area")
        self._turn = np.array(upright(request.up), float)
        vertices = self._tensor((self._mesh.vertices - centre) @ self._turn.T / self.unit_length)
        corners = torch.as_tensor(self._mesh.faces.T.copy(), device=device)
        smoothing = smooth_between_creases(vertices, corners) if request.shading == "smooth" else None
        self._subject = Body(vertices, corners, self._paint(corners, files.texture), smoothing)
        self._photograph, self._mask = (
            None if one is None else one.to(device) for one in (files.photograph, files.mask)
        )
        self.reference_in_loop = request.mitsuba == "loop"
        renderer = "own" if request.mitsuba == "off" else "Mitsuba"
        self.facts = {"renderer": renderer, "triangles": len(self._mesh.faces), "subdivisions": levels}

    def set_up(self, aim: Aim) -> tuple[Scene, Camera, Reference | None]:
        request, side = self._request, min(aim.victim.preprocessing.short_side, LARGEST_SHORT_SIDE)
        height, width = (1, 1) if self._photograph is None else self._photograph.shape[2:]
        lens = Lens(*scaled(width, height, side), 0.5 / math.tan(math.radians(request.field_of_view / 2)))
        picture = None if self._photograph is None else _resized(self._photograph, lens)
        if picture is not None and self._mask is not None:
            scene, camera = self._estimated(picture, self._mask, lens)
        else:
            scene, camera = self._recognisable(aim, lens, None if picture is None else to_linear(picture[0]))
        return scene, camera, None if request.mitsuba == "off" else PathTracer(scene, request.seed)

    def write(self, folder: Path, changes: ShapeChange | TextureChange, change: Tensor) -> str:
        mesh, paint = self._mesh, changes.body(change).paint
        if isinstance(changes, ShapeChange):
            mesh = mesh.moved(mesh.vertices + changes.shift(change).cpu().numpy() @ self._turn * self.unit_length)
        elif changes.carrier == "vertices":
            colours = np.zeros_like(mesh.vertices)
            colours[mesh.faces.T.ravel()] = changes.colours(change).cpu().numpy()
            mesh = replace(mesh, colours=colours)
        elif changes.carrier == "faces":
            # A colour per face is kept by every format only if no two faces share a vertex.
            colours = changes.colours(change).view(3, -1, 3).transpose(0, 1).flatten(0, 1).cpu().numpy()
            apart = Mesh.from_faces(mesh.vertices[mesh.faces.ravel()], np.arange(len(colours)).reshape(-1, 3))
            mesh = replace(apart, colours=colours)
        if paint.uvs is None:
            write_mesh(folder / "adversarial.ply", mesh)
            return "adversarial.ply"
        to_image(to_srgb(paint.colours).permute(2, 0, 1)[None]).save(folder / "adversarial.png")
        (folder / "adversarial.mtl").write_text("newmtl adversarial\nKd 1 1 1\nmap_Kd adversarial.png\n")
        write_mesh(file := folder / "adversarial.obj", replace(mesh, colours=None))
        file.write_bytes(b"mtllib adversarial.mtl\nusemtl adversarial\n" + file.read_bytes())
        return file.name

    def _paint(self, corners: Tensor, texture: Tensor | None) -> Paint:
        mesh = self._mesh
        if mesh.uvs is None or self.carrier != "image":
            if mesh.colours is None:
                return Paint(self._tensor([CLAY]))
            return Paint(to_linear(self._tensor(mesh.colours)), corners)
        if texture is None:
            plain = (
                self._tensor(CLAY) if mesh.colours is None else to_linear(self._tensor(mesh.colours[mesh.corners[0]]))
            )
            image = plain.repeat(BLANK_TEXTURE_SIZE, BLANK_TEXTURE_SIZE, 1)
        else:
            image = to_linear(texture.to(self._device))[0].permute(1, 2, 0).contiguous()
        return Paint(image, uvs=self._tensor(mesh.uvs[mesh.triangle_corners.T.ravel()].T.copy()))

    def _recognisable(self, aim: Aim, lens: Lens, background: Tensor | None) -> tuple[Scene, Camera]:
        """The first view in which the model recognises the mesh, or else the one in which it comes nearest."""
        request, tried = self._request, []
        # With no label to look for, a search would only find the view in which a classifier is most surely wrong.
        azimuths = AZIMUTHS if request.label is not None or aim.victim.is_detector else AZIMUTHS[:1]
        for azimuth in azimuths if request.azimuth is None else (request.azimuth,):
            viewpoint = Viewpoint(azimuth, request.elevation)
            scene = studio(self._subject, viewpoint, background)
            camera = framed(self._subject, viewpoint, lens, request.fill)
            clean = aim.victim.judge(render(scene, camera))
            tried.append((aim.recognition(clean, scene, camera), azimuth, scene, camera))
            if tried[-1][0] > 0:
                break
        _, azimuth, scene, camera = max(tried, key=lambda entry: entry[0])
        self.facts |= {"azimuth": azimuth, "elevation": request.elevation}
        return scene, camera

    def _estimated(self, picture: Tensor, mask: Tensor, lens: Lens) -> tuple[Scene, Camera]:
        name = self._request.mask
        mask = _resized(mask / mask.max(), lens)
        camera = fit_camera(self._subject, mask, lens)
        outline = coverage(self._subject, camera)
        overlap = float(torch.minimum(outline, mask).sum() / torch.maximum(outline, mask).sum())
        if not overlap >= LEAST_OVERLAP:
            raise InputError(
                f"{name}: no view of the mesh fits it (overlap {overlap:.0%}); check --up and --field-of-view"
            )
        x, y, z = (-camera.axes[0, 2]).tolist()
        viewpoint = Viewpoint(math.degrees(math.atan2(x, -y)), math.degrees(math.atan2(z, math.hypot(x, y))))
        self.facts |= {"azimuth": viewpoint.azimuth, "elevation": viewpoint.elevation, "mask_overlap": overlap}
        scene = studio(self._subject, viewpoint, to_linear(behind(picture, (mask > 0.02).float())[0]))
        return fit_lights(scene, camera, picture, directions=True), camera

    def _tensor(self, values: Array | list[tuple[float, ...]] | tuple[float, ...]) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self._device)


def _fine_enough(mesh: Mesh, levels: int | None) -> tuple[Mesh, int]:
    count = len(mesh.faces)
    if levels is None:
        levels = max(0, math.ceil(math.log(FEWEST_TRIANGLES / count, 4)))
    if count * 4**levels > MOST_TRIANGLES:
        cause = f"--subdivide {levels} would give it" if levels else "has"
        raise InputError(f"{mesh.name}: {cause} {count * 4**levels:,} triangles; the limit is {MOST_TRIANGLES:,}")
    for _ in range(levels):
        mesh = subdivided(mesh)
    return mesh, levels


def _resized(picture: Tensor, lens: Lens) -> Tensor:
    return interpolate(picture, (lens.height, lens.width), mode="bilinear", antialias=True).clamp(0, 1)
