"""The buttons that add meshes to the scene."""

import dataclasses
from typing import Any

import bpy
import numpy as np
from bpy.props import StringProperty

from ..engine.runner import Task
from ..errors import InputError
from ..scene import figure, placement, results
from ..scene.shapes import find_object, read_shape
from ..tasks import attacking, meshes
from . import live, victims
from .settings import SAMPLE_CLASS, attack_inputs, target_class
from .task_operator import TaskOperator


def active_mesh(context: Any) -> Any:
    obj = context.view_layer.objects.active
    return obj if obj and obj.type == "MESH" else None


def still_there(session_uid: int, name: str) -> Any:
    if (obj := find_object(session_uid)) is None or bpy.context.scene not in obj.users_scene:
        raise InputError(f"{name}: left the scene while the engine worked, so nothing was added")
    return obj


class NeedsMesh(TaskOperator):
    @classmethod
    def poll(cls, context: Any) -> bool:
        if active_mesh(context) is None:
            cls.poll_message_set("Select a mesh, or press Add Sample")
            return False
        return super().poll(context)


class AddSample(TaskOperator):
    """Add one of the victim's own shapes. Press again for the next"""

    bl_idname, bl_label = "saga.add_sample", "Add Sample"

    class_name: StringProperty(name="Class", description="Default: each class in turn", options={"SKIP_SAVE"})

    def task(self, context: Any) -> Task[str | None]:
        victim, wanted = victims.chosen(context.scene.saga), self.class_name
        yield from victims.look_up(victim)
        scene: Any = bpy.context.scene
        present = [obj.get(SAMPLE_CLASS) for obj in scene.objects]
        wanted = wanted or min(victims.classes(scene.saga), key=present.count, default=None)
        shape, class_name = yield from meshes.sample(victim, wanted, present.count(wanted))
        matrix = placement.moved(np.eye(4), np.array(bpy.context.scene.cursor.location))
        obj = placement.add_shape(dataclasses.replace(shape, matrix=matrix))
        obj[SAMPLE_CLASS] = class_name
        placement.make_only_selected(obj)
        placement.look_at([obj])
        return None


def attack_active(context: Any, evolution: bool) -> Task[tuple[Any, Any]]:
    """Attack the active mesh as the panel says. Returns the source and the new result."""
    uid, name = active_mesh(context).session_uid, active_mesh(context).name
    yield from victims.look_up(victims.chosen(context.scene.saga))
    scene: Any = bpy.context.scene
    source, target, options = attack_inputs(scene, still_there(uid, name))
    two_rows = scene.saga.two_rows
    outcome = yield from attacking.attack(source, target, options | {"evolution": evolution})
    yield None
    obj = still_there(uid, name)
    result = figure.add_result(source, outcome, two_rows)
    figure.reveal(result, obj)
    return obj, result


class Attack(NeedsMesh):
    """Add a copy of the active mesh that looks the same, but that the victim reconstructs as the target"""

    bl_idname, bl_label = "saga.attack", "Attack"

    def task(self, context: Any) -> Task[str | None]:
        live.stop()
        _, result = yield from attack_active(context, context.scene.saga.evolution)
        return results.summary_of(result)["verdict"]


class ToggleLive(NeedsMesh):
    """Keep the active mesh's result up to date while you drag Strength, or edit or sculpt the source or the target"""

    bl_idname, bl_label = "saga.live", "Live"

    @classmethod
    def poll(cls, context: Any) -> bool:
        return live.running is not None or super().poll(context)

    def task(self, context: Any) -> Task[str | None]:
        if live.running:
            live.stop()
            return None
        uid, name = active_mesh(context).session_uid, active_mesh(context).name
        yield from victims.look_up(victims.chosen(context.scene.saga))
        settings = bpy.context.scene.saga
        source, result = still_there(uid, name), results.current_result(bpy.context)
        if result and results.ROLE in source and result.get(results.SOURCE) in bpy.context.scene.objects:
            # With a result selected, it is that result which the user wants to see move.
            source = bpy.context.scene.objects[result[results.SOURCE]]
        own = result and result.get(results.SOURCE) == source.name
        if not (own and results.can_update(result, read_shape(source, settings.use_modifiers))):
            source, result = yield from attack_active(bpy.context, evolution=False)
        # Fixed now, so that the menu shows it whichever object is selected later.
        bpy.context.scene.saga.target_class = target_class(bpy.context.scene.saga, source)
        live.start(source, result)
        return None


class Reconstruct(NeedsMesh):
    """Add what the victim makes of the active mesh"""

    bl_idname, bl_label = "saga.reconstruct", "Reconstruct"

    def task(self, context: Any) -> Task[str | None]:
        uid, settings = active_mesh(context).session_uid, context.scene.saga
        source = read_shape(active_mesh(context), settings.use_modifiers)
        vertices, residual = yield from attacking.reconstruct(source, victims.chosen(settings))
        original = still_there(uid, source.name)
        name = placement.free_stem(source.name, [" decoded"]) + " decoded"
        obj = placement.add_shape(dataclasses.replace(source, name=name, vertices=vertices))
        obj["saga_residual"] = residual
        if bpy.context.mode == "OBJECT":
            placement.look_at([original, obj])
        return f"Added {obj.name}; the victim's residual is {residual:.3g}"
