"""Geomview's OFF, as text."""

import re
from pathlib import Path

import numpy as np

from saga_engine.arrays import Array
from saga_engine.files.limits import MAX_POLYGONS, MAX_VERTICES, BadContent, check_count
from saga_engine.files.meshes import text as words
from saga_engine.files.meshes.checks import checked_mesh, colour_bytes, whole_numbers
from saga_engine.files.meshes.memo import Memo
from saga_engine.geometry.mesh import Mesh

# The counts may follow without a line end, as they do in ModelNet.
_HEADER = re.compile(rb"\s*(ST)?(C)?(N)?OFF\s*(\d{1,20}) +(\d{1,20})(?: +(\d{1,20}))? *\n")


def read(path: Path, memo: Memo) -> Mesh:
    data = path.read_bytes()
    if re.match(rb"\w{0,4}OFF +BINARY", data):
        raise BadContent("is binary OFF, which is not supported; save it as text OFF or as PLY")
    text = re.sub(rb"#[^\n]*", b"", words.plain_text(data))
    if not (header := _HEADER.match(text)):
        raise BadContent("does not start with OFF and the numbers of vertices and faces")
    vertex_count, face_count, edge_count = (int(count or 0) for count in header.groups()[3:])
    check_count(vertex_count, MAX_VERTICES, "vertices")
    check_count(face_count, MAX_POLYGONS, "polygons")
    lines = words.filled_lines(text[header.end() :])
    face_lines, edge_lines = lines[vertex_count:][:face_count], lines[vertex_count + face_count :]
    lists_edges = len(edge_lines) == edge_count and (words.word_counts(edge_lines) <= 3).all()
    if len(lines) != vertex_count + face_count and not (edge_lines and lists_edges):
        raise BadContent(
            f"declares {vertex_count:,} vertices and {face_count:,} faces but has {len(lines):,} lines for them: "
            "it is cut short or its header is wrong"
        )
    rows = words.table(lines[:vertex_count], 3, "vertices")
    corners, sizes = memo.parse("faces", _faces, face_lines)
    has_uvs, has_colours, has_normals = header.groups()[:3]
    colours = rows[:, 6:9] if has_normals else rows[:, 3:6]
    # An index out of range is reported by the check.
    uvs = rows[:, -2:].take(corners, axis=0, mode="clip") if has_uvs and rows.shape[1] >= 5 else None
    return checked_mesh(rows[:, :3], corners, sizes, uvs, colours if has_colours and colours.shape[1] == 3 else None)


def _faces(lines: list[bytes]) -> tuple[Array, Array]:
    """A line is a size, that many indices, and perhaps a colour."""
    values, lengths = words.numbers(b"\n".join(lines), "faces"), words.word_counts(lines)
    if len(values) != lengths.sum():
        raise BadContent("its faces are not made of numbers")
    starts = np.cumsum(lengths) - lengths
    sizes = whole_numbers(values[starts], "polygon sizes")
    if (wrong := (sizes < 0) | (sizes >= lengths)).any():
        raise BadContent(f"face {wrong.argmax()} (counting from 0) lists fewer corners than it declares")
    return whole_numbers(values[words.runs(starts + 1, sizes)], "vertex indices"), sizes


def write(path: Path, mesh: Mesh) -> None:
    keyword, line, rows = "OFF", words.EXACT * 3, mesh.vertices
    if mesh.colours is not None:
        keyword, line, rows = "COFF", line + " %d %d %d 255", np.hstack([rows, colour_bytes(mesh.colours)])
    header = f"{keyword}\n{mesh.vertex_count} {len(mesh.sizes)} 0\n"
    faces = words.print_polygons("{}", " %d", mesh.corners, mesh.sizes)
    path.write_bytes((header + words.print_rows(line.lstrip(), rows) + faces).encode("ascii"))
