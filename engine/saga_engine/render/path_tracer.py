"""The same scene in Mitsuba, a path tracer that shares no code with our renderer."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from saga_engine.errors import InputError
from saga_engine.render.camera import Camera
from saga_engine.render.colour import displayed
from saga_engine.render.scene import Body, Scene
from saga_engine.render.shading import corner_normals

DRAFT_SAMPLES, SAMPLES = 16, 64
PIXEL_FILTER = {"type": "gaussian", "stddev": 0.42}


class PathTracer:
    """Renders `scene` with another subject, and with a new seed each time. All bodies are matte in it."""

    def __init__(self, scene: Scene, seed: int) -> None:
        try:
            import mitsuba
        except ImportError as error:
            raise InputError('--mitsuba needs the vision extra: pip install "saga-engine[vision]"') from error
        mitsuba.set_variant("scalar_rgb")
        self._mitsuba: Any = mitsuba
        self._scene, self._random = scene, np.random.default_rng(seed)

    def __call__(self, subject: Body, camera: Camera, draft: bool) -> Tensor:
        scene, mitsuba = self._scene.with_subject(subject), self._mitsuba
        parts = describe(mitsuba, scene, camera, {"type": "path", "max_depth": 6, "hide_emitters": True})
        parts |= {f"body{number}": self._mesh(body) for number, body in enumerate(scene.bodies)}
        seed, samples = int(self._random.integers(1 << 20)), DRAFT_SAMPLES if draft else SAMPLES
        pixels = np.array(mitsuba.render(mitsuba.load_dict(parts), spp=samples, seed=seed))
        layers = scene.ambient.new_tensor(pixels).permute(2, 0, 1)[None]
        return displayed(layers[:, :3] + (1 - layers[:, 3:]) * scene.background, scene.view_transform)

    def _mesh(self, body: Body) -> Any:
        """Each corner is a vertex of its own, which holds any normals and any colours."""
        mitsuba, paint, count = self._mitsuba, body.paint, body.corners.numel()
        reflectance: dict[str, Any] = {"type": "mesh_attribute", "name": "vertex_colour"}
        if paint.uvs is not None:
            image = mitsuba.Bitmap(paint.colours.flip(0).cpu().numpy())
            reflectance = {"type": "bitmap", "bitmap": image, "raw": True}
        properties = mitsuba.Properties()
        properties["bsdf"] = mitsuba.load_dict(
            {"type": "twosided", "matte": {"type": "diffuse", "reflectance": reflectance}}
        )
        mesh = mitsuba.Mesh("body", count, count // 3, properties, True, paint.uvs is not None)
        values = mitsuba.traverse(mesh)
        values["vertex_positions"] = _flat(body.vertices[body.corners])
        values["faces"] = np.arange(count, dtype=np.uint32).reshape(3, -1).T.ravel()
        if paint.uvs is not None:
            values["vertex_texcoords"] = _flat(paint.uvs.T)
        values.update()
        # Only now, because new positions make Mitsuba compute normals of its own.
        values["vertex_normals"] = _flat(corner_normals(body))
        values.update()
        if paint.uvs is None:
            index = torch.zeros_like(body.corners) if paint.index is None else paint.index
            mesh.add_attribute("vertex_colour", 3, _flat(paint.colours[index]))
        return mesh


def describe(mitsuba: Any, scene: Scene, camera: Camera, integrator: dict[str, Any]) -> dict[str, Any]:
    """A Mitsuba scene with our lights and our centred perspective camera, and as yet no bodies."""
    lens, (position,), ((_, down, ahead),) = camera.lens, camera.position, camera.axes
    film = {
        "type": "hdrfilm",
        "width": lens.width,
        "height": lens.height,
        "pixel_format": "rgba",
        "rfilter": PIXEL_FILTER,
    }
    pose = mitsuba.ScalarTransform4f().look_at(position.tolist(), (position + ahead).tolist(), (-down).tolist())
    view = math.degrees(2 * math.atan(0.5 / lens.focal))
    parts = {
        "type": "scene",
        "integrator": integrator,
        "sensor": {
            "type": "perspective",
            "fov": view,
            "fov_axis": "x",
            "to_world": pose,
            "film": film,
            "sampler": {"type": "ldsampler"},
        },
        "world": {"type": "constant", "radiance": {"type": "rgb", "value": scene.ambient.tolist()}},
    }
    for number, light in enumerate(scene.lights):
        power = {"type": "rgb", "value": (math.pi * light.colour).tolist()}
        sun = {"type": "directional", "direction": (-light.vector).tolist(), "irradiance": power}
        point = {"type": "point", "position": light.vector.tolist(), "intensity": power}
        parts[f"light{number}"] = sun if light.kind == "sun" else point
    return parts


def _flat(values: Tensor) -> Any:
    return values.detach().cpu().numpy().ravel()
