"""Training shapes from the scene, each with the name of its class."""

import dataclasses
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from .shapes import Array, Shape, read_array, read_shape


def classes_of_collection(collection: Any) -> list[tuple[Any, str]]:
    """Each child collection is a class. Meshes outside of any go by their names."""
    members: dict[Any, str] = {}
    for child in collection.children:
        for obj in _meshes(child.all_objects):
            if members.setdefault(obj, child.name) != child.name:
                raise InputError(f"{obj.name}: is in two classes, {members[obj]} and {child.name}")
    return [*members.items(), *classes_by_name(obj for obj in collection.objects if obj not in members)]


def classes_by_name(objects: Iterable[Any]) -> list[tuple[Any, str]]:
    return [(obj, _class_name(obj.name)) for obj in _meshes(objects)]


def shapes_of_keys(obj: Any) -> Iterator[tuple[Shape, str]]:
    """Each shape key at full value on its own, without modifiers."""
    if obj is None or obj.type != "MESH" or not obj.data.shape_keys:
        raise InputError(f"{obj.name}: has no shape keys" if obj else "Select a mesh that has shape keys")
    if obj.data.is_editmode:
        obj.update_from_editmode()
    keys, shape = obj.data.shape_keys, read_shape(obj, use_modifiers=False)
    points = {key.name: read_array(key.points, "co", np.float32, 3) for key in keys.key_blocks}
    for key in keys.key_blocks:
        vertices = points[key.name]
        if keys.use_relative and key != keys.reference_key:
            offset = vertices - points[key.relative_key.name]
            if key.vertex_group in obj.vertex_groups:
                offset *= np.asarray(read_shape(obj, False, key.vertex_group).mask)[:, None]
            vertices = points[keys.reference_key.name] + offset
        yield dataclasses.replace(shape, name=f"{obj.name}: {key.name}", vertices=vertices), _class_name(key.name)


def save_dataset(name: str, examples: list[tuple[Shape, str]], path: Path) -> Path:
    if len(examples) < 2:
        raise InputError(f"{name}: training needs at least two meshes, and there are {len(examples)}")
    first = examples[0][0]
    sides = _sides(first)
    for shape, _ in examples:
        if len(shape.vertices) != len(first.vertices):
            counts = f"has {len(shape.vertices):,} vertices, but {first.name} has {len(first.vertices):,}"
            raise InputError(f"{shape.name}: {counts}; training shapes must be deformed copies of one mesh")
        same_order = np.array_equal(shape.corners, first.corners) and np.array_equal(shape.sizes, first.sizes)
        if not (same_order or np.array_equal(_sides(shape), sides)):
            raise InputError(f"{shape.name}: has as many vertices as {first.name}, but other faces")
        if not np.isfinite(shape.vertices).all():
            raise InputError(f"{shape.name}: has a vertex that is not a finite number")
    class_names, labels = np.unique([label for _, label in examples], return_inverse=True)
    vertices = np.stack([shape.vertices for shape, _ in examples])
    arrays: dict[str, Any] = {"uvs": next(iter(first.uv_maps.values()))} if first.uv_maps else {}
    arrays |= {"name": name, "vertices": vertices, "corners": first.corners, "sizes": first.sizes}
    np.savez(path, labels=labels, class_names=class_names, **arrays)
    return path


def _sides(shape: Shape) -> Array:
    """The polygons' sides, whatever their order and winding: even two new UV spheres differ in face order."""
    following = np.arange(1, len(shape.corners) + 1)
    following[np.cumsum(shape.sizes) - 1] -= shape.sizes
    low, high = np.sort([shape.corners, shape.corners[following]], axis=0).astype(np.int64)
    return np.sort(low << 32 | high)


def _meshes(objects: Iterable[Any]) -> list[Any]:
    return sorted((obj for obj in objects if obj.type == "MESH"), key=lambda obj: obj.name)


def _class_name(name: str) -> str:
    """Smile, Smile.001 and Smile.002 are one class."""
    return re.sub(r"\.\d+$", "", name)
