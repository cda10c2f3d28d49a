"""Shadow maps. They carry no gradients."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from saga_engine.render.camera import Camera, Lens
from saga_engine.render.raster import rasterise, take
from saga_engine.render.scene import Light, Scene, bounding_sphere
from saga_engine.render.vectors import unit

SIZE = 256
MARGIN = 1.05
WIDEST = math.radians(70)


@dataclass(frozen=True)
class ShadowMap:
    """What a light sees of the subject and of all that is in line with it. Everything else is lit."""

    camera: Camera
    nearness: Tensor
    texel: float

    @torch.no_grad()
    def lit(self, points: Tensor, normals: Tensor) -> Tensor:
        """The share of the light that reaches `points` (3, N) with these normals: (N,)."""
        # Lifted off its surface, a point does not shade itself.
        x, y, w, depth = self.camera.project(points.add(normals, alpha=2 * self.texel))[0]
        w = w.clamp_(min=1e-12)
        own = self.texel - depth if self.camera.lens.orthographic else 1 / (depth - self.texel).clamp_(min=1e-12)
        # The map has an empty border, on which all that lies outside it falls.
        x, y = (x / w).add_(0.5).clamp_(0, SIZE + 1), (y / w).add_(0.5).clamp_(0, SIZE + 1)
        first = (y.floor() * (SIZE + 3) + x.floor()).long()
        a, b, c, d = (
            (own - take(self.nearness[offset:], first)).sign_().clamp_(min=0) for offset in (0, 1, SIZE + 3, SIZE + 4)
        )
        return a.lerp_(b, x.frac_()).lerp_(c.lerp_(d, x), y.frac_())


@torch.no_grad()
def shadow_maps(scene: Scene, points: Tensor, corners: Tensor) -> list[ShadowMap | None]:
    """One for each light that casts shadows. `points` and `corners` are the joined scene's."""
    if not any(light.shadows for light in scene.lights):
        return [None] * len(scene.lights)
    centre, radius = bounding_sphere(scene.subject)
    return [_map(light, centre, MARGIN * radius, points, corners) if light.shadows else None for light in scene.lights]


def _map(light: Light, centre: Tensor, radius: float, points: Tensor, corners: Tensor) -> ShadowMap:
    if light.kind == "sun":
        position, ahead = centre, -unit(light.vector)
        lens = Lens(SIZE, SIZE, 0.5 / radius, orthographic=True, near=-math.inf)
    else:
        position, ahead = light.vector, unit(centre - light.vector)
        distance = max(float((centre - position).norm()), radius)
        lens = Lens(SIZE, SIZE, 0.5 / math.tan(min(math.asin(radius / distance), WIDEST)), near=0.01 * distance)
    right = unit(torch.linalg.cross(ahead, torch.zeros_like(ahead).scatter_(0, ahead.abs().argmin()[None], 1)))
    camera = Camera(position[None], torch.stack([right, torch.linalg.cross(ahead, right), ahead])[None], lens)
    nearness = rasterise(camera.project(points), corners, lens).nearness[0]
    return ShadowMap(
        camera, torch.nn.functional.pad(nearness, (1, 2, 1, 2), value=-math.inf).flatten(), 2 * radius / SIZE
    )
