"""The gradient that comes from the picture moving with the surface, which includes its silhouettes.

Shading is differentiated at fixed points of the surface. What remains is that these points move across the screen.
Between any two neighbouring samples lies a step in colour, and it moves with the nearer of the two.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from saga_engine.render.raster import take


@dataclass(frozen=True)
class Anchors:
    """N samples: the flat index of each one's `pixel`, and its three vertices (3, N) with their `weights`."""

    pixel: Tensor
    vertex: Tensor
    weights: Tensor


def follow_surface(
    image: Tensor, nearness: Tensor, projected: Tensor, anchors: Anchors, corner: tuple[int, int]
) -> Tensor:
    """`image` (C, B, H, W) as it is, with a gradient to the vertices `projected` (4, n).

    `corner` is the row and column in the whole picture at which `image` and `nearness` (B, H, W) begin.
    """
    return _Follow.apply(image, projected, nearness, anchors, corner)


class _Follow(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, image: Tensor, projected: Tensor, nearness: Tensor, anchors: Anchors, corner: tuple[int, int]
    ) -> Tensor:
        ctx.save_for_backward(image, projected)
        ctx.rest = nearness, anchors, corner
        return image.view_as(image)

    @staticmethod
    def backward(ctx: Any, by_image: Tensor) -> tuple[Tensor | None, ...]:
        (image, projected), (nearness, anchors, (top, left)) = ctx.saved_tensors, ctx.rest
        by_x, by_y = (take(_by_motion(image, by_image, nearness, axis).flatten(), anchors.pixel) for axis in (-1, -2))
        height, width = nearness.shape[1:]
        x = take(torch.arange(width, device=image.device).add(left + 0.5).expand_as(nearness).flatten(), anchors.pixel)
        rows = torch.arange(height, device=image.device).add(top + 0.5)[:, None]
        y = take(rows.expand_as(nearness).flatten(), anchors.pixel)
        w = (take(projected[2], anchors.vertex) * anchors.weights).sum(0)
        by_point = torch.stack([by_x, by_y, -(by_x * x + by_y * y)]).div_(w)
        by_projected = torch.zeros_like(projected)
        for vertex, weight in zip(anchors.vertex, anchors.weights, strict=True):
            by_projected[:3].scatter_add_(1, vertex.expand(3, -1), by_point * weight)
        return by_image, by_projected, None, None, None


def _by_motion(image: Tensor, by_image: Tensor, nearness: Tensor, axis: int) -> Tensor:
    """The loss's gradient by each sample's motion along one axis: (B, H, W)."""

    def pair(values: Tensor) -> tuple[Tensor, Tensor]:
        return values.narrow(axis, 0, values.shape[axis] - 1), values.narrow(axis, 1, values.shape[axis] - 1)

    # One channel at a time, so that what is computed stays in the processor's cache.
    by_step = image.new_zeros(pair(nearness)[0].shape)
    for channel, by_channel in zip(image, by_image, strict=True):
        by_step.addcmul_(torch.sub(*pair(channel)), torch.add(*pair(by_channel)), value=0.5)
    of_first = torch.sub(*pair(nearness)).sign_().clamp_(min=0).mul_(by_step)
    result = image.new_zeros(nearness.shape)
    pair(result)[0].add_(of_first)
    pair(result)[1].add_(by_step.sub_(of_first))
    return result
