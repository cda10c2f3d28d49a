"""The scene as the engine's renderer can draw it. It need only be close: Cycles corrects each picture."""

import math
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ..errors import InputError
from ..scene.shapes import Array, positions, read_array
from . import cycles, materials
from .stand_in import Subject, rendered_mesh, triangle_loops

MOST_LIGHTS, MOST_SHADOWS = 8, 3
MOST_OTHER_TRIANGLES = 200_000


def export_scene(scene: Any, obj: Any, subdivide: int | None, path: Path) -> Subject:
    arrays = _camera(scene)
    mesh, matrix = rendered_mesh(obj, subdivide), np.array(obj.matrix_world)
    try:
        looks = [materials.look_of(slot.material) for slot in obj.material_slots]
        colours = _colours(mesh, looks)
        subject = Subject(obj.name, obj.session_uid, subdivide, positions(mesh), matrix, triangle_loops(mesh), colours)
        body = _body(mesh, looks, matrix, colours)
    finally:
        bpy.data.meshes.remove(mesh)
    centre = body["vertices"].mean(0)
    world = materials.world_colour(scene.world)
    arrays |= {f"subject_{key}": value for key, value in body.items()}
    arrays |= {f"others_{key}": value for key, value in _others(obj, centre).items()}
    arrays |= {"lights": _lights(centre), "ambient": world, "background": world * (not scene.render.film_transparent)}
    arrays |= {"view_table": cycles.view_table(scene, path.parent), "view_range": [cycles.TABLE_TOE, cycles.TABLE_TOP]}
    for key, value in arrays.items():
        value = np.asarray(value)
        if not np.isfinite(value).all():
            raise InputError(f"{obj.name}: the scene holds numbers that are not finite ({key.replace('_', ' ')})")
        arrays[key] = value.astype(np.int64 if value.dtype.kind == "i" else np.float32)
    np.savez(path, name=obj.name, renderer="Cycles", **arrays)
    return subject


def _camera(scene: Any) -> dict[str, Any]:
    camera = scene.camera
    if camera is None or camera.type != "CAMERA":
        raise InputError(f"{scene.name}: has no camera; add one that looks at the object")
    if camera.data.type not in ("PERSP", "ORTHO") or scene.render.pixel_aspect_x != scene.render.pixel_aspect_y:
        raise InputError(f"{camera.name}: MeshAdv needs a perspective or orthographic camera, and square pixels")
    (width, height), orthographic = cycles.resolution(scene), camera.data.type == "ORTHO"
    projection = np.array(camera.calc_matrix_camera(bpy.context.evaluated_depsgraph_get(), x=width, y=height))
    right, up = projection[:2, 3] / 2 if orthographic else -projection[:2, 2] / 2
    pose = np.array(camera.matrix_world.normalized())
    return {
        "resolution": [width, height],
        "lens": [projection[0, 0] / 2, right, -up * height / width, camera.data.clip_start, orthographic],
        "camera_position": pose[:3, 3],
        "camera_axes": (pose[:3, :3] * cycles.FLIP).T,
    }


def _slots(mesh: Any, looks: list[materials.Look]) -> Array:
    """The material of each polygon."""
    return read_array(mesh.polygons, "material_index", np.int32).clip(0, max(0, len(looks) - 1))


def _colours(mesh: Any, looks: list[materials.Look]) -> Array:
    slots = _slots(mesh, looks).repeat(read_array(mesh.polygons, "loop_total", np.int32))
    colours = np.empty((len(slots), 3), np.float32)
    for slot, look in enumerate(looks or [materials.Look()]):
        colours[slots == slot] = materials.corner_colours(mesh, look)[slots == slot]
    return colours.clip(0, 1)


