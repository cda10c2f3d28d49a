"""glTF 2: the triangles of the default scene as one mesh, in world coordinates and without morphs or skins."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from saga_engine.arrays import Array
from saga_engine.files.limits import MAX_CORNERS, MAX_PARTS, MAX_VERTICES, BadContent, check_count, parsing
from saga_engine.files.meshes.checks import checked_mesh, flatten_faces
from saga_engine.files.meshes.gltf_document import Document, write_document
from saga_engine.files.meshes.memo import Memo
from saga_engine.geometry.mesh import Mesh
from saga_engine.geometry.topology import weld

_TRIANGLES, _STRIP, _FAN = 4, 5, 6
# The primitives of a node that share their vertices, and the node's transform.
_Part = tuple[list[dict[str, Any]], Array]


def read(path: Path, memo: Memo) -> Mesh:
    with parsing("glTF"), np.errstate(all="ignore"):
        document = Document(path)
        meshes = [_mesh(document, *part) for part in _parts(document)]
    if not meshes:
        raise BadContent("has no faces")
    starts = np.cumsum([0] + [mesh.vertex_count for mesh in meshes[:-1]])
    uvs = [np.zeros((len(mesh.corners), 2)) if mesh.uvs is None else mesh.uvs for mesh in meshes]
    colours = [np.ones_like(mesh.vertices) if mesh.colours is None else mesh.colours for mesh in meshes]
    return checked_mesh(
        np.concatenate([mesh.vertices for mesh in meshes]),
        np.concatenate([mesh.corners + start for mesh, start in zip(meshes, starts, strict=True)]),
        np.concatenate([mesh.sizes for mesh in meshes]),
        np.concatenate(uvs) if any(mesh.uvs is not None for mesh in meshes) else None,
        np.concatenate(colours) if any(mesh.colours is not None for mesh in meshes) else None,
    )


def _parts(document: Document) -> list[_Part]:
    """Counted before anything is loaded, since a small file can place one mesh very many times."""
    parts: list[_Part] = []
    vertices = corners = primitives = 0
    for mesh, transform in _placed_meshes(document):
        groups: dict[str, list[dict[str, Any]]] = {}
        for primitive in mesh["primitives"]:
            check_count(primitives := primitives + 1, MAX_PARTS, "primitives")
            if primitive.get("mode", _TRIANGLES) in (_TRIANGLES, _STRIP, _FAN):
                groups.setdefault(repr(primitive["attributes"]), []).append(primitive)
                count = document.item("accessors", primitive.get("indices", primitive["attributes"]["POSITION"]))[
                    "count"
                ]
                corners += abs(count) * (1 if primitive.get("mode", _TRIANGLES) == _TRIANGLES else 3)
        for group in groups.values():
            vertices += abs(document.item("accessors", group[0]["attributes"]["POSITION"])["count"])
            parts.append((group, transform))
        check_count(vertices, MAX_VERTICES, "vertices")
        check_count(corners, MAX_CORNERS, "polygon corners")
    return parts


def _placed_meshes(document: Document) -> Iterator[tuple[dict[str, Any], Array]]:
    if not document.tree.get("scenes"):
        yield from ((mesh, np.eye(4)) for mesh in document.tree.get("meshes", ()))
        return
    roots = document.item("scenes", document.tree.get("scene", 0)).get("nodes", [])
    waiting, seen = [(root, np.eye(4)) for root in reversed(roots)], set()
    while waiting:
        index, parent = waiting.pop()
        if index in seen:
            raise BadContent("its nodes do not form a tree")
        seen.add(index)
        check_count(len(seen), MAX_PARTS, "nodes")
        node = document.item("nodes", index)
        if "EXT_mesh_gpu_instancing" in node.get("extensions", ()):
            raise BadContent("uses GPU instances; export it without them")
        transform = parent @ _transform(node)
        if "mesh" in node:
            yield document.item("meshes", node["mesh"]), transform
        waiting += [(child, transform) for child in reversed(node.get("children", []))]


def _transform(node: dict[str, Any]) -> Array:
    if "matrix" in node:
        return np.array(node["matrix"], float).reshape(4, 4).T
    rotation = np.array(node.get("rotation", (0, 0, 0, 1)), float)
    x, y, z, w = rotation / np.linalg.norm(rotation)
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    matrix = np.eye(4)
    matrix[:3, :3] = (np.eye(3) + 2 * w * cross + 2 * cross @ cross) * node.get("scale", 1)
    matrix[:3, 3] = node.get("translation", 0)
    return matrix


def _mesh(document: Document, primitives: list[dict[str, Any]], transform: Array) -> Mesh:
    attributes = primitives[0]["attributes"]
    vertices = document.array(attributes["POSITION"]) @ transform[:3, :3].T + transform[:3, 3]
    faces = np.concatenate([_triangles(document, primitive, len(vertices)) for primitive in primitives])
    if np.linalg.det(transform[:3, :3]) < 0:
        faces = faces[:, [0, 2, 1]]
    uvs = colours = None
    if "TEXCOORD_0" in attributes:
        uvs = _flipped(document.array(attributes["TEXCOORD_0"])).take(faces.ravel(), axis=0, mode="clip")
    if "COLOR_0" in attributes:
        linear = document.array(attributes["COLOR_0"]).clip(0, 1)
        colours = np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    return checked_mesh(vertices, *flatten_faces(faces), uvs, colours)


def _triangles(document: Document, primitive: dict[str, Any], vertex_count: int) -> Array:
    indices = document.array(primitive["indices"])[:, 0] if "indices" in primitive else np.arange(vertex_count)
    mode = primitive.get("mode", _TRIANGLES)
    if mode == _TRIANGLES:
        return indices.reshape(-1, 3)
    i = np.arange(len(indices) - 2)
    return indices[np.stack([i, i + 1 + i % 2, i + 2 - i % 2] if mode == _STRIP else [0 * i, i + 1, i + 2], axis=1)]


def _flipped(uvs: Array) -> Array:
    """glTF's images start at the top."""
    return uvs * (1, -1) + (0, 1)


