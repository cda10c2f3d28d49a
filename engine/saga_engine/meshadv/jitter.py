"""Small random changes of camera and light. A change that survives them does not depend on one exact picture."""

from dataclasses import replace

import torch
from torch import Tensor

from saga_engine.render.camera import Camera, rotation
from saga_engine.render.scene import Scene

# Per degree that the camera may turn: its change of distance, the lights' turn in degrees, and their change of gain.
DISTANCE, LIGHT_TURN, LIGHT_STRENGTH = 0.01, 3.0, 0.04


class Jitter:
    """Draws from one seeded stream, which is the same on every device. `centre` is what the camera turns about."""

    def __init__(self, degrees: float, centre: Tensor, seed: int) -> None:
        self._degrees, self._centre = degrees, centre
        self._vertical = centre.new_tensor([0, 0, 1])
        self._random = torch.Generator("cpu").manual_seed(seed)

    def camera(self, camera: Camera) -> Camera:
        if not self._degrees:
            return camera
        draws = self._draw(len(camera), 3)
        turned = camera.turned(
            rotation(draws[:, :1] * self._vertical + draws[:, 1:2] * camera.axes[:, 0]), self._centre
        )
        return replace(turned, position=torch.lerp(turned.position, self._centre, DISTANCE * draws[:, 2:]))

    def scene(self, scene: Scene) -> Scene:
        if not self._degrees:
            return scene
        lights = []
        for light in scene.lights:
            pivot = self._centre * (light.kind == "point")
            vector = pivot + rotation(LIGHT_TURN * self._draw(3)) @ (light.vector - pivot)
            lights.append(replace(light, vector=vector, colour=light.colour * self._gain()))
        return replace(scene, lights=tuple(lights), ambient=scene.ambient * self._gain())

    def noisy(self, image: Tensor, deviation: float) -> Tensor:
        """With grain like a path tracer's: grey, and of a random strength up to twice `deviation`."""
        grain = torch.randn(image[:, :1].shape, generator=self._random, device="cpu")
        return image + (2 * deviation * torch.rand((), generator=self._random, device="cpu") * grain).to(
            image, non_blocking=True
        )

    def _gain(self) -> Tensor:
        return (LIGHT_STRENGTH * self._draw(1)).exp()

    def _draw(self, *shape: int) -> Tensor:
        draws = self._degrees * (2 * torch.rand(shape, generator=self._random, device="cpu") - 1)
        return draws.to(self._centre, non_blocking=True)
