"""The buttons that choose or train a victim."""

from pathlib import Path
from typing import Any

import bpy
from bpy.props import StringProperty

from ..engine.runner import Call, Progress, Task
from ..engine.scratch import scratch_folder
from ..errors import InputError
from ..outputs import absolute, unused_path
from ..scene import datasets
from ..scene.shapes import Shape, read_shape
from . import victims
from .attack_operators import still_there
from .status import show_error
from .task_operator import TaskOperator


class PickVictim(bpy.types.Operator):
    """Choose a trained victim, a state dict, a torch.export file, or a Python file with a function that makes one"""

    bl_idname, bl_label = "saga.pick_victim", "Pick Victim"
    bl_options = {"UNDO"}  # noqa: RUF012

    filepath: StringProperty(subtype="FILE_PATH")
    function: StringProperty(name="Function", description="In a .py file, what returns the module", default="load")

    def invoke(self, context: Any, event: Any) -> set[Any]:
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def execute(self, context: Any) -> set[Any]:
        function = f":{self.function}" if self.filepath.lower().endswith(".py") else ""
        victims.choose_file(context.scene.saga, self.filepath + function)
        show_error(None)
        return {"FINISHED"}


class TrustVictim(bpy.types.Operator):
    """Load the victim that this .blend file names. Do so only if you would run it as a program"""

    bl_idname, bl_label = "saga.trust_victim", "Trust This Victim"

    @classmethod
    def poll(cls, context: Any) -> bool:
        return victims.needs_consent(context.scene.saga)

    def execute(self, context: Any) -> set[Any]:
        victims.choose_file(context.scene.saga, context.scene.saga.victim_file)
        show_error(None)
        return {"FINISHED"}


class TrainVictim(TaskOperator):
    """Train an autoencoder on deformed copies of one mesh, and make it the victim"""

    bl_idname, bl_label = "saga.train", "Train Victim"

    filepath: StringProperty(
        description="Default: a new file beside the .blend file, or in Blender's user folder",
        subtype="FILE_PATH",
        options={"SKIP_SAVE"},
    )

    def task(self, context: Any) -> Task[str | None]:
        settings, wanted = context.scene.saga, self.filepath
        options = {"arch": settings.train_arch, "steps": settings.train_steps or None}
        options["augment"] = settings.train_augment
        name, examples = yield from _gather(context)
        out = absolute(wanted) if wanted else _new_victim_file(name)
        with scratch_folder() as folder:
            dataset = datasets.save_dataset(name, examples, folder / f"{bpy.path.clean_name(name)}.npz")
            summary = yield Call("train", {"dataset": dataset, "out": out, **options})
        victims.choose_file(bpy.context.scene.saga, str(summary["file"]))
        return f"Trained on {len(examples)} shapes; saved as {summary['file']}"


def _gather(context: Any) -> Task[tuple[str, list[tuple[Shape, str]]]]:
    """The data set's name and its examples."""
    settings, active = context.scene.saga, context.view_layer.objects.active
    if settings.train_from == "SHAPE_KEYS":
        examples = list(datasets.shapes_of_keys(active))
        return active.name, examples
    if settings.train_from == "SELECTED":
        name, members = "Selection", datasets.classes_by_name(context.view_layer.objects.selected)
    elif settings.train_collection:
        name, members = settings.train_collection.name, datasets.classes_of_collection(settings.train_collection)
    else:
        raise InputError("Choose the collection to train on")
    use_modifiers, examples = settings.use_modifiers, []
    for uid, object_name, label in [(obj.session_uid, obj.name, label) for obj, label in members]:
        examples.append((read_shape(still_there(uid, object_name), use_modifiers), label))
        if len(examples) % 10 == 0:
            yield Progress("Reading the meshes", len(examples) / len(members))
    return name, examples


def _new_victim_file(name: str) -> Path:
    stem = unused_path(bpy.path.clean_name(name), (".safetensors", "-loss.png"), "saga_victims")
    return stem.with_suffix(".safetensors")
