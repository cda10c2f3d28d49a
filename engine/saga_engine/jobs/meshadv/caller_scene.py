"""A scene that the caller has described in a file, and renders when asked. docs/meshadv.md has the protocol."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from saga_engine.errors import InputError
from saga_engine.jobs.caller import Caller
from saga_engine.jobs.meshadv.aim import Aim
from saga_engine.jobs.meshadv.picture_files import read_picture
from saga_engine.jobs.meshadv.source import LARGEST_SHORT_SIDE, Source, scaled
from saga_engine.jobs.requests.meshadv import MeshAdvRequest
from saga_engine.meshadv.estimation import coverage, fit_lights
from saga_engine.meshadv.problem import Reference
from saga_engine.meshadv.shape import ShapeChange
from saga_engine.meshadv.texture import TextureChange
from saga_engine.render.camera import Camera, Lens
from saga_engine.render.scene import Body, Light, Paint, Scene, Smoothing, ViewTransform

SCENE_SUFFIX = ".scene.npz"
# Drafts are a little larger than the model's input, and so about as sharp as a large render that it shrinks.
DRAFT_SCALE = 1.3
FEWEST_PIXELS = 20


class CallerScene(Source):
    reference_in_loop = True

    def __init__(self, request: MeshAdvRequest, caller: Caller, device: torch.device) -> None:
        if caller.ask is None:
            raise InputError(f"{request.mesh}: is a scene that only the program that wrote it can render")
        if request.colours == "image":
            raise InputError("--colours image: only `saga meshadv` changes images; choose vertices or faces")
        self._request, self._ask, self._device = request, caller.ask, device
        self._random = np.random.default_rng(request.seed)
        with np.load(request.mesh) as file:
            self.facts = {"renderer": str(file["renderer"]), "triangles": len(file["subject_triangles"])}
            self._name = str(file["name"])
            self._arrays = {
                key: torch.as_tensor(file[key], device=device) for key in file if file[key].dtype.kind != "U"
            }
        self._subject = self._body("subject")
        self.carrier, self.polygons = request.carrier(has_image=False), self._arrays["subject_polygons"]

    def set_up(self, aim: Aim) -> tuple[Scene, Camera, Reference | None]:
        arrays = self._arrays
        width, height = arrays["resolution"].tolist()
        side = min(width, height, round(DRAFT_SCALE * aim.victim.preprocessing.short_side), LARGEST_SHORT_SIDE)
        focal, shift_x, shift_y, near, orthographic = arrays["lens"].tolist()
        lens = Lens(*scaled(width, height, side), focal, bool(orthographic), (shift_x, shift_y), near)
        camera = Camera(arrays["camera_position"][None], arrays["camera_axes"][None], lens)
        if coverage(self._subject, camera).sum() < FEWEST_PIXELS:
            raise InputError(f"{self._name}: is outside the camera's view, or too small in it")
        lights = tuple(
            Light("point" if row[6] else "sun", row[:3], row[3:6], shadows=bool(row[7])) for row in arrays["lights"]
        )
        bodies = (self._subject, self._body("others")) if "others_vertices" in arrays else (self._subject,)
        transform = ViewTransform(arrays["view_table"], *arrays["view_range"].tolist())
        scene = Scene(bodies, lights, arrays["ambient"], arrays["background"][:, None, None], None, transform)
        return (
            fit_lights(scene, camera, self._render(self._subject, camera, True), directions=False),
            camera,
            self._render,
        )

    def write(self, folder: Path, changes: ShapeChange | TextureChange, change: Tensor) -> str:
        self._save(folder / "adversarial.npz", changes.body(change))
        return "adversarial.npz"

    def _body(self, role: str) -> Body:
        vertices, triangles, colours, groups, finish = (
            self._arrays[f"{role}_{part}"] for part in ("vertices", "triangles", "colours", "groups", "finish")
        )
        corners = triangles.T.contiguous()
        paint = Paint(
            colours.transpose(0, 1).flatten(0, 1), torch.arange(corners.numel(), device=self._device).view(3, -1)
        )
        body = Body(vertices, corners, paint, Smoothing.of(vertices, corners, groups.T.contiguous()))
        if not finish[:, [0, 2]].any():
            return body
        return replace(body, finish=(finish[:1] if (finish == finish[0]).all() else finish).T.contiguous())

    def _save(self, path: Path, subject: Body) -> None:
        if self._request.perturb == "shape":
            np.savez(path, shift=(subject.vertices - self._subject.vertices).cpu().numpy())
        else:
            np.savez(path, colours=subject.paint.colours.view(3, -1, 3).transpose(0, 1).cpu().numpy())

    def _render(self, subject: Body, camera: Camera, draft: bool) -> Tensor:
        change = self._request.mesh.with_name("change.npz")
        self._save(change, subject)
        question = {
            "change": str(change),
            "position": camera.position[0].tolist(),
            "axes": camera.axes[0].tolist(),
            "size": [camera.lens.width, camera.lens.height],
            "draft": draft,
            "seed": int(self._random.integers(1, 1 << 30)),
        }
        return read_picture(Path(self._ask(question)["picture"])).to(self._device)
