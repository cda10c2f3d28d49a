"""From linear light to what a screen shows, and back."""

import math
from typing import Any

import torch
from torch import Tensor

from saga_engine.render.scene import ViewTransform

KNEE = 0.0031308


def to_srgb(linear: Tensor) -> Tensor:
    return _ToSrgb.apply(linear)


def to_linear(srgb: Tensor) -> Tensor:
    return ((srgb.clamp(min=0.04045) + 0.055) / 1.055) ** 2.4 + (srgb.clamp(max=0.04045) - 0.04045) / 12.92


def displayed(linear: Tensor, transform: ViewTransform | None) -> Tensor:
    """Linear images (B, 3, H, W) in display colours."""
    if transform is None:
        return to_srgb(linear)
    place = (linear.clamp(min=0) / transform.toe).log1p() / math.log1p(transform.top / transform.toe)
    grid = (2 * place - 1).permute(0, 2, 3, 1)[None]
    shown = torch.nn.functional.grid_sample(transform.table[None], grid, padding_mode="border", align_corners=True)
    return shown[0].transpose(0, 1)


class _ToSrgb(torch.autograd.Function):
    """It runs on every pixel of every picture, and autograd takes three times the passes over them."""

    @staticmethod
    def forward(ctx: Any, linear: Tensor) -> Tensor:
        curved = linear.clamp(KNEE, 1)
        power = curved.log().div_(2.4).exp_()
        ctx.save_for_backward(linear, curved, power)
        return linear.clamp(0, KNEE).mul_(12.92).add_(power, alpha=1.055).sub_(0.055 + 12.92 * KNEE)

    @staticmethod
    def backward(ctx: Any, by_srgb: Tensor) -> Tensor:
        linear, curved, power = ctx.saved_tensors
        # Below the knee, the curve's slope at it is within 2% of the straight part's.
        return (power / curved).mul_(1.055 / 2.4).mul_(by_srgb).mul_(linear.clamp(0, 1).eq_(linear))
