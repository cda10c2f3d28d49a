"""From linear light to what a screen shows, and back."""

import math

import torch
from torch import Tensor

from saga_engine.render.scene import ViewTransform


def to_srgb(linear: Tensor) -> Tensor:
    curved = 1.055 * (linear.clamp(0.0031308, 1).log() / 2.4).exp() - 0.055
    return curved + 12.92 * (linear.clamp(0, 0.0031308) - 0.0031308)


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


def eight_bit(images: Tensor) -> Tensor:
    """The values that an image file would keep."""
    return (images.detach().clamp(0, 1) * 255).round() / 255
