"""Changes of colour, in sRGB values: per vertex, per face, or per texel of an image."""

from dataclasses import replace
from functools import cached_property
from typing import Literal

import torch
from torch import Tensor

from saga_engine.geometry.surface import Surface
from saga_engine.geometry.topology import first_coincident
from saga_engine.linalg.cholesky import SparseCholesky
from saga_engine.meshadv.diffusion import diffusion
from saga_engine.render.colour import to_linear, to_srgb
from saga_engine.render.raster import take
from saga_engine.render.scene import Body, Paint
from saga_engine.render.vectors import face_vectors, summed

Carrier = Literal["vertices", "faces", "image"]

REACH_PIXELS = 1.0
STEP_RMS, STEP_MOST = 0.006, 0.05


class TextureChange:
    """A change has a row per vertex, face or texel. `pixel` is the width of a pixel on the subject.

    The carrier is "image" just where the body's paint is one. `polygons` (m,) join triangles to one face.
    """

    paper_rate = 1e-2

    def __init__(
        self, body: Body, pixel: float, limit: float, carrier: Carrier, polygons: Tensor | None = None
    ) -> None:
        paint, corners = body.paint, body.corners
        self.clean, self.limit, self.carrier, self._pixel = body, limit, carrier, pixel
        self._owner = torch.as_tensor(first_coincident(body.vertices.cpu().numpy()), device=corners.device)
        self._welded = take(self._owner, corners)
        self._places = torch.arange(corners.numel(), device=corners.device).view_as(corners)
        self._polygons = self._places[0] if polygons is None else polygons
        if carrier == "image":
            self._base = to_srgb(paint.colours).flatten(0, 1)
            self._rows = torch.arange(len(self._base), device=corners.device)
        else:
            index = torch.zeros_like(corners) if paint.index is None else paint.index
            self._base = to_srgb(paint.colours)[index.flatten()]
            self._rows = (self._welded if carrier == "vertices" else self._polygons.expand_as(corners)).flatten()
        self.none = self._base.new_zeros(int(self._rows.max()) + 1 if carrier != "vertices" else len(self._owner), 3)
        # A row's change is clamped where it would take all the colours that it acts on out of range.
        spread = self._rows[:, None].expand(-1, 3)
        self._low = -self.none.scatter_reduce(0, spread, self._base, "amax", include_self=False)
        self._high = self.none.scatter_reduce(0, spread, 1 - self._base, "amax", include_self=False)

    def colours(self, change: Tensor) -> Tensor:
        """In sRGB, per texel, or per corner in the order of a flattened (3, m)."""
        return (self._base + change.index_select(0, self._rows)).clamp(0, 1)

    def body(self, change: Tensor) -> Body:
        linear, paint = to_linear(self.colours(change)), self.clean.paint
        if self.carrier == "image":
            return replace(self.clean, paint=replace(paint, colours=linear.view_as(paint.colours)))
        return replace(self.clean, paint=Paint(linear, self._places))

    def smoothed(self, gradient: Tensor) -> Tensor:
        if self.carrier == "vertices":
            return self._diffusion.solve(gradient)
        if self.carrier == "faces":
            at_vertices = self._diffusion.solve(summed(gradient[self._polygons].T, self._welded, len(self._owner)).T)
            return gradient.index_add(0, self._polygons, at_vertices[self._welded].mean(0) / 3)
        image = gradient.view_as(self.clean.paint.colours).permute(2, 0, 1)
        for window in ((1, self._texel_window), (self._texel_window, 1)) * 2:
            image = torch.nn.functional.avg_pool2d(image, window, 1, (window[0] // 2, window[1] // 2))
        return image.flatten(1).T

    def stepped(self, change: Tensor, direction: Tensor, length: float) -> Tensor:
        step = (direction * (STEP_RMS / (direction.square().mean().sqrt() + 1e-30))).clamp(-STEP_MOST, STEP_MOST)
        proposed = (change + length * step).clamp(self._low, self._high)
        while (size := self.size(proposed)) > self.limit:
            proposed *= 0.995 * self.limit / size
        return proposed

    def untangled(self, change: Tensor) -> Tensor:
        return change

    def shrunk(self, change: Tensor, factor: float) -> Tensor:
        return change * factor

    def size(self, change: Tensor) -> float:
        """The root mean square change of colour."""
        return float((self.colours(change) - self._base).square().mean().sqrt())

    def paper_penalty(self, change: Tensor, images: Tensor) -> Tensor:
        """The 2D Laplacian loss: squared differences between 4-connected pixels, as a mean per picture."""
        return (images.diff(dim=2).square().sum() + images.diff(dim=3).square().sum()) / images[:, 0].numel()

    def measures(self, change: Tensor) -> dict[str, float]:
        most = (self.colours(change) - self._base).abs().max()
        return {"colour_change": self.size(change), "max_colour_change": float(most)}

    @cached_property
    def _diffusion(self) -> SparseCholesky:
        edges = Surface(self._welded.T.cpu().numpy(), len(self._owner)).edges
        return diffusion(self.clean.vertices.cpu().numpy(), edges, REACH_PIXELS * self._pixel, self._owner.device)

    @cached_property
    def _texel_window(self) -> int:
        """An odd number of texels that spans about two pixels."""
        paint = self.clean.paint
        assert paint.uvs is not None
        flat = torch.nn.functional.pad(paint.uvs, (0, 0, 0, 1))
        texels = face_vectors(flat, self._places).norm(dim=0).sum() * len(self._base)
        area = face_vectors(self.clean.vertices.T, self.clean.corners).norm(dim=0).sum()
        return min(2 * round(REACH_PIXELS * self._pixel * float(texels / area) ** 0.5) + 1, 63)
