"""From two samples to a pixel's width to pixels, by a Gaussian that matches the default filter of Cycles."""

from typing import Any

import torch
from torch import Tensor

# Along each axis, a pixel blends its own two samples and the nearest of each neighbour.
INNER_TAP, OUTER_TAP = 0.4, 0.1


def filtered(samples: Tensor) -> Tensor:
    """(..., 2H, 2W) -> (..., H, W). The samples at the border are repeated beyond it."""
    return _Halve.apply(_Halve.apply(samples, -2), -1)


class _Halve(torch.autograd.Function):
    """Autograd would fill a tensor of the whole size for each slice."""

    @staticmethod
    def forward(ctx: Any, samples: Tensor, axis: int) -> Tensor:
        ctx.axis = axis
        first, second = _interleaved(samples, axis)
        pixels = (first + second).mul_(INNER_TAP)
        for pixel, sample in zip(_receivers(pixels, axis), _givers(first, second, axis), strict=True):
            pixel.add_(sample, alpha=OUTER_TAP)
        return pixels

    @staticmethod
    def backward(ctx: Any, by_pixels: Tensor) -> tuple[Tensor, None]:
        axis, inner = ctx.axis, INNER_TAP * by_pixels
        by_samples = torch.stack([inner, inner], axis).flatten(axis - 1, axis)
        givers = _givers(*_interleaved(by_samples, axis), axis)
        for pixel, sample in zip(_receivers(by_pixels, axis), givers, strict=True):
            sample.add_(pixel, alpha=OUTER_TAP)
        return by_samples, None


def _interleaved(samples: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    first, second = samples.unflatten(axis, (-1, 2)).unbind(axis)
    return first, second


def _receivers(pixels: Tensor, axis: int) -> tuple[Tensor, ...]:
    """All pixels but the last, the last, the first, and all but the first."""
    rest = pixels.shape[axis] - 1
    return *pixels.split([rest, 1], axis), *pixels.split([1, rest], axis)


def _givers(first: Tensor, second: Tensor, axis: int) -> tuple[Tensor, ...]:
    """The samples that the outer taps of the `_receivers` read."""
    rest = first.shape[axis] - 1
    (start, following), (preceding, end) = first.split([1, rest], axis), second.split([rest, 1], axis)
    return following, end, start, preceding