def write(path: Path, mesh: Mesh) -> None:
    """glTF has one UV per vertex, so a vertex on a seam gets copies, which follow all the mesh's own vertices."""
    source, corners, arrays = np.arange(mesh.vertex_count), mesh.corners, {}
    if mesh.uvs is not None:
        uvs = np.zeros((mesh.vertex_count, 2), mesh.uvs.dtype)
        uvs[corners] = mesh.uvs
        if len(seam := np.flatnonzero((uvs[corners] != mesh.uvs).any(1))):
            kept, copies = weld(np.column_stack([corners[seam], mesh.uvs[seam]]))
            source, uvs = np.append(source, corners[seam[kept]]), np.concatenate([uvs, mesh.uvs[seam[kept]]])
            corners = corners.copy()
            corners[seam] = mesh.vertex_count + copies
        arrays["TEXCOORD_0"] = _flipped(uvs)
    if mesh.colours is not None:
        srgb = mesh.colours[source].clip(0, 1)
        arrays["COLOR_0"] = np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
    arrays["POSITION"] = mesh.vertices[source]
    accessors = [{"count": len(source), "componentType": 5126, "type": f"VEC{a.shape[1]}"} for a in arrays.values()]
    accessors[-1] |= {"min": mesh.vertices.min(0).tolist(), "max": mesh.vertices.max(0).tolist()}
    accessors.append({"count": mesh.faces.size, "componentType": 5125, "type": "SCALAR"})
    blocks = [array.astype("<f4").tobytes() for array in arrays.values()]
    blocks.append(corners[mesh.triangle_corners].astype("<u4").tobytes())
    primitive = {"attributes": {name: index for index, name in enumerate(arrays)}, "indices": len(arrays)}
    tree = {
        "asset": {"version": "2.0"},
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [primitive]}],
        "accessors": [accessor | {"bufferView": index} for index, accessor in enumerate(accessors)],
        "bufferViews": [
            {"buffer": 0, "byteOffset": sum(map(len, blocks[:index])), "byteLength": len(block)}
            for index, block in enumerate(blocks)
        ],
    }
    write_document(path, tree, b"".join(blocks))
