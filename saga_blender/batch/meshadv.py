"""Change an object until an image model is fooled by the scene's Cycles render."""

import argparse
import json
from pathlib import Path

import bpy

from ..errors import InputError
from ..meshadv.task import attack_object, verdict
from .output import check_output, printable, run_task, save_blend

ENGINE_OPTIONS = {
    **dict.fromkeys(("model", "target", "label", "hide", "perturb", "colours", "preset", "device"), str),
    **dict.fromkeys(("threshold", "max_normal_change", "max_colour_change", "jitter", "view_range"), float),
    **dict.fromkeys(("subdivide", "steps", "views", "unseen", "input_size", "seed"), int),
}
REPORT = "MeshAdv result.json"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--object", required=True, help="a mesh object of the opened .blend file")
    parser.add_argument("--out", type=Path, required=True, help="the .blend file to write")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier result")
    for name, kind in ENGINE_OPTIONS.items():
        parser.add_argument("--" + name.replace("_", "-"), type=kind, help="as for `saga meshadv`")


def run(arguments: argparse.Namespace) -> int:
    if arguments.out.suffix.lower() != ".blend":
        raise InputError(f"{arguments.out}: --out names a .blend file")
    check_output(arguments.out, arguments.overwrite)
    if arguments.object not in bpy.context.scene.objects:
        raise InputError(f"{bpy.data.filepath or 'The start-up scene'}: has no object {arguments.object}")
    options = {name: getattr(arguments, name) for name in ENGINE_OPTIONS}
    summary = run_task(attack_object(bpy.context.scene.objects[arguments.object], options))
    bpy.data.texts.new(REPORT).write(json.dumps(summary, indent=2))
    save_blend(arguments.out)
    for line in (*verdict(summary), f"Saved {arguments.out}"):
        print(printable(line))
    return 0
