"""What the renderer draws. Colours are linear, and every float tensor but those of the lens can take gradients."""

from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor

from saga_engine.render.raster import take
from saga_engine.render.vectors import dot, face_vectors


@dataclass(frozen=True)
class Paint:
    """`colours` (k, 3), of which `index` (3, m) picks one per corner: so per vertex, per face or per corner.

    With `uvs` (2, 3m), for corners in the order of a flattened (3, m), `colours` is an image (h, w, 3) instead.
    With neither, the first colour covers the whole body.
    """

    colours: Tensor
    index: Tensor | None = None
    uvs: Tensor | None = None


@dataclass(frozen=True)
class Smoothing:
    """Corners (3, m) in one of `count` groups share a normal, to which each adds its face's by its weight (3, m)."""

    groups: Tensor
    count: int
    weights: Tensor

    @classmethod
    def of(cls, vertices: Tensor, corners: Tensor, groups: Tensor) -> "Smoothing":
        """Faces count by their angle at the corner, as in Cycles."""
        places = take(vertices.detach().T, corners)
        areas = face_vectors(vertices.detach().T, corners).norm(dim=0)
        angles = torch.atan2(areas, dot(places.roll(1, 1) - places, places.roll(-1, 1) - places))
        return cls(groups, int(groups.max()) + 1, angles / areas.clamp(min=1e-4 * float(areas.mean()) + 1e-30))


@dataclass(frozen=True)
class Body:
    """Triangles `corners` (3, m) over `vertices` (n, 3). It is flat-shaded without `smoothing`.

    `finish` (3, m) or (3, 1) holds the reflectance head-on, the roughness, and how metallic it is. None is matte.
    """

    vertices: Tensor
    corners: Tensor
    paint: Paint
    smoothing: Smoothing | None = None
    finish: Tensor | None = None


@dataclass(frozen=True)
class Light:
    """A sun that lies along `vector`, or a point at it.

    `colour` is what a white matte face turned to the light shows; for a point, at a distance of 1.
    """

    kind: Literal["sun", "point"]
    vector: Tensor
    colour: Tensor
    shadows: bool = True


@dataclass(frozen=True)
class ViewTransform:
    """Display colours (3, k, k, k), by blue, green and red, for linear values spaced evenly in log2(value + `toe`)."""

    table: Tensor
    toe: float
    top: float


@dataclass(frozen=True)
class Scene:
    """The first of the `bodies` is the subject, on which shadows are sharpest.

    A face with the normal n receives `ambient` (3,) plus `sky` (3, 3) times n from all around.
    `background` is a colour (3, 1, 1) or a photograph (3, H, W). Pictures are sRGB unless there is a `view_transform`.
    """

    bodies: tuple[Body, ...]
    lights: tuple[Light, ...]
    ambient: Tensor
    background: Tensor
    sky: Tensor | None = None
    view_transform: ViewTransform | None = None

    @property
    def subject(self) -> Body:
        return self.bodies[0]

    def with_subject(self, subject: Body) -> "Scene":
        return replace(self, bodies=(subject, *self.bodies[1:]))

    def joined(self) -> tuple[Tensor, Tensor]:
        """All bodies as one: points (3, n) and corners (3, m)."""
        corners, start = [], 0
        for body in self.bodies:
            corners.append(body.corners + start)
            start += len(body.vertices)
        return torch.cat([body.vertices.T for body in self.bodies], 1), torch.cat(corners, 1)


def bounding_sphere(body: Body) -> tuple[Tensor, float]:
    """The centre of the box round the faces, and the distance from it to the farthest of them."""
    points = body.vertices.detach().T
    used = points.new_zeros(points.shape[1], dtype=torch.bool).index_fill_(0, body.corners.flatten(), True)
    # A vertex of no face counts as a corner of the first.
    points = torch.where(used, points, take(points, body.corners[0, :1]))
    centre = (points.amin(1) + points.amax(1)) / 2
    offsets = points - centre[:, None]
    return centre, float(dot(offsets, offsets).max().sqrt())
