"""Views to train on, and others to test on."""

import torch
from torch import Tensor

from saga_engine.meshadv.jitter import Jitter
from saga_engine.render.camera import Camera, rotation

NEARBY_DEGREES = 3.0
UNSEEN_SEED = 1 << 40


def training_views(camera: Camera, centre: Tensor, count: int, arc: float) -> Camera:
    """`count` views spread evenly over `arc` degrees round the vertical, of which the first is `camera` itself."""
    angles = (torch.arange(count, device=centre.device) - (count - 1) / 2) * (arc / max(count - 1, 1))
    angles = angles[angles.abs().argsort(stable=True)]
    # An even number of views has none in the middle, so the nearest moves there.
    angles[0] = 0
    return _carried_round(camera, centre, angles)


def unseen_views(camera: Camera, centre: Tensor, count: int, arc: float, seed: int) -> list[Camera]:
    """Random views within the arc or, if it is zero, within a few degrees of `camera`."""
    if not arc:
        nearby = Jitter(NEARBY_DEGREES, centre, UNSEEN_SEED + seed)
        return [nearby.camera(camera) for _ in range(count)]
    shares = torch.rand(count, generator=torch.Generator("cpu").manual_seed(UNSEEN_SEED + seed), device="cpu")
    return list(_carried_round(camera, centre, (shares.to(centre) - 0.5) * arc))


def _carried_round(camera: Camera, centre: Tensor, angles: Tensor) -> Camera:
    return camera.turned(rotation(angles[:, None] * centre.new_tensor([0, 0, 1])), centre)
