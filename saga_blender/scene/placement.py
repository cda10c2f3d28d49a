"""Where new objects go, what they are called, and how the viewport finds them."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import bpy
import numpy as np
from mathutils import Euler, Matrix

from .shapes import Array, Shape, new_mesh

NAME_BYTES = 63
# Anything this much larger than the new objects is scenery, such as a floor, and is not in their way.
SCENERY_FACTOR = 20
GIZMO_PIXELS = 60
FRONT = Euler((np.pi / 2, 0, 0))


def free_stem(wanted: str, endings: Iterable[str]) -> str:
    """A start for names with these endings that Blender will neither cut short nor number."""
    endings = list(endings)
    room = NAME_BYTES - max(map(len, endings)) - len(" 1000")
    short = wanted.encode()[:room].decode(errors="ignore")
    stems = itertools.chain([short], (f"{short} {number}" for number in itertools.count(2)))
    return next(stem for stem in stems if not any(stem + ending in bpy.data.objects for ending in endings))


def box_of(points: Array, matrix: Array) -> Array:
    """The lowest and the highest corner in world space: (2, 3)."""
    world = matrix[:3, :3] @ points.T
    return np.array([world.min(axis=1), world.max(axis=1)]) + matrix[:3, 3]


def world_matrix(obj: Any) -> Array:
    bpy.context.view_layer.update()
    return np.array(obj.matrix_world)


def object_box(obj: Any) -> Array:
    return box_of(np.array(obj.bound_box), np.array(obj.matrix_world))


def joint_box(objects: Iterable[Any]) -> Array:
    bpy.context.view_layer.update()
    return box_of(np.concatenate([object_box(obj) for obj in objects if obj.type in ("MESH", "FONT")]), np.eye(4))


def shift_to_free_space(box: Array, gap: float) -> Array:
    """The step to the right after which, seen from the front, the box covers no visible object."""
    bpy.context.view_layer.update()
    reach = SCENERY_FACTOR * np.ptp(box, axis=0).max()
    others = [object_box(obj) for obj in bpy.context.view_layer.objects if obj.type == "MESH" and obj.visible_get()]
    step = 0.0
    for low, high in sorted(others, key=lambda other: other[0, 0]):
        level = low[2] <= box[1, 2] and high[2] >= box[0, 2] and (high - low).max() < reach
        if level and low[0] < box[1, 0] + step and high[0] > box[0, 0] + step:
            step = high[0] - box[0, 0] + gap
    return np.array([step, 0, 0])


def moved(matrix: Array, step: Array) -> Array:
    result = matrix.copy()
    result[:3, 3] += step
    return result


def add_object(name: str, data: Any, matrix: Array, collection: Any) -> Any:
    obj = bpy.data.objects.new(name, data)
    collection.objects.link(obj)
    obj.matrix_world = Matrix(matrix.tolist())
    linear = matrix[:3, :3]
    if not np.allclose(np.array(obj.matrix_basis)[:3, :3], linear, atol=1e-4 * np.abs(linear).max()):
        # The shear that an unevenly scaled parent gives can only be held under a parent.
        obj.parent = add_object(f"{name} anchor", None, moved(np.eye(4), matrix[:3, 3]), collection)
        obj.parent.empty_display_size = 0.01
        obj.matrix_basis = Matrix()
        obj.matrix_parent_inverse = Matrix(moved(matrix, -matrix[:3, 3]).tolist())
    return obj


def add_shape(shape: Shape) -> Any:
    """A new object for the shape, at its own place or the first free one to the right."""
    box = box_of(shape.vertices, shape.matrix)
    step = shift_to_free_space(box, gap=np.ptp(box, axis=0).max() / 2)
    name = free_stem(shape.name, [""])
    collection = bpy.context.collection if bpy.context.collection.is_editable else bpy.context.scene.collection
    return add_object(name, new_mesh(name, shape), moved(shape.matrix, step), collection)


def make_only_selected(obj: Any) -> None:
    if bpy.context.mode == "OBJECT" and obj.visible_get():
        for other in bpy.context.view_layer.objects.selected[:]:
            other.select_set(False)
        obj.select_set(True)
        bpy.context.view_layer.objects.active = obj


def viewports() -> Iterator[Any]:
    """The 3D areas on screen. Without a window, those that the saved file will show."""
    screens = bpy.data.screens if bpy.app.background else [w.screen for w in bpy.context.window_manager.windows]
    return (area for screen in screens for area in screen.areas if area.type == "VIEW_3D")


def look_at(objects: Iterable[Any]) -> None:
    """Show the objects from the front, in the part of each viewport that the sidebar leaves free."""
    box = joint_box(objects)
    width, _, height = box[1] - box[0]
    for area in viewports():
        space = area.spaces.active
        view = space.region_3d
        if view is None or view.view_perspective == "CAMERA":
            continue
        covered = {region.type: region.width for region in area.regions}
        left, right = covered.get("TOOLS", 0), covered.get("UI", 0) + GIZMO_PIXELS
        pixel = 1.15 * max(width / max(area.width - left - right, 100), height / max(area.height - 80, 100))
        # Without perspective, shapes side by side are seen from the same angle.
        view.view_perspective, view.view_rotation = "ORTHO", FRONT.to_quaternion()
        view.view_location = box.mean(axis=0) + [pixel * (right - left) / 2, 0, 0]
        # A viewport's sensor is 72 mm wide, along its longer side.
        view.view_distance = pixel * max(area.width, area.height) * space.lens / 72
