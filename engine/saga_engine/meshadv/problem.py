"""What an attack is given, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from saga_engine.meshadv.goals import Goal
from saga_engine.meshadv.shape import ShapeChange
from saga_engine.meshadv.texture import TextureChange
from saga_engine.models.vision.victim import ImageVictim
from saga_engine.render.camera import Camera
from saga_engine.render.renderer import render
from saga_engine.render.scene import Body, Scene, bounding_sphere

Reference = Callable[[Body, Camera, bool], Tensor]
"""Another renderer: the scene with this subject from one view, (1, 3, H, W), with a new seed at each call.

The flag asks for a quick draft of the camera's size. Otherwise the picture is of full quality and may be larger.
"""


@dataclass(frozen=True)
class Problem:
    """Meet `goal` from all the views of `cameras`: in the pictures of `reference` if there is one, else in ours."""

    scene: Scene
    cameras: Camera
    victim: ImageVictim
    goal: Goal
    changes: ShapeChange | TextureChange
    reference: Reference | None = None

    def render(self, change: Tensor, camera: Camera, scene: Scene | None = None) -> Tensor:
        return render((scene or self.scene).with_subject(self.changes.body(change)), camera)

    @torch.no_grad()
    def picture(self, change: Tensor, camera: Camera) -> Tensor:
        """One view, by the renderer that counts."""
        if self.reference is None:
            return self.render(change, camera)
        return self.reference(self.changes.body(change), camera, False)

    def margin(self, picture: Tensor) -> float:
        return float(self.goal.margin(self.victim.judge(picture)))


@dataclass(frozen=True)
class Outcome:
    """The change, and the number of gradient steps taken. Whether it works is for a fresh picture to say."""

    change: Tensor
    steps: int


def pixel_width(scene: Scene, camera: Camera, victim: ImageVictim) -> float:
    """How much of the subject one of the victim's pixels covers, in the scene's units."""
    lens = camera.lens
    distance = 1.0 if lens.orthographic else float((camera.position[0] - bounding_sphere(scene.subject)[0]).norm())
    # A pixel that the victim gets by enlarging the picture holds no more detail.
    width = min(lens.width, victim.preprocessing.resized_shape(lens.height, lens.width)[1])
    return distance / (lens.focal * width)
