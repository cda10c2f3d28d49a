"""Stanford PLY: text or binary in, binary out."""

from pathlib import Path

import numpy as np

from saga_engine.arrays import Array
from saga_engine.files.limits import BadContent
from saga_engine.files.meshes.checks import checked_mesh, colour_bytes
from saga_engine.files.meshes.memo import Memo
from saga_engine.files.meshes.ply_body import Columns, read_body
from saga_engine.files.meshes.ply_header import read_header
from saga_engine.geometry.mesh import Mesh

_UV_NAMES = ("s t", "u v", "texture_u texture_v", "texture_s texture_t")
_COLOUR_NAMES = ("red green blue", "diffuse_red diffuse_green diffuse_blue", "r g b")


def read(path: Path, memo: Memo) -> Mesh:
    data = path.read_bytes()
    header = read_header(data)
    elements = read_body(data[header.size :], header, memo)
    vertex, face = elements.get("vertex", Columns()), elements.get("face", Columns())
    if (positions := _stacked(vertex, "x y z")) is None:
        raise BadContent("has no vertices with x, y and z")
    if not (indices := next((name for name in ("vertex_indices", "vertex_index") if name in face.lengths), None)):
        raise BadContent("has no faces")
    corners, sizes = face.values[indices], face.lengths[indices]
    uvs = _stacked(vertex, *_UV_NAMES)
    if uvs is not None:
        # An index out of range is reported by the check below.
        uvs = uvs[np.nan_to_num(corners).clip(0, len(uvs) - 1).astype(np.int64)]
    if "texcoord" in face.lengths and np.array_equal(face.lengths["texcoord"], 2 * sizes):
        uvs = face.values["texcoord"].reshape(-1, 2)
    return checked_mesh(positions, corners, sizes, uvs, _stacked(vertex, *_COLOUR_NAMES))


def _stacked(columns: Columns, *spellings: str) -> Array | None:
    for names in map(str.split, spellings):
        if all(name in columns.values and name not in columns.lengths for name in names):
            return np.stack([columns.values[name] for name in names], axis=1)
    return None


def write(path: Path, mesh: Mesh) -> None:
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {mesh.vertex_count}"]
    header += [f"property float {name}" for name in "xyz"]
    vertex = [mesh.vertices.astype("<f4", order="C").view(np.uint8)]
    if mesh.colours is not None:
        header += [f"property uchar {name}" for name in ("red", "green", "blue")]
        vertex.append(colour_bytes(mesh.colours))
    lists = {"int vertex_indices": (mesh.corners.astype("<i4"), mesh.sizes)}
    if mesh.uvs is not None:
        per_vertex = np.zeros((mesh.vertex_count, 2), "<f4")
        per_vertex[mesh.corners] = mesh.uvs
        if np.array_equal(per_vertex[mesh.corners], mesh.uvs):
            header += ["property float s", "property float t"]
            vertex.append(per_vertex.view(np.uint8))
        else:
            # MeshLab's way to hold seams without splitting vertices.
            lists["float texcoord"] = (mesh.uvs.astype("<f4"), 2 * mesh.sizes)
    length_name, length_type = ("uchar", "u1") if 2 * mesh.sizes.max() < 256 else ("uint", "<u4")
    header += [f"element face {len(mesh.sizes)}", *(f"property list {length_name} {name}" for name in lists)]
    fields = []
    for values, lengths in lists.values():
        fields += [(lengths.astype(length_type), np.ones_like(lengths)), (values, lengths)]
    with path.open("wb") as file:
        file.write("\n".join([*header, "end_header\n"]).encode("ascii"))
        file.write(np.hstack(vertex).tobytes())
        file.write(_interleaved(fields).tobytes())


def _interleaved(fields: list[tuple[Array, Array]]) -> Array:
    """The bytes of records. Each field is all its values, and how many of them go to each record."""
    widths = np.stack([counts * values.itemsize for values, counts in fields], axis=1)
    owner = np.tile(np.arange(len(fields), dtype=np.uint8), len(widths)).repeat(widths.ravel())
    records = np.empty(len(owner), np.uint8)
    for index, (values, _) in enumerate(fields):
        records[owner == index] = values.ravel().view(np.uint8)
    return records
