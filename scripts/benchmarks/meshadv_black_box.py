"""A Mitsuba scene with a random camera and light, of which an attack gets only one picture and a mask."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from saga_engine.files.meshes import read_mesh
from saga_engine.meshadv.estimation import coverage
from saga_engine.meshadv.pictures import to_image
from saga_engine.meshadv.studio import CLAY, Viewpoint, framed, studio
from saga_engine.meshadv.subject import smooth_between_creases
from saga_engine.render.camera import Camera, Lens, upright
from saga_engine.render.colour import to_linear
from saga_engine.render.path_tracer import PathTracer
from saga_engine.render.scene import Body, Paint


@dataclass(frozen=True)
class SecretScene:
    tracer: PathTracer
    camera: Camera

    @classmethod
    def drawn(cls, mesh: Path, azimuth: float, random: np.random.Generator) -> "SecretScene":
        """Seen from within 15 degrees of `azimuth`."""
        body, view = _body(mesh), Viewpoint(azimuth + random.uniform(-15, 15), random.uniform(10, 30))
        lit_for = Viewpoint(view.azimuth + random.uniform(-70, 0), view.elevation + random.uniform(-20, 10))
        scene = studio(body, lit_for)
        sun = replace(scene.lights[0], colour=torch.tensor(random.uniform(0.7, 1.0, 3)).float())
        scene = replace(scene, lights=(sun,), ambient=scene.ambient * random.uniform(0.7, 1.5))
        camera = framed(body, view, Lens(235, 235), random.uniform(0.8, 0.9))
        return cls(PathTracer(scene, int(random.integers(1 << 20))), camera)

    def photograph(self, mesh: Path, path: Path) -> Path:
        to_image(self.tracer(_body(mesh), self.camera, False)).save(path)
        return path

    def mask(self, mesh: Path, path: Path) -> Path:
        to_image(coverage(_body(mesh), self.camera).round().expand(1, 3, -1, -1)).save(path)
        return path


def _body(path: Path) -> Body:
    mesh = read_mesh(path)
    vertices = torch.tensor(mesh.vertices @ np.transpose(upright("y")), dtype=torch.float32)
    corners = torch.tensor(mesh.faces.T.copy())
    colours = torch.tensor([CLAY]) if mesh.colours is None else to_linear(torch.tensor(mesh.colours))
    paint = Paint(colours, None if mesh.colours is None else corners)
    return Body(vertices, corners, paint, smooth_between_creases(vertices, corners))
