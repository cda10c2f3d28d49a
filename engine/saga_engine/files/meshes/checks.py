"""What every reader passes its arrays through to get a sound mesh."""

import numpy as np

from saga_engine.arrays import Array
from saga_engine.files.limits import MAX_CORNERS, MAX_POLYGONS, BadContent, check_count, check_positions_shape
from saga_engine.geometry.mesh import Mesh

# So that a check's temporary stays in the processor's cache.
VALUES_AT_ONCE = 2**18


def checked_mesh(
    vertices: Array, corners: Array, sizes: Array, uvs: Array | None = None, colours: Array | None = None
) -> Mesh:
    """`uvs` has a row per corner or per vertex. `colours` is RGB or RGBA, up to 1 or its integer type's range."""
    check_positions_shape(vertices.shape)
    count = vertices.shape[-2]
    corners, sizes = _checked_polygons(corners, sizes, count)
    vertices = _single(vertices)
    check_finite(vertices)
    return Mesh(
        vertices,
        corners,
        sizes,
        None if uvs is None else _corner_uvs(uvs, corners, count),
        None if colours is None else _unit_colours(colours, count),
    )


def check_finite(vertices: Array) -> None:
    values = vertices.reshape(-1)
    for start in range(0, len(values), VALUES_AT_ONCE):
        finite = np.isfinite(values[start : start + VALUES_AT_ONCE])
        if not finite.all():
            shape, vertex = divmod((start + int(finite.argmin())) // 3, vertices.shape[-2])
            place = f"vertex {vertex}" + (f" of shape {shape}" if vertices.ndim == 3 else "")
            raise BadContent(f"{place} (counting from 0) is not finite: it is NaN, infinite or past float32's range")


def flatten_faces(faces: Array) -> tuple[Array, Array]:
    """Corners and sizes of polygons given as (m, k)."""
    if faces.size == 0:
        raise BadContent("has no faces")
    if faces.ndim != 2:
        raise BadContent(f"its faces have the shape {faces.shape}, but (faces, corners) is needed")
    return faces.ravel(), np.full(len(faces), faces.shape[1])


def whole_numbers(values: Array, what: str) -> Array:
    """As int64. MATLAB and others store indices as floats."""
    if values.dtype.kind not in "biuf":
        raise BadContent(f"its {what} are not numbers")
    with np.errstate(invalid="ignore"):
        whole = values.astype(np.int64, copy=False)
        if values.dtype.kind == "f" and (whole != values).any():
            raise BadContent(f"its {what} are not all whole numbers")
    return whole


def _checked_polygons(corners: Array, sizes: Array, vertex_count: int) -> tuple[Array, Array]:
    if sizes.size == 0:
        raise BadContent("has no faces")
    check_count(sizes.size, MAX_POLYGONS, "polygons")
    check_count(corners.size, MAX_CORNERS, "polygon corners")
    corners, sizes = whole_numbers(corners, "vertex indices"), whole_numbers(sizes, "polygon sizes")
    if sizes.min() < 3:
        raise BadContent(f"face {sizes.argmin()} (counting from 0) has {sizes.min()} corners, and 3 are needed")
    if corners.ndim != 1 or sizes.ndim != 1 or sizes.max() > len(corners) or sizes.sum() != len(corners):
        raise BadContent(f"its polygon sizes do not add up to its {corners.size:,} corners")
    if corners.min() < 0 or corners.max() >= vertex_count:
        index = corners.min() if corners.min() < 0 else corners.max()
        raise BadContent(
            f"a face's vertex index is out of range: it is {index} (counting from 0), "
            f"but there are {vertex_count:,} vertices"
        )
    return corners, sizes


def _single(values: Array) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):
        return np.ascontiguousarray(values, np.float32)


def _corner_uvs(uvs: Array, corners: Array, vertex_count: int) -> Array:
    if uvs.dtype.kind not in "iuf" or uvs.shape[-1:] != (2,) or uvs.size not in (2 * len(corners), 2 * vertex_count):
        raise BadContent(f"its UVs have the shape {uvs.shape}, but two numbers per corner or vertex are needed")
    uvs = _single(uvs).reshape(-1, 2)
    # Exporters write NaN for corners that were never unwrapped, which says nothing against the shape.
    return np.where(np.isfinite(uvs), uvs, np.float32(0))[slice(None) if len(uvs) == len(corners) else corners]


def _unit_colours(colours: Array, vertex_count: int) -> Array:
    if colours.dtype.kind not in "iuf" or colours.shape not in ((vertex_count, 3), (vertex_count, 4)):
        raise BadContent(f"its colours have the shape {colours.shape}, but three numbers per vertex are needed")
    values = np.nan_to_num(_single(colours[:, :3]))
    if colours.dtype.kind == "u" and colours.dtype.itemsize <= 2:
        values /= np.iinfo(colours.dtype).max
    elif values.max() >= 2:
        values /= 255
    return values.clip(0, 1)


def colour_bytes(colours: Array) -> Array:
    return np.rint(colours.clip(0, 1) * 255).astype(np.uint8)
