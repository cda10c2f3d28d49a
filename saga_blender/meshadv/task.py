"""The attack on an object of the open scene."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import bpy

from ..engine.client import Message
from ..engine.runner import Call, Task
from ..engine.scratch import scratch_folder
from ..errors import InputError
from ..scene.placement import make_only_selected
from . import cycles, materials
from .export import export_scene
from .stand_in import add_copy, check_object, standing_in

PICTURES = ("comparison", "flow")


def attack_object(obj: Any, options: Mapping[str, Any]) -> Task[Message]:
    """`options` are those of `saga meshadv`. A changed copy takes the object's place, even if it fails to fool.

    Returns the engine's summary, with the names of the copy and of the packed pictures as `object` and `pictures`.
    """
    if "cycles" not in bpy.context.preferences.addons:
        raise InputError("MeshAdv needs Cycles: enable it among the add-ons in the preferences")
    bpy.context.view_layer.update()
    check_object(obj)
    if options.get("perturb") == "texture":
        materials.check_colourable(obj)
    scene_uid = bpy.context.scene.session_uid

    def scene() -> Any:
        if bpy.context.scene.session_uid != scene_uid or bpy.context.scene.camera is None:
            raise InputError("The scene was left, or its camera removed, during the attack")
        return bpy.context.scene

    with scratch_folder() as folder:
        file, out = folder / "object.scene.npz", folder / "result"
        subject = export_scene(bpy.context.scene, obj, options.get("subdivide"), file)

        def answer(question: Message) -> Message:
            with standing_in(subject, Path(question["change"])):
                cycles.render(scene(), question, folder / "picture.png")
            return {"picture": str(folder / "picture.png")}

        summary: Message = yield Call("meshadv", {**options, "mesh": file, "out": out}, answer)
        scene()
        copy, _ = add_copy(subject, Path(summary.pop("mesh")))
        if (original := subject.find()).visible_get():
            original.hide_set(True)
        bpy.context.view_layer.update()
        make_only_selected(copy)
        pictures = {name: _packed(file, copy) for name in PICTURES if (file := out / f"{name}.png").exists()}
    del summary["out"]
    return summary | {"object": copy.name, "pictures": pictures}


def verdict(summary: Message) -> list[str]:
    """What happened, in sentences. A doubt about the clean mesh comes first."""
    before, after = (
        ", ".join(f"{seen['label']} {seen['score']:.0%}" for seen in summary[key][:2]) or "nothing"
        for key in ("before", "after")
    )
    lines = [summary["warning"]] if summary["warning"] else []
    lines.append(
        f"{'Fooled' if summary['success'] else 'Not fooled'} in a fresh Cycles render. The goal: {summary['goal']}."
    )
    lines += [f"Before: {before}.", f"After: {after}."]
    if summary["perturb"] == "shape":
        lines.append(f"Faces turn by {summary['normal_change']:.1f} degrees on average.")
    else:
        lines.append(f"Colours change by {255 * summary['colour_change']:.1f} of 255.")
    if summary["views"]["count"] > 1:
        lines.append("Training views fooled: {fooled} of {count}.".format(**summary["views"]))
    if summary["unseen_views"]["count"]:
        lines.append("Unseen views fooled: {fooled} of {count}.".format(**summary["unseen_views"]))
    if bpy.context.scene.render.engine != "CYCLES":
        lines.append("The scene is set to another engine; switch to Cycles to get this picture.")
    return lines


def _packed(path: Path, obj: Any) -> str:
    image = bpy.data.images.load(str(path))
    image.pack()
    image.name, image.use_fake_user = f"{obj.name} {path.stem}", True
    image.filepath_raw = f"//{path.name}"
    return image.name
