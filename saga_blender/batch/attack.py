"""Attack one pair into a .blend file, or many pairs into a folder of them."""

import argparse
import dataclasses
import sys
from pathlib import Path
from typing import Any

import bpy

from ..engine.runner import Call, Task
from ..errors import InputError, SagaError
from ..outputs import staged
from ..scene import figure, picture, placement
from ..scene.shapes import Shape
from ..tasks import attacking, meshes
from . import record
from .output import check_output, printable, run_task, save_blend
from .pairs import Pair, is_many, pairs_of

ENGINE_OPTIONS = ("victim", "preset", "mode", "strength", "max_shift", "max_distortion", "evolution", "device")
EMBEDDED = ("heads", "bodies", "primitives")
Y_UP_SUFFIXES = (".obj", ".glb", ".gltf")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--source", type=Path, help="a mesh file, or a folder of them")
    add("--object", help="a mesh object of the opened .blend file")
    add("--collection", help="every mesh in a collection of the opened .blend file")
    add("--pairs", type=Path, help="a CSV file with the columns source, and target or target_class")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--target", type=Path, help="a mesh file")
    add("--target-object", help="a mesh object of the opened .blend file")
    add("--target-class", help="the victim's nearest shape of this class")
    add = parser.add_argument
    add("--victim", required=True, help="heads, bodies, primitives, a victim file, or path.py:function")
    add("--out", type=Path, required=True, help="the .blend file to write; for many pairs, a folder")
    add("--overwrite", action="store_true", help="replace earlier results")
    add("--render", action="store_true", help="also render the figure, as a .png file beside the .blend file")
    add("--two-rows", action="store_true", help="the paper's layout with labels and a legend; --render implies it")
    add("--evolution", action="store_true", help="add copies that play the attack on the timeline")
    add("--protect", default="", help="a vertex group of the source object: weight 1 pins")
    add("--no-modifiers", action="store_true", help="read objects without their modifiers")
    add("--up", choices=("Y", "Z"), help="a file's up axis, which only turns the objects")
    for name in ("preset", "mode", "device", "strength", "max-shift", "max-distortion"):
        add(f"--{name}", type=str if name in ("preset", "mode", "device") else float, help="as for `saga attack`")


def run(arguments: argparse.Namespace) -> int:
    if arguments.protect and not (arguments.object or arguments.collection):
        raise InputError("--protect names a vertex group, so it needs --object or --collection")
    if not (arguments.target or arguments.target_object or arguments.target_class or arguments.pairs) and (
        arguments.mode != "untargeted"
    ):
        raise InputError("name a target with --target, --target-object or --target-class")
    pairs = pairs_of(arguments)
    if is_many(arguments):
        return _run_many(pairs, arguments)
    if arguments.out.suffix.lower() != ".blend":
        raise InputError(f"{arguments.out}: for one pair, --out names a .blend file")
    for path in _outputs(arguments.out, arguments):
        check_output(path, arguments.overwrite)
    summary = _attack(pairs[0], arguments, arguments.out, keep_scene=bool(bpy.data.filepath or arguments.object))
    print(printable(f"{summary['verdict']} Saved {arguments.out}"))
    return 0


def _outputs(blend: Path, arguments: argparse.Namespace) -> list[Path]:
    return [blend, blend.with_suffix(".png")] if arguments.render else [blend]


def _attack(pair: Pair, arguments: argparse.Namespace, out: Path, keep_scene: bool) -> dict[str, Any]:
    if pair.source is None:
        raise InputError(str(pair.fault))
    source, target = _shape(pair.source, arguments), _shape(pair.target, arguments) if pair.target else None
    options = {name: getattr(arguments, name) for name in ENGINE_OPTIONS} | {"target_class": pair.target_class}
    outcome = run_task(attacking.attack(source, target, options))
    if not keep_scene:
        bpy.ops.wm.read_homefile(use_empty=True)
    if keep_scene and isinstance(pair.source, Shape):
        obj = bpy.context.scene.objects[source.name]
    else:
        name = pair.source.stem if isinstance(pair.source, Path) else source.name
        obj = placement.add_shape(dataclasses.replace(source, name=name))
        source = dataclasses.replace(source, name=obj.name, matrix=placement.world_matrix(obj))
        placement.make_only_selected(obj)
    result = figure.add_result(source, outcome, arguments.two_rows or arguments.render)
    figure.reveal(result, obj)
    if not keep_scene:
        picture.aim_camera(bpy.context.scene, result)
    if arguments.render:
        with staged(out.with_suffix(".png")) as draft:
            picture.render_result(result, draft)
            save_blend(out)
    else:
        save_blend(out)
    return outcome.summary


def _shape(mesh: Path | Shape, arguments: argparse.Namespace) -> Shape:
    if isinstance(mesh, Shape):
        return mesh
    shape = run_task(meshes.read_file(mesh))
    # As Blender's importers assume, except that whatever fits an embedded victim has Z up.
    y_up = mesh.suffix.lower() in Y_UP_SUFFIXES and arguments.victim not in EMBEDDED
    return (
        dataclasses.replace(shape, matrix=figure.UPRIGHT)
        if arguments.up == "Y" or (y_up and not arguments.up)
        else shape
    )


def _run_many(pairs: list[Pair], arguments: argparse.Namespace) -> int:
    path = arguments.out / record.NAME
    check_output(path, overwrite=True)
    entries = record.read(path)
    run_task(_check_victim(arguments.victim))
    settings = record.settings_digest(arguments)
    errors: list[SagaError] = []
    kept = 0
    for number, pair in enumerate(pairs, 1):
        blend, digest = arguments.out / f"{pair.name}.blend", record.pair_digest(pair, settings)
        entry, outputs = entries.get(pair.name, {}), _outputs(blend, arguments)
        heading = f"[{number}/{len(pairs)}] {pair.name}"
        if entry.get("digest") == digest and entry.get("done") and all(file.exists() for file in outputs):
            kept += 1
            print(f"{heading}: done earlier", flush=True)
            continue
        try:
            # Files that an interrupted run with the same inputs has left are its own to replace.
            # Those of a finished pair are not: the user may have worked on them since.
            for file in outputs:
                check_output(file, arguments.overwrite or (entry.get("digest") == digest and not entry.get("done")))
            entry = entries[pair.name] = {"digest": digest, "done": False}
            record.write(path, entries)
            summary = _attack(pair, arguments, blend, keep_scene=False)
            entry.update(done=True, verdict=summary["verdict"], **summary["pairs"][0])
            print(printable(f"{heading}: {summary['verdict']}"), flush=True)
        except SagaError as error:
            errors.append(error)
            if entry.get("digest") == digest and not entry.get("done"):
                entry["error"] = str(error)
            print(printable(f"{heading}: failed: {error}"), file=sys.stderr, flush=True)
        record.write(path, entries)
    done = len(pairs) - kept - len(errors)
    print(printable(f"{len(pairs)} pairs: {done} done, {kept} done earlier, {len(errors)} failed. See {path}"))
    return 0 if not errors else 2 if all(isinstance(error, InputError) for error in errors) else 1


def _check_victim(victim: str) -> Task[None]:
    """A missing engine or victim is one failure, not one for each pair."""
    yield Call("victim", {"victim": victim})
