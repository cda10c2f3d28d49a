"""Whether a detector's box lies on a given object, whatever it calls it. Boxes are (..., 4): centre and size."""

from dataclasses import dataclass

import torch
from torch import Tensor

from saga_engine.models.vision.preprocessing import Preprocessing
from saga_engine.render.camera import Camera
from saga_engine.render.raster import rasterise
from saga_engine.render.scene import Scene

LEAST_FILL, LEAST_OVERLAP = 1 / 3, 0.5


@dataclass(frozen=True)
class Silhouettes:
    """What is visible of the subject in each of V views.

    `sums` (V, H + 1, W + 1) count its pixels above and left of each pixel corner. `fills` (V,) are the shares of its
    own bounding boxes that it fills.
    """

    sums: Tensor
    fills: Tensor
    preprocessing: Preprocessing

    @classmethod
    def of(cls, scene: Scene, cameras: Camera, preprocessing: Preprocessing) -> "Silhouettes":
        points, corners = scene.joined()
        faces = torch.cat([rasterise(view.project(points), corners, view.lens).face for view in cameras])
        masks = (faces >= 0) & (faces < scene.subject.corners.shape[1])
        boxes = _extent(masks.any(1)) * _extent(masks.any(2))
        sums = torch.nn.functional.pad(masks.cumsum(1).cumsum(2), (1, 0, 1, 0))
        return cls(sums, sums[:, -1, -1] / boxes.clamp(min=1), preprocessing)

    def under(self, boxes: Tensor) -> Tensor:
        """Whether the subject fills a box nearly as well as its own. So does a box round a part of it."""
        height, width = (side - 1 for side in self.sums.shape[1:])
        low, high = _ends(self.preprocessing.in_picture(boxes, height, width))
        left, right = ((end[..., 0] * width).round().long().clamp(0, width) for end in (low, high))
        top, bottom = ((end[..., 1] * height).round().long().clamp(0, height) for end in (low, high))
        sums = self.sums.permute(1, 2, 0)
        inside = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
        return (inside > LEAST_FILL * self.fills * ((right - left) * (bottom - top))[..., None]).any(-1)


def overlapping(boxes: Tensor, others: Tensor) -> Tensor:
    """Whether a box and one of the `others` (P, 4) share half of their union."""
    (low, high), (other_low, other_high) = _ends(boxes[..., None, :]), _ends(others)
    shared = (torch.minimum(high, other_high) - torch.maximum(low, other_low)).clamp(min=0).prod(-1)
    return (shared > LEAST_OVERLAP * ((high - low).prod(-1) + (other_high - other_low).prod(-1) - shared)).any(-1)


def _ends(boxes: Tensor) -> tuple[Tensor, Tensor]:
    centre, half = boxes[..., :2].nan_to_num(), boxes[..., 2:].nan_to_num().abs() / 2
    return centre - half, centre + half


def _extent(occupied: Tensor) -> Tensor:
    """From the first true place of each row to its last."""
    return ((occupied.cumsum(1) > 0) & (occupied.flip(1).cumsum(1).flip(1) > 0)).sum(1)
