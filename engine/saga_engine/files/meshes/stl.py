"""STL, which lists loose triangles. Corners at exactly one place become one vertex."""

import re
from pathlib import Path

import numpy as np

from saga_engine.arrays import Array
from saga_engine.files.limits import MAX_POLYGONS, BadContent, check_count
from saga_engine.files.meshes import text as words
from saga_engine.files.meshes.checks import checked_mesh
from saga_engine.files.meshes.memo import Memo
from saga_engine.geometry.mesh import Mesh
from saga_engine.geometry.topology import weld

_HEADER_BYTES = 84
_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attributes", "<u2")])


def read(path: Path, memo: Memo) -> Mesh:
    data = path.read_bytes()
    # Binary files may start with "solid" too, but their count of triangles always has a zero byte.
    points = _from_text(data) if b"\0" not in data[:1024] and b"solid" in data[:1024].lower() else _from_bytes(data)
    if not len(points):
        raise BadContent("has no faces")
    with np.errstate(over="ignore"):
        points = points.astype(np.float32)
    kept, corners = weld(points)
    return checked_mesh(points[kept], corners, np.full(len(points) // 3, 3))


def _from_bytes(data: bytes) -> Array:
    if len(data) < _HEADER_BYTES:
        raise BadContent("is too short for an STL file")
    count = int.from_bytes(data[80:_HEADER_BYTES], "little")
    check_count(count, MAX_POLYGONS, "triangles")
    held = (len(data) - _HEADER_BYTES) // _TRIANGLE.itemsize
    if held != count:
        raise BadContent(f"declares {count:,} triangles but holds {held:,}: it is cut short or its header is wrong")
    return np.frombuffer(data, _TRIANGLE, count, _HEADER_BYTES)["corners"].reshape(-1, 3)


def _from_text(data: bytes) -> Array:
    text = words.plain_text(data).lower().rstrip()
    if not text[text.rfind(b"\n") + 1 :].replace(b" ", b"").startswith(b"endsolid"):
        raise BadContent("does not end with `endsolid`: it is cut short")
    text = re.sub(rb"solid[^\n]*", b"", text)
    count = text.count(b"endfacet")
    check_count(count, MAX_POLYGONS, "triangles")
    lines = re.findall(rb"vertex ([^\n]*)", text)
    if len(lines) != 3 * count:
        raise BadContent(f"has {len(lines):,} corners for {count:,} triangles")
    return words.table(lines, 3, "vertices")[:, :3]


def write(path: Path, mesh: Mesh) -> None:
    triangles = np.zeros(len(mesh.faces), _TRIANGLE)
    triangles["corners"] = mesh.vertices[mesh.faces]
    first, second, third = triangles["corners"].astype(np.float64).transpose(1, 0, 2)
    normals = np.cross(second - first, third - first)
    triangles["normal"] = normals / np.linalg.norm(normals, axis=1, keepdims=True).clip(np.finfo(np.float64).tiny)
    path.write_bytes(b"binary STL".ljust(80) + len(triangles).to_bytes(4, "little") + triangles.tobytes())
