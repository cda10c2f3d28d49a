"""An unknown renderer's camera from the subject's mask, and its lights from a picture."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate

from saga_engine.meshadv.studio import Viewpoint, framed
from saga_engine.render.camera import Camera, Lens, rotation
from saga_engine.render.renderer import render, render_layers
from saga_engine.render.scene import Body, Paint, Scene, bounding_sphere

SEARCH_WIDTH, REFINED_GUESSES = 64, 4
ELEVATIONS, AZIMUTHS = (-15, 5, 25, 45, 65), range(0, 360, 20)
SURROUNDINGS_WEIGHT = 0.2


def coverage(subject: Body, camera: Camera) -> Tensor:
    """The subject's mask: (B, 1, H, W)."""
    black = subject.vertices.new_zeros(3)
    bare = Body(subject.vertices, subject.corners, Paint(black[None]))
    return render_layers(Scene((bare,), (), black, black[:, None, None]), camera)[:, 3:]


def fit_camera(subject: Body, mask: Tensor, lens: Lens) -> Camera:
    """The camera whose outline of the subject is nearest to `mask` (1, 1, H, W): searched coarsely, then refined."""
    small = replace(lens, width=SEARCH_WIDTH, height=max(1, round(SEARCH_WIDTH * lens.height / lens.width)))
    coarse = interpolate(mask, (small.height, small.width), mode="bilinear", antialias=True)

    def error(camera: Camera) -> float:
        return float((coverage(subject, camera) - coarse).square().sum())

    viewpoints = [Viewpoint(azimuth, elevation) for elevation in ELEVATIONS for azimuth in AZIMUTHS]
    guesses = sorted((_aligned(subject, framed(subject, point, small), coarse) for point in viewpoints), key=error)
    best = min((_refined(subject, guess, coarse, 2.0) for guess in guesses[:REFINED_GUESSES]), key=error)
    return _refined(subject, replace(best, lens=lens), mask, 0.4)


def fit_lights(scene: Scene, camera: Camera, picture: Tensor, *, directions: bool) -> Scene:
    """The scene with the lights under which the subject looks most as in `picture` (1, 3, H, W).

    Strengths and colours are always fitted; where the lights lie only if `directions`, which takes more steps.
    """
    mask, like = coverage(scene.subject, camera), scene.ambient
    weights = mask / mask.sum().clamp(min=1) + SURROUNDINGS_WEIGHT / mask.numel()
    gains, turns, sky = (
        like.new_zeros(len(scene.lights) + 1, 3),
        like.new_zeros(len(scene.lights), 3),
        like.new_zeros(3, 3),
    )
    # An ambient light that starts at zero could never grow by a factor.
    ambient = scene.ambient.clamp(min=0.02)

    def lit() -> Scene:
        lights = tuple(
            replace(light, colour=light.colour * gain.exp(), vector=rotation(60 * turn) @ light.vector)
            for light, gain, turn in zip(scene.lights, gains[1:], turns, strict=True)
        )
        around = ambient * gains[0].exp()
        return replace(scene, lights=lights, ambient=around, sky=0.5 * around[:, None] * sky)

    def loss() -> Tensor:
        return ((render(lit(), camera) - picture).square() * weights).sum()

    _minimise(loss, [gains, sky, turns] if directions else [gains, sky], 0.15, 80 if directions else 20)
    return lit()


def behind(picture: Tensor, mask: Tensor) -> Tensor:
    """The picture with what `mask` covers filled in from around it."""
    known = (avg_pool2d(mask, 3, 1, 1) == 0).to(picture.dtype)
    filled, width = picture * known, 3
    while width < 2 * max(picture.shape[2:]) and not known.all():
        share, colour = (
            avg_pool2d(avg_pool2d(layer, (1, width), 1, (0, width // 2)), (width, 1), 1, (width // 2, 0))
            for layer in (known, filled)
        )
        filled = torch.where(known > 0, filled, colour / share.clamp(min=1e-12))
        known, width = (share > 0).to(picture.dtype), 2 * width - 1
    return filled


def _aligned(subject: Body, camera: Camera, mask: Tensor) -> Camera:
    """Moved so that the outline has about the mask's area and centre."""
    (area, place), (wanted_area, wanted_place) = _moments(coverage(subject, camera)), _moments(mask)
    depth = (bounding_sphere(subject)[0] - camera.position[0]) @ camera.axes[0, 2]
    wanted_depth = depth * (area / wanted_area).sqrt()
    sideways = (place * depth - wanted_place * wanted_depth) / camera.lens.focal
    move = torch.cat([sideways, (depth - wanted_depth)[None]])
    return replace(camera, position=camera.position + move @ camera.axes[0])


def _moments(mask: Tensor) -> tuple[Tensor, Tensor]:
    """The area, and the centre's offset from the middle of the picture in its widths."""
    area = mask.sum().clamp(min=1e-6)
    sums = (mask[0, 0].sum(0), mask[0, 0].sum(1))
    offsets = [line @ (torch.arange(len(line), device=mask.device) - (len(line) - 1) / 2) for line in sums]
    return area, torch.stack(offsets) / (area * mask.shape[3])


def _refined(subject: Body, camera: Camera, mask: Tensor, degrees: float) -> Camera:
    centre, radius = bounding_sphere(subject)
    turn, move = centre.new_zeros(3), centre.new_zeros(3)
    # Each unit moves the outline about as far as a turn of one degree does.
    units = centre.new_tensor([0.01, 0.01, 0.04]) * radius

    def placed() -> Camera:
        moved = replace(camera, position=camera.position + (move * units) @ camera.axes[0])
        return moved.turned(rotation(turn), centre)

    _minimise(lambda: (coverage(subject, placed()) - mask).square().sum(), [turn, move], degrees, 40)
    return placed()


def _minimise(loss: Callable[[], Tensor], unknowns: list[Tensor], rate: float, steps: int) -> None:
    optimiser = torch.optim.Adam([unknown.requires_grad_() for unknown in unknowns], betas=(0.7, 0.95))
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = rate * (1 - step / steps)
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()
    for unknown in unknowns:
        unknown.requires_grad_(False)
