"""Normals, areas and mean curvature of a batch of meshes, with their hand-written derivative."""

from functools import cached_property

from torch import Tensor

from saga_engine.geometry.planes import add_cross, cross, dot, length
from saga_engine.geometry.surface import Surface


class Triangles:
    """A surface in P poses, given by its `sides` (3, 2m, P). Quantities are computed when first used."""

    def __init__(self, surface: Surface, sides: Tensor) -> None:
        self.surface, self.sides = surface, sides
        self.first, self.second = _halves(sides)
        crossed = cross(self.first, self.second)
        self.double_areas = length(crossed)
        self.normals = crossed / self.double_areas

    @classmethod
    def of(cls, surface: Surface, planes: Tensor) -> "Triangles":
        return cls(surface, surface.sides(planes))

    def shifted(self, shift: Tensor) -> "Triangles":
        """Adding to the sides keeps digits of a small shift that adding to the vertices would round away."""
        return Triangles(self.surface, self.surface.sides(shift).add_(self.sides))

    @cached_property
    def vertex_areas(self) -> Tensor:
        """A third of the area around each vertex: (n, P)."""
        return self.surface.face_sum(self.double_areas) / 6

    @cached_property
    def inverse_areas(self) -> Tensor:
        """One over the vertex areas, and zero at vertices without a face."""
        return self.vertex_areas.reciprocal().nan_to_num(posinf=0)

    @cached_property
    def area_gradient(self) -> Tensor:
        """Gradient of the total area, (3, n, P). It equals the cotangent Laplacian of the positions."""
        by_side = self.sides.new_zeros(self.sides.shape)
        add_cross(_halves(by_side)[0], self.second, self.normals, 0.5)
        add_cross(_halves(by_side)[1], self.normals, self.first, 0.5)
        return self.surface.sides.transposed(by_side)

    @cached_property
    def area_gradient_length(self) -> Tensor:
        return length(self.area_gradient)

    @cached_property
    def mean_curvature(self) -> Tensor:
        """Length of the mean-curvature vector, 2|H|: (n, P)."""
        return self.area_gradient_length * self.inverse_areas

    def curvature_adjoints(self, by_curvature: Tensor) -> tuple[Tensor, Tensor]:
        """Turn a loss's gradient by curvature into its gradients by `area_gradient` and by `vertex_areas`."""
        per_area = by_curvature * self.inverse_areas
        return self.area_gradient * (per_area / self.area_gradient_length), -per_area * self.mean_curvature

    def pull_back(self, by_normals: Tensor, by_curvature: tuple[Tensor, Tensor] | None = None) -> Tensor:
        """A loss's gradient by the sides, (3, 2m, P). It overwrites `by_normals`, the gradient by the normals.

        `by_curvature` holds the two `curvature_adjoints`, carried to the faces: the first as differences along the
        sides, the second summed over the corners.
        """
        by_sides = by_normals.new_zeros(3, self.sides.shape[1], by_normals.shape[2])
        by_first, by_second = _halves(by_sides)
        if by_curvature is not None:
            along_first, along_second = _halves(by_curvature[0])
            add_cross(by_first, along_second, self.normals, 0.5)
            add_cross(by_second, self.normals, along_first, 0.5)
            add_cross(add_cross(by_normals, along_first, self.second, 0.5), self.first, along_second, 0.5)
        by_cross = by_normals.addcmul_(self.normals, dot(self.normals, by_normals), value=-1).div_(self.double_areas)
        if by_curvature is not None:
            by_cross.addcmul_(self.normals, by_curvature[1], value=1 / 6)
        add_cross(by_first, self.second, by_cross)
        add_cross(by_second, by_cross, self.first)
        return by_sides


def _halves(sides: Tensor) -> tuple[Tensor, Tensor]:
    count = sides.shape[1] // 2
    return sides[:, :count], sides[:, count:]


def distortion_map(moved: Triangles, clean: Triangles) -> Tensor:
    """The absolute change of mean curvature at each vertex: (n, P)."""
    return (moved.mean_curvature - clean.mean_curvature).abs()


def distortion(moved: Triangles, clean: Triangles) -> Tensor:
    """The paper's delta: the distortion map, averaged by the clean mesh's area: (P,)."""
    return (distortion_map(moved, clean) * clean.vertex_areas).sum(0) / clean.vertex_areas.sum(0)
