"""A scene round a lone mesh: a grey world, a sun over the camera's shoulder, and a camera that frames the mesh."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from saga_engine.render.camera import Camera, Lens, direction
from saga_engine.render.scene import Body, Light, Scene

CLAY = (0.6, 0.55, 0.5)
WORLD, SUN = 0.25, 0.9
SUN_AZIMUTH, SUN_ELEVATION = 35.0, 32.0
FILL = 0.8


@dataclass(frozen=True)
class Viewpoint:
    """In degrees. Azimuth 0 faces the mesh's front."""

    azimuth: float
    elevation: float


def studio(subject: Body, viewpoint: Viewpoint, background: Tensor | None = None) -> Scene:
    """`background` is a photograph (3, H, W) in linear colours."""
    like = subject.vertices
    azimuth, elevation = like.new_tensor([viewpoint.azimuth + SUN_AZIMUTH, viewpoint.elevation + SUN_ELEVATION])
    sun = Light("sun", direction(azimuth, elevation), like.new_full((3,), SUN))
    world = like.new_full((3,), WORLD)
    return Scene((subject,), (sun,), world, world[:, None, None] if background is None else background)


def framed(subject: Body, viewpoint: Viewpoint, lens: Lens, fill: float = FILL) -> Camera:
    """The camera in whose picture the subject is centred, and spans `fill` of the width or the height."""
    points = subject.vertices[subject.corners.unique()]
    azimuth, elevation, zero = points.new_tensor([[viewpoint.azimuth], [viewpoint.elevation], [0]])
    camera = Camera.orbit(points.new_zeros(3), azimuth, elevation, zero, lens)
    local = points @ camera.axes[0].T
    slopes = points.new_tensor([1, lens.height / lens.width]) * (fill / (2 * lens.focal))
    # The planes of the frustum that touch the mesh from both sides meet where the camera must stand.
    high = (local[:, :2] - slopes * local[:, 2:]).amax(0)
    low = (local[:, :2] + slopes * local[:, 2:]).amin(0)
    place = torch.cat([(high + low) / 2, ((low - high) / (2 * slopes)).amin(0, keepdim=True)])
    return replace(camera, position=(place @ camera.axes[0])[None])
