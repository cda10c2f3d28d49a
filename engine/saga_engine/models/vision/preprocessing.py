"""A model's own resizing, cropping and normalising, in a form that passes gradients."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from saga_engine.errors import InputError


@dataclass(frozen=True)
class Preprocessing:
    """`resize` is the length of the short side, or a height and a width. `crop` is then cut from the middle.

    Where the middle falls between pixels, torchvision rounds to even, and transformers `rounds_down`.
    """

    resize: int | tuple[int, int]
    crop: tuple[int, int] | None = None
    longest: int | None = None
    interpolation: str = "bilinear"
    mean: tuple[float, ...] = (0.0, 0.0, 0.0)
    std: tuple[float, ...] = (1.0, 1.0, 1.0)
    rounds_down: bool = False

    @property
    def short_side(self) -> int:
        return self.resize if isinstance(self.resize, int) else min(self.resize)

    def for_size(self, size: int) -> "Preprocessing":
        """The same, for a model that is to see pictures whose short side is `size`."""
        if not isinstance(self.resize, int) or self.crop is not None:
            raise InputError("--input-size: this model takes pictures of one size only")
        return replace(self, resize=size, longest=self.longest and round(self.longest * size / self.resize))

    def resized_shape(self, height: int, width: int) -> tuple[int, int]:
        if not isinstance(self.resize, int):
            return self.resize
        short, long = min(height, width), max(height, width)
        sides = (self.resize, self.resize * long // short)
        if self.longest is not None and sides[1] > self.longest:
            sides = (round(self.longest * short / long), self.longest)
        return sides if height <= width else (sides[1], sides[0])

    def window(self, height: int, width: int) -> tuple[int, int, int, int]:
        """Top, left, height and width of the crop in the resized picture."""
        height, width = self.resized_shape(height, width)
        rows, columns = self.crop or (height, width)
        top, left = (spare // 2 if self.rounds_down else round(spare / 2) for spare in (height - rows, width - columns))
        return top, left, rows, columns

    def in_picture(self, boxes: Tensor, height: int, width: int) -> Tensor:
        """Boxes (..., 4), as centre and size in shares of the model's input, in shares of the whole picture."""
        (top, left, rows, columns), (height, width) = self.window(height, width), self.resized_shape(height, width)
        x, y, across, down = boxes.unbind(-1)
        centre = (left + x * columns) / width, (top + y * rows) / height
        return torch.stack([*centre, across * columns / width, down * rows / height], -1)

    def __call__(self, images: Tensor) -> Tensor:
        """(B, 3, H, W) from 0 to 1. Without gradients it resizes in 8 bits, as the model's own code does."""
        shape = self.resized_shape(*images.shape[2:])
        top, left, rows, columns = self.window(*images.shape[2:])
        if shape != images.shape[2:] and images.requires_grad:
            images = self._resized(images, shape).clamp(0, 1)
        elif shape != images.shape[2:]:
            images = self._resized((images * 255).round().byte().cpu(), shape).to(images) / 255
        images = images[:, :, top : top + rows, left : left + columns]
        planes = zip(images.unbind(1), self.mean, self.std, strict=True)
        return torch.stack([(plane - mean) / std for plane, mean, std in planes], 1)

    def _resized(self, images: Tensor, shape: tuple[int, int]) -> Tensor:
        return torch.nn.functional.interpolate(images, shape, mode=self.interpolation, antialias=True)
