"""The one engine that this Blender keeps alive, and where its interpreter comes from."""

import atexit
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import bpy

from .. import ADDON
from ..errors import InputError
from . import install
from .client import Engine
from .runner import Progress, Runner, Task

T = TypeVar("T")

_engine: Engine | None = None


def preferences() -> Any:
    """The add-on's preferences, or None where it is not enabled, as in the batch script."""
    addon = bpy.context.preferences.addons.get(ADDON)
    return addon.preferences if addon else None


def user_folder() -> Path:
    """Where the private environment lives. Blender removes an extension's folder when it is uninstalled."""
    if sys.platform == "win32":
        # PyTorch's longest file name has 171 characters. In Blender's folder, its path would pass Windows' 259.
        return Path(os.environ["LOCALAPPDATA"], "saga", "{}.{}".format(*bpy.app.version))
    if ADDON.startswith("bl_ext."):
        return Path(bpy.utils.extension_path_user(ADDON))
    return Path(bpy.utils.user_resource("DATAFILES", path="saga"))


def interpreter() -> Path:
    """The first of: the preference, SAGA_PYTHON, the private environment, a checkout's .venv. Never from a .blend."""
    if named := getattr(preferences(), "interpreter", "") or os.environ.get("SAGA_PYTHON"):
        # Not resolved: a venv's interpreter is a link that must be called by its own name.
        path = Path(shutil.which(named) or os.path.expanduser(named)).absolute()  # noqa: PTH111
        return install.venv_python(path) if path.is_dir() else path
    if private := install.installed(user_folder()):
        if private.stale:
            raise InputError("The engine is out of date: press Set Up Engine")
        return private.python
    if not ADDON.startswith("bl_ext.") and (python := install.venv_python(install.CHECKOUT / ".venv")).exists():
        return python
    raise InputError("No engine yet: press Set Up Engine, or name its Python in the preferences or in SAGA_PYTHON")


def engine() -> Engine:
    global _engine
    python = interpreter()
    if _engine is None or _engine.python != python:
        stop()
        _engine = Engine(python)
        atexit.register(stop)
    return _engine


def stop() -> None:
    global _engine
    if _engine:
        _engine.stop()
        atexit.unregister(stop)
    _engine = None


def start(task: Task[T]) -> Runner[T]:
    return Runner(task, engine)


def run(task: Task[T], report: Callable[[Progress], object] = lambda progress: None) -> T:
    """Run a task to its end, for scripts."""
    return start(task).finish(report)
