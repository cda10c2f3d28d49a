"""Cameras, differentiable in their place and direction. The world's Z axis points up."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor


@dataclass(frozen=True)
class Lens:
    """The picture's size and projection. `focal` is in picture widths, per unit of length if orthographic.

    `shift` moves the optical axis right and down from the picture's centre, in picture widths.
    Nothing closer than `near` is drawn.
    """

    width: int
    height: int
    focal: float = 0.5 / math.tan(math.radians(15))
    orthographic: bool = False
    shift: tuple[float, float] = (0.0, 0.0)
    near: float = 1e-3


@dataclass(frozen=True)
class Camera:
    """B views through one lens: `position` (B, 3), and `axes` (B, 3, 3) whose rows point right, down and ahead."""

    position: Tensor
    axes: Tensor
    lens: Lens

    @classmethod
    def orbit(cls, centre: Tensor, azimuth: Tensor, elevation: Tensor, distance: Tensor, lens: Lens) -> "Camera":
        """Look at `centre`. Angles (B,) are in degrees; azimuth 0 looks from -Y, and 90 from +X."""
        outward = direction(azimuth, elevation)
        right = direction(azimuth + 90, torch.zeros_like(azimuth))
        axes = torch.stack([right, torch.linalg.cross(right, outward), -outward], 1)
        return cls(centre + distance[:, None] * outward, axes, lens)

    def __len__(self) -> int:
        return len(self.position)

    def __getitem__(self, view: int) -> "Camera":
        return replace(self, position=self.position[view, None], axes=self.axes[view, None])

    def __iter__(self) -> Iterator["Camera"]:
        return (self[view] for view in range(len(self)))

    def enlarged(self, factor: int) -> "Camera":
        lens = replace(self.lens, width=self.lens.width * factor, height=self.lens.height * factor)
        return replace(self, lens=lens)

    def turned(self, rotation: Tensor, about: Tensor) -> "Camera":
        """Carried round the point `about` by a rotation matrix, or one per view."""
        position = about + (rotation @ (self.position - about)[..., None])[..., 0]
        return replace(self, position=position, axes=self.axes @ rotation.mT)

    def project(self, points: Tensor) -> Tensor:
        """Points (3, n) to (B, 4, n): column times w, row times w, w, and depth. Pixel centres lie at halves."""
        lens = self.lens
        across, down, depth = (self.axes @ (points - self.position[:, :, None])).unbind(1)
        w = torch.ones_like(depth) if lens.orthographic else depth
        column = (lens.focal * across + (0.5 + lens.shift[0]) * w) * lens.width
        row = (lens.focal * down + (0.5 * lens.height / lens.width + lens.shift[1]) * w) * lens.width
        return torch.stack([column, row, w, depth], 1)


def direction(azimuth: Tensor, elevation: Tensor) -> Tensor:
    """The unit vector from the centre of an orbit to a place on it: (...) -> (..., 3)."""
    azimuth, elevation = azimuth.deg2rad(), elevation.deg2rad()
    return torch.stack([azimuth.sin() * elevation.cos(), -azimuth.cos() * elevation.cos(), elevation.sin()], -1)


def rotation(vector: Tensor) -> Tensor:
    """The matrix that turns about `vector` by its length in degrees: (..., 3) -> (..., 3, 3)."""
    x, y, z = vector.deg2rad().unbind(-1)
    zero = torch.zeros_like(x)
    return torch.linalg.matrix_exp(torch.stack([zero, -z, y, z, zero, -x, -y, x, zero], -1).unflatten(-1, (3, 3)))


def upright(up: str) -> tuple[tuple[int, int, int], ...]:
    """The rotation that stands a mesh whose `up` is y (facing +Z) or z (facing -Y) in the world."""
    return ((1, 0, 0), (0, 0, -1), (0, 1, 0)) if up == "y" else ((1, 0, 0), (0, 1, 0), (0, 0, 1))