def _body(mesh: Any, looks: list[materials.Look], matrix: Array, colours: Array) -> dict[str, Array]:
    loops, polygons = triangle_loops(mesh), read_array(mesh.loop_triangles, "polygon_index", np.int32)
    corners = read_array(mesh.loops, "vertex_index", np.int32)
    flat = ~read_array(mesh.polygons, "use_smooth", np.bool_)[polygons, None]
    # The corners of a flat polygon share a normal, and so do those smooth ones at a vertex that have the same one.
    normals = np.rint(read_array(mesh.corner_normals, "vector", np.float32, 3) * 100).astype(np.int64) + 128
    smooth = (corners.astype(np.int64) << 24) + normals @ [1 << 16, 1 << 8, 1]
    groups = np.unique(np.where(flat, -1 - polygons[:, None], smooth[loops]).ravel(), return_inverse=True)[1]
    return {
        "vertices": positions(mesh) @ matrix[:3, :3].T + matrix[:3, 3],
        "triangles": corners[loops],
        "colours": colours[loops],
        "groups": groups.reshape(-1, 3),
        "polygons": polygons,
        "finish": np.array([look.finish for look in looks or [materials.Look()]])[_slots(mesh, looks)[polygons]],
    }


def _others(subject: Any, centre: Array) -> dict[str, Array]:
    """The opaque meshes nearest to the subject, as one."""
    found = []
    for instance in bpy.context.evaluated_depsgraph_get().object_instances:
        obj = instance.object
        if obj.type == "MESH" and obj.original != subject and _is_rendered(instance) and obj.visible_camera:
            matrix = np.array(instance.matrix_world)
            box = np.array(obj.bound_box) @ matrix[:3, :3].T + matrix[:3, 3]
            distance = np.linalg.norm(centre - centre.clip(box.min(0), box.max(0)))
            found.append((distance, obj.data, [slot.material for slot in obj.material_slots], matrix))
    bodies, triangles, vertices, groups = [], 0, 0, 0
    for _, mesh, used, matrix in sorted(found, key=lambda entry: entry[0]):
        if not 0 < len(mesh.loop_triangles) <= MOST_OTHER_TRIANGLES - triangles:
            continue
        looks = [materials.look_of(material and material.original) for material in used]
        if all(look.opaque for look in looks):
            body = _body(mesh, looks, matrix, _colours(mesh, looks))
            bodies.append(body | {"triangles": body["triangles"] + vertices, "groups": body["groups"] + groups})
            triangles, vertices = triangles + len(body["triangles"]), vertices + len(body["vertices"])
            groups += body["groups"].max() + 1
    return {key: np.concatenate([body[key] for body in bodies]) for key in (bodies[0] if bodies else ())}


def _lights(centre: Array) -> Array:
    """A row per light, the brightest at `centre` first: vector, colour, whether it is a point, whether it shades."""
    found = []
    for instance in bpy.context.evaluated_depsgraph_get().object_instances:
        if instance.object.type != "LIGHT" or not _is_rendered(instance):
            continue
        light, matrix = instance.object.data, np.array(instance.matrix_world.normalized())
        colour = np.array(light.color) * light.energy * 2 ** getattr(light, "exposure", 0) / math.pi
        if light.type == "SUN":
            found.append((colour.sum(), matrix[:3, 2], colour, False, light.use_shadow))
            continue
        offset = matrix[:3, 3] - centre
        facing = offset @ matrix[:3, 2] / max(np.linalg.norm(offset), 1e-9)
        if light.type == "AREA":
            colour *= max(facing, 0) / math.pi
        else:
            colour *= (light.type == "POINT" or facing > math.cos(light.spot_size / 2 + 0.1)) / (4 * math.pi)
        found.append((colour.sum() / max(offset @ offset, 1e-9), matrix[:3, 3], colour, True, light.use_shadow))
    brightest = sorted((entry for entry in found if entry[0] > 0), key=lambda entry: -entry[0])[:MOST_LIGHTS]
    rows = [
        [*vector, *colour, point, shades and rank < MOST_SHADOWS]
        for rank, (_, vector, colour, point, shades) in enumerate(brightest)
    ]
    return np.array(rows, np.float32).reshape(-1, 8)


def _is_rendered(instance: Any) -> bool:
    owner = (instance.parent or instance.object).original
    return not owner.hide_render and not all(collection.hide_render for collection in owner.users_collection)
