"""The copy of an object that takes its place in renders."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bmesh
import bpy
import numpy as np

from ..errors import InputError
from ..scene.placement import free_stem
from ..scene.shapes import Array, find_object, positions, read_array, set_positions
from . import materials

ENDING = " adversarial"
FEWEST_TRIANGLES, MOST_TRIANGLES = 2_000, 2_000_000


@dataclass(frozen=True, eq=False)
class Subject:
    """The object as it was when the attack began. `loops` (m, 3) are the polygon corners of its triangles."""

    name: str
    uid: int
    subdivide: int | None
    vertices: Array
    matrix: Array
    loops: Array
    colours: Array

    def find(self) -> Any:
        obj = find_object(self.uid)
        if obj is None or obj.mode != "OBJECT" or not np.array_equal(obj.matrix_world, self.matrix):
            raise InputError(f"{self.name}: was moved, edited or deleted during the attack")
        return obj


def check_object(obj: Any) -> None:
    if obj.type != "MESH":
        raise InputError(f"{obj.name}: is a {obj.type.lower()} object, not a mesh")
    if obj.mode != "OBJECT":
        raise InputError(f"{obj.name}: switch to Object Mode first")
    if not obj.is_editable or not all(collection.is_editable for collection in obj.users_collection):
        raise InputError(f"{obj.name}: is linked from another file; make it local first")
    if obj.hide_render or all(collection.hide_render for collection in obj.users_collection):
        raise InputError(f"{obj.name}: is disabled in renders; enable it, or choose the object that replaced it")
    if obj.name not in bpy.context.view_layer.objects:
        raise InputError(f"{obj.name}: is in a collection that the view layer excludes")
    if not obj.matrix_world.determinant():
        raise InputError(f"{obj.name}: has a scale of zero")


def rendered_mesh(obj: Any, subdivide: int | None) -> Any:
    """A new mesh with the modifiers applied as in a render, split `subdivide` times or as often as it needs."""
    probe = obj.copy()
    try:
        probe.hide_viewport = False
        for modifier in probe.modifiers:
            modifier.show_viewport = modifier.show_render
            if modifier.type in ("SUBSURF", "MULTIRES"):
                modifier.levels = modifier.render_levels
        bpy.context.scene.collection.objects.link(probe)
        depsgraph = bpy.context.evaluated_depsgraph_get()
        mesh = bpy.data.meshes.new_from_object(
            probe.evaluated_get(depsgraph), preserve_all_data_layers=True, depsgraph=depsgraph
        )
    finally:
        bpy.data.objects.remove(probe)
    count = len(mesh.loop_triangles)
    levels = max(0, math.ceil(math.log(FEWEST_TRIANGLES / max(count, 1), 4))) if subdivide is None else subdivide
    if not 0 < count * 4**levels <= MOST_TRIANGLES:
        bpy.data.meshes.remove(mesh)
        raise InputError(
            f"{obj.name}: would have {count * 4**levels:,} triangles; MeshAdv takes 1 to {MOST_TRIANGLES:,}"
        )
    if levels > 0:
        editable: Any = bmesh.new()
        editable.from_mesh(mesh)
        bmesh.ops.triangulate(editable, faces=[face for face in editable.faces if len(face.verts) > 4])
        bmesh.ops.subdivide_edges(editable, edges=editable.edges[:], cuts=2**levels - 1, use_grid_fill=True)
        editable.to_mesh(mesh)
        editable.free()
    return mesh


def triangle_loops(mesh: Any) -> Array:
    return read_array(mesh.loop_triangles, "loops", np.int32, 3)


def add_copy(subject: Subject, change: Path) -> tuple[Any, list[Any]]:
    """Put a changed copy in the object's place. Returns it, and the other data that was made for it."""
    original = subject.find()
    mesh = rendered_mesh(original, subject.subdivide)
    if not np.array_equal(positions(mesh), subject.vertices):
        bpy.data.meshes.remove(mesh)
        raise InputError(f"{subject.name}: was edited during the attack")
    copy, made = original.copy(), [mesh]
    copy.name = mesh.name = free_stem(subject.name, [ENDING]) + ENDING
    copy.modifiers.clear()
    copy.data = mesh
    for collection in original.users_collection:
        collection.objects.link(copy)
    with np.load(change) as arrays:
        if "shift" in arrays:
            set_positions(mesh, subject.vertices + arrays["shift"] @ np.linalg.inv(subject.matrix[:3, :3]).T)
        else:
            colours = subject.colours.copy()
            colours[subject.loops] = arrays["colours"]
            made += materials.recolour(copy, colours, subject.colours)
    original.hide_render = True
    return copy, made


@contextmanager
def standing_in(subject: Subject, change: Path) -> Iterator[None]:
    """A changed copy takes the object's place, for this block only."""
    original = subject.find()
    copy, made = add_copy(subject, change)
    try:
        yield
    finally:
        original.hide_render = False
        bpy.data.batch_remove([copy, *made])
