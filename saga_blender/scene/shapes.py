"""A mesh object as arrays, in its own local coordinates, and back."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from numpy.typing import NDArray

from ..errors import InputError

Array = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Shape:
    """`corners` holds the vertex of each polygon corner, and `sizes` the number of corners of each polygon."""

    name: str
    vertices: Array
    corners: Array
    sizes: Array
    uv_maps: dict[str, Array] = field(default_factory=dict)
    flat_faces: Array | None = None
    mask: Array | None = None
    matrix: Array = field(default_factory=lambda: np.eye(4))

    def digest(self) -> str:
        """Of all that an attack depends on."""
        arrays = (self.vertices, self.corners, self.sizes, self.mask)
        return hashlib.sha256(b"".join(array.tobytes() for array in arrays if array is not None)).hexdigest()

    def save(self, path: Path) -> Path:
        np.savez(path, name=self.name, vertices=self.vertices, corners=self.corners, sizes=self.sizes)
        return path

    @classmethod
    def load(cls, path: Path, name: str) -> "Shape":
        with np.load(path) as arrays:
            uv_maps = {"UVMap": arrays["uvs"]} if "uvs" in arrays else {}
            poses = arrays["vertices"]
            if poses.ndim == 3 and len(poses) > 1:
                raise InputError(f"{name}: holds {len(poses):,} shapes; for many pairs in one file use `saga attack`")
            vertices = poses.reshape(-1, 3)
            if "corners" in arrays:
                return cls(name, vertices, arrays["corners"], arrays["sizes"], uv_maps)
            return cls(name, vertices, arrays["faces"].ravel(), np.full(len(arrays["faces"]), 3), uv_maps)

    def engine_vertices(self, engine_corners: Array) -> Array:
        """Each vertex's number in the engine, which welds and renumbers a mesh that a file format has split."""
        numbers = np.arange(len(self.vertices))
        numbers[self.corners] = engine_corners
        return numbers


def read_array(items: Any, name: str, dtype: type, width: int = 1) -> Array:
    values: Array = np.empty(len(items) * width, dtype)
    items.foreach_get(name, values)
    return values.reshape(-1, width) if width > 1 else values


def write_array(items: Any, name: str, values: Array, dtype: type = np.float32) -> None:
    items.foreach_set(name, np.ascontiguousarray(values, dtype).ravel())


def positions(mesh: Any) -> Array:
    return read_array(mesh.attributes["position"].data, "vector", np.float32, 3)


def set_positions(mesh: Any, vertices: Array) -> None:
    write_array(mesh.attributes["position"].data, "vector", vertices)
    mesh.update()


def set_attribute(mesh: Any, name: str, kind: str, values: Array) -> None:
    """Write a per-vertex attribute of the kind FLOAT, FLOAT_VECTOR or FLOAT_COLOR."""
    attribute = mesh.attributes.get(name) or mesh.attributes.new(name, kind, "POINT")
    write_array(attribute.data, {"FLOAT": "value", "FLOAT_VECTOR": "vector", "FLOAT_COLOR": "color"}[kind], values)


def find_object(session_uid: int) -> Any:
    """The object, if a scene still has it. Unlike a reference or a name, its number outlasts undo and renaming."""
    return next((obj for obj in bpy.data.objects if obj.session_uid == session_uid and obj.users_scene), None)


def read_shape(obj: Any, use_modifiers: bool = True, mask_group: str = "") -> Shape:
    """The object as the viewport shows it: with its shape keys, the edits of Edit Mode and, if asked, its modifiers."""
    if obj.type != "MESH":
        raise InputError(f"{obj.name}: is a {obj.type.lower()} object, not a mesh")
    if mask_group and mask_group not in obj.vertex_groups:
        raise InputError(f"{obj.name}: has no vertex group {mask_group}")
    with _shown_mesh(obj, use_modifiers) as (mesh, matrix):
        if not mesh.polygons:
            raise InputError(f"{obj.name}: has no faces")
        corners = read_array(mesh.attributes[".corner_vert"].data, "value", np.int32)
        starts = read_array(mesh.polygons, "loop_start", np.int32)
        sharp = mesh.attributes.get("sharp_face")
        return Shape(
            name=obj.name,
            vertices=positions(mesh),
            corners=corners,
            sizes=np.diff(starts, append=len(corners)).astype(np.int32),
            uv_maps={layer.name: read_array(layer.uv, "vector", np.float32, 2) for layer in mesh.uv_layers},
            flat_faces=read_array(sharp.data, "value", np.bool_) if sharp else None,
            mask=_weights(mesh, obj.vertex_groups[mask_group].index) if mask_group else None,
            matrix=np.array(matrix),
        )


def new_mesh(name: str, shape: Shape) -> Any:
    mesh = bpy.data.meshes.new(name)
    mesh.vertices.add(len(shape.vertices))
    mesh.loops.add(len(shape.corners))
    mesh.polygons.add(len(shape.sizes))
    write_array(mesh.attributes["position"].data, "vector", shape.vertices)
    write_array(mesh.attributes[".corner_vert"].data, "value", shape.corners, np.int32)
    write_array(mesh.polygons, "loop_start", np.cumsum(shape.sizes) - shape.sizes, np.int32)
    mesh.update(calc_edges=True)
    for uv_name, uvs in shape.uv_maps.items():
        write_array(mesh.uv_layers.new(name=uv_name, do_init=False).uv, "vector", uvs)
    if shape.flat_faces is not None:
        write_array(mesh.attributes.new("sharp_face", "BOOLEAN", "FACE").data, "value", shape.flat_faces, np.bool_)
    return mesh


@contextmanager
def _shown_mesh(obj: Any, use_modifiers: bool) -> Iterator[tuple[Any, Any]]:
    """The mesh and its world matrix."""
    depsgraph = bpy.context.evaluated_depsgraph_get()
    plain = not (obj.data.is_editmode or obj.data.shape_keys or (use_modifiers and obj.modifiers))
    if plain and obj.visible_get():
        yield obj.data, obj.matrix_world
        return
    stand_in = None
    try:
        if not obj.visible_get() or (obj.modifiers and not use_modifiers):
            # Blender evaluates no hidden object, and the user's own object must keep its modifiers.
            stand_in = obj.copy()
            stand_in.hide_viewport = False
            if not use_modifiers:
                stand_in.modifiers.clear()
            bpy.context.scene.collection.objects.link(stand_in)
            depsgraph.update()
        evaluated = (stand_in or obj).evaluated_get(depsgraph)
        try:
            # Not with `preserve_all_data_layers`, which would start again from the mesh as it was before Edit Mode.
            yield evaluated.to_mesh(), evaluated.matrix_world
        finally:
            evaluated.to_mesh_clear()
    finally:
        if stand_in:
            bpy.data.objects.remove(stand_in)


def _weights(mesh: Any, group: int) -> Array:
    weights = np.zeros(len(mesh.vertices), np.float32)
    for index, vertex in enumerate(mesh.vertices):
        for member in vertex.groups:
            if member.group == group:
                weights[index] = member.weight
    return weights
