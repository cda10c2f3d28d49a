"""The pairs of a run, from the command line: one, a folder, a collection or a CSV list."""

import argparse
import csv
import dataclasses
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import bpy

from ..errors import InputError
from ..scene.shapes import Shape, read_shape

MESH_SUFFIXES = {".obj", ".ply", ".off", ".stl", ".glb", ".gltf", ".npz"}
COLUMNS = ("source", "target", "target_class")


@dataclass(frozen=True)
class Pair:
    """A mesh is a file that is yet to be read, or an object's shape. A pair with a `fault` fails in its turn."""

    name: str
    source: Path | Shape | None
    target: Path | Shape | None
    target_class: str | None
    fault: str | None = None


def is_many(arguments: argparse.Namespace) -> bool:
    return bool(arguments.pairs or arguments.collection or (arguments.source and arguments.source.is_dir()))


def pairs_of(arguments: argparse.Namespace) -> list[Pair]:
    target = _object_shape(arguments.target_object, arguments) if arguments.target_object else arguments.target
    common = Pair("", None, target, arguments.target_class)
    if not is_many(arguments):
        source = arguments.source or _object_shape(arguments.object, arguments, arguments.protect)
        return [dataclasses.replace(common, name=arguments.object or arguments.source.stem, source=source)]
    if arguments.pairs:
        pairs = _listed(arguments.pairs, common)
    elif arguments.collection:
        pairs = _in_collection(arguments, common)
    else:
        files = [file for file in sorted(arguments.source.iterdir()) if file.suffix.lower() in MESH_SUFFIXES]
        files = [file for file in files if not file.name.startswith(".")]
        pairs = [dataclasses.replace(common, name=file.stem, source=file) for file in files]
    if not pairs:
        raise InputError(f"{arguments.pairs or arguments.collection or arguments.source}: holds no meshes")
    return _with_file_names(pairs)


def _object_shape(name: str, arguments: argparse.Namespace, mask_group: str = "") -> Shape:
    if name not in bpy.context.scene.objects:
        raise InputError(f"{bpy.data.filepath or 'The start-up scene'}: has no object {name}")
    return read_shape(bpy.context.scene.objects[name], not arguments.no_modifiers, mask_group)


def _in_collection(arguments: argparse.Namespace, common: Pair) -> list[Pair]:
    if arguments.collection not in bpy.data.collections:
        raise InputError(f"{bpy.data.filepath or 'The start-up scene'}: has no collection {arguments.collection}")
    meshes = [obj.name for obj in bpy.data.collections[arguments.collection].all_objects if obj.type == "MESH"]
    pairs = []
    for name in sorted(set(meshes) - {arguments.target_object}):
        try:
            source = _object_shape(name, arguments, arguments.protect)
            pairs.append(dataclasses.replace(common, name=name, source=source))
        except InputError as error:
            pairs.append(dataclasses.replace(common, name=name, fault=str(error)))
    return pairs


def _listed(path: Path, common: Pair) -> list[Pair]:
    """Paths are relative to the list. A row that names no target takes the command line's."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.reader(file, skipinitialspace=True, strict=True)
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader if "".join(row).strip()]
    except (OSError, UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path}: cannot be read as UTF-8 CSV ({getattr(error, 'strerror', error)})") from error
    header = [cell.lower() for cell in rows[0][1]] if rows else []
    if "source" not in header or any(header.count(column) > 1 for column in COLUMNS):
        raise InputError(f"{path}: the first line must name the columns once, with commas: {','.join(COLUMNS)}")
    pairs = []
    for line, row in rows[1:]:
        source, target, target_class = (dict(zip(header, row, strict=False)).get(column) for column in COLUMNS)
        if not source or any(row[len(header) :]):
            fault = f"{path}: line {line} has {'more cells than the first line' if source else 'no source'}"
            pairs.append(dataclasses.replace(common, name=f"line-{line}", fault=fault))
        elif target or target_class:
            name = f"{Path(source).stem}-to-{Path(target).stem if target else target_class}"
            pairs.append(
                Pair(name, path.parent / source, path.parent / target if target else None, target_class or None)
            )
        else:
            pairs.append(dataclasses.replace(common, name=Path(source).stem, source=path.parent / source))
    return pairs


def _with_file_names(pairs: list[Pair]) -> list[Pair]:
    """Names that are safe and distinct on every file system."""
    seen: Counter[str] = Counter()
    named = []
    for pair in pairs:
        name = "".join(c if c.isalnum() or c in "-_" else "_" for c in pair.name)[:60]
        # On Windows, `aux.blend` is a device.
        name = re.sub(r"(?i)^(con|prn|aux|nul|com\d|lpt\d)$", r"\1_", name)
        seen[name.casefold()] += 1
        count = seen[name.casefold()]
        named.append(dataclasses.replace(pair, name=name if count == 1 else f"{name}.{count}"))
    return named
