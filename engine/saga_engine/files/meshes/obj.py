"""Wavefront OBJ. All objects and groups form one mesh, as they share one list of vertices."""

import re
from pathlib import Path

import numpy as np

from saga_engine.arrays import Array
from saga_engine.files.limits import MAX_CORNERS, MAX_POLYGONS, MAX_VERTICES, BadContent, check_count
from saga_engine.files.meshes import text as words
from saga_engine.files.meshes.checks import checked_mesh, whole_numbers
from saga_engine.files.meshes.memo import Memo
from saga_engine.geometry.mesh import Mesh

_VERTEX, _UV, _FACE = (re.compile(rb"\n%s ([^\n#]*)" % keyword) for keyword in (b"v", b"vt", b"f"))
_KEYWORD = re.compile(rb"\n(v|vt|f) ")


def read(path: Path, memo: Memo) -> Mesh:
    text = b"\n" + words.plain_text(path.read_bytes())
    _check_counts(text)
    if b"\\" in text:
        # Only lines of numbers continue: a comment may well end in a Windows folder.
        text = re.sub(rb"\n *(?:v|vt|f) (?:[^\n\\#]*\\ *\n)+", lambda line: re.sub(rb"\\ *\n", b" ", line[0]), text)
    text = re.sub(rb"\n +", b"\n", text)
    first_face = text.find(b"\nf ")
    if first_face < 0:
        raise BadContent("has no faces")
    head, tail = text[:first_face], text[first_face:]
    later_lines, corners, uv_indices, sizes = memo.parse("faces", _faces, tail)
    rows = words.table(_VERTEX.findall(head) + later_lines, 3, "vertices")
    uvs = None
    if uv_indices.any() and (first_uv := text.find(b"\nvt ")) >= 0:
        points = memo.parse("uvs", _uv_points, text[first_uv : text.find(b"\n", text.rfind(b"\nvt ") + 1) + 1 or None])
        places = _absolute(uv_indices, sizes, text, b"vt")
        if places.max() >= len(points) or (places[uv_indices != 0] < 0).any():
            raise BadContent(f"a face's UV index is out of range: there are {len(points):,} UVs")
        uvs = np.append(points, [[0, 0]], axis=0)[places]
    colours = rows[:, 3:6] if rows.shape[1] >= 6 else None
    return checked_mesh(rows[:, :3], _absolute(corners, sizes, text, b"v"), sizes, uvs, colours)


def _check_counts(text: bytes) -> None:
    for keyword, most, things in (
        (b"\nv ", MAX_VERTICES, "vertices"),
        (b"\nf ", MAX_POLYGONS, "polygons"),
        (b"\nvt ", MAX_CORNERS, "UVs"),
    ):
        if len(text) > most * len(keyword):
            check_count(text.count(keyword), most, things)


def _uv_points(text: bytes) -> Array:
    # The second number is optional.
    return words.table([line + b" 0" for line in _UV.findall(text)], 2, "UVs")[:, :2]


def _faces(text: bytes) -> tuple[list[bytes], Array, Array, Array]:
    """The vertex lines among the faces; each corner's vertex and UV as written (0 for none); the polygons' sizes."""
    lines = _FACE.findall(text)
    # Each corner is v, v/vt, v//vn or v/vt/vn.
    joined = (b" \n".join(lines) + b" ").replace(b"//", b"/0/").replace(b"/ ", b"/0 ")
    letters = np.frombuffer(joined, np.uint8)
    blank = letters <= ord(" ")
    ends = np.flatnonzero(blank[1:] & ~blank[:-1])
    check_count(len(ends), MAX_CORNERS, "polygon corners")
    sizes = np.diff(ends.searchsorted(np.flatnonzero(letters == ord("\n"))), prepend=0, append=len(ends))
    fields = 1 + np.diff(np.flatnonzero(letters == ord("/")).searchsorted(ends), prepend=0)
    values = whole_numbers(words.numbers(joined.replace(b"/", b" "), "faces"), "vertex indices")
    if len(values) != fields.sum() or not len(values) or fields.max() > 3:
        raise BadContent("a face's corner is none of v, v/vt, v//vn and v/vt/vn")
    if len(set(fields[len(fields) - sizes[-1] :].tolist())) > 1 or text.endswith(b"\nf"):
        raise BadContent("is cut short in its last face")
    starts = np.cumsum(fields) - fields
    if not values[starts].all():
        raise BadContent("a face uses vertex 0, but OBJ counts from 1")
    uv_indices = np.where(fields > 1, values.take(starts + 1, mode="clip"), 0)
    return _VERTEX.findall(text), values[starts], uv_indices, sizes


def _absolute(indices: Array, sizes: Array, text: bytes, keyword: bytes) -> Array:
    """From 0. A negative index counts back from the latest line of that keyword."""
    if indices.min() >= 0:
        return indices - 1
    keywords = np.array(_KEYWORD.findall(text))
    so_far = np.cumsum(keywords == keyword)[keywords == b"f"].repeat(sizes)
    return np.where(indices < 0, so_far + indices, indices - 1)


def write(path: Path, mesh: Mesh) -> None:
    rows = mesh.vertices if mesh.colours is None else np.hstack([mesh.vertices, mesh.colours])
    parts = [words.print_rows("v" + words.EXACT * rows.shape[1], rows)]
    if mesh.uvs is None:
        parts.append(words.print_polygons("f", " %d", mesh.corners + 1, mesh.sizes))
    else:
        points, places = np.unique(mesh.uvs[:, 0] + 1j * mesh.uvs[:, 1], return_inverse=True)
        parts.append(words.print_rows("vt" + words.EXACT * 2, np.stack([points.real, points.imag], axis=1)))
        parts.append(words.print_polygons("f", " %d/%d", np.stack([mesh.corners, places], axis=1) + 1, mesh.sizes))
    path.write_bytes("".join(parts).encode("ascii"))
