"""The engine's set-up, shown in the preferences and in the sidebar."""

import shutil
import sys
from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, StringProperty

from .. import ADDON
from ..engine import install, session
from ..engine.runner import Call, Progress, Task
from ..errors import InputError
from . import live, victims
from .status import cancel_task, draw_status, draw_text, show_error, status
from .task_operator import TaskOperator

PYTHON_NAMES = ("python3.13", "python3.12", "python3.11", "python3", "python")

# What Check Engine has found.
report: dict[str, Any] = {}


def forget_engine() -> None:
    live.stop()
    victims.forget()
    session.stop()
    report.clear()


def _on_new_interpreter(preferences: Any, context: Any) -> None:
    cancel_task()
    forget_engine()
    show_error(None)


class Preferences(bpy.types.AddonPreferences):
    bl_idname = ADDON

    interpreter: StringProperty(
        name="Own Engine",
        description="Optional: a Python that has the engine installed, to use in place of the private environment",
        subtype="FILE_PATH",
        update=_on_new_interpreter,
    )
    base_python: StringProperty(
        name="Base Python",
        description="Optional: the Python 3.11 to 3.13 that Set Up Engine builds on, in place of Blender's",
        subtype="FILE_PATH",
    )
    use_gpu: BoolProperty(name="Use the NVIDIA GPU", description="Install PyTorch with CUDA", default=True)
    vision: BoolProperty(name="Image Models", description="Also install the `vision` extra, which MeshAdv needs")

    def draw(self, context: Any) -> None:
        draw_status(self.layout, context)
        draw_engine(self.layout, context)


def missing_engine() -> InputError | None:
    try:
        session.interpreter()
    except InputError as error:
        return error
    return None


def draw_set_up(layout: Any, context: Any) -> None:
    if (preferences := session.preferences()) is None:
        return
    if install.nvidia_tool():
        layout.prop(preferences, "use_gpu")
    layout.prop(preferences, "vision")
    if not bpy.app.online_access:
        draw_text(layout, context, "Setting up needs Blender's online access.", "INTERNET_OFFLINE")
        layout.prop(context.preferences.system, "use_online_access", text="Allow Online Access", toggle=True)
    row = layout.row()
    row.scale_y = 1.4
    row.operator("saga.set_up_engine", icon="IMPORT")
    size = install.download_size(preferences.use_gpu)
    draw_text(layout, context, f"Downloads {size}{', more for image models' if preferences.vision else ''}.")


def draw_engine(layout: Any, context: Any, with_set_up: bool = True) -> None:
    if with_set_up:
        draw_set_up(layout, context)
    if preferences := session.preferences():
        layout.prop(preferences, "interpreter")
        layout.prop(preferences, "base_python")
    layout.operator("saga.check_engine", icon="CHECKMARK")
    for name, value in report.items():
        draw_text(layout, context, f"{name.replace('_', ' ')}: {value}")


def check_engine() -> Task[str | None]:
    forget_engine()
    yield Progress("Checking the engine", 0.95)
    found = yield Call("doctor", {})
    report.update(found, interpreter=session.interpreter())
    return f"The engine works, on {found['device']}"


class SetUpEngine(TaskOperator):
    """Download the engine into a private environment in your own folder. It needs no admin rights"""

    bl_idname, bl_label = "saga.set_up_engine", "Set Up Engine"
    bl_options = set()  # noqa: RUF012

    def task(self, context: Any) -> Task[str | None]:
        if not bpy.app.online_access:
            raise InputError("Online access is off: allow it under Preferences > System > Network")
        preferences = session.preferences()
        on_path = filter(None, map(shutil.which, PYTHON_NAMES))
        bases = [preferences.base_python] if preferences.base_python else [sys.executable, *on_path]
        forget_engine()
        home, pythons = session.user_folder(), [Path(base) for base in bases]
        python = yield from install.install(home, pythons, preferences.use_gpu, preferences.vision)
        if session.interpreter() != python:
            return f"The engine is set up, but Own Engine or SAGA_PYTHON still names {session.interpreter()}"
        return (yield from check_engine())


class CheckEngine(TaskOperator):
    """Restart the engine, run a small attack, and show its versions and device"""

    bl_idname, bl_label = "saga.check_engine", "Check Engine"
    bl_options = set()  # noqa: RUF012

    def task(self, context: Any) -> Task[str | None]:
        return check_engine()


class Cancel(bpy.types.Operator):
    """Stop the running task (Esc)"""

    bl_idname, bl_label = "saga.cancel", "Cancel"

    def execute(self, context: Any) -> set[Any]:
        cancel_task()
        return {"FINISHED"}


class CopyError(bpy.types.Operator):
    """Copy the message and the engine's log to the clipboard"""

    bl_idname, bl_label = "saga.copy_error", "Copy Details"

    def execute(self, context: Any) -> set[Any]:
        if status.error:
            context.window_manager.clipboard = f"{status.error}\n{status.error.details}"
        return {"FINISHED"}
