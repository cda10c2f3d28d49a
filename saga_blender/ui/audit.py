"""The Run Audit button, and its panel."""

import itertools
from pathlib import Path
from typing import Any

import bpy
from bpy.props import IntProperty, StringProperty

from ..engine.runner import Call, Task
from ..errors import InputError
from . import victims
from .panels import NeedsEngine
from .task_operator import TaskOperator


class AuditSettings(bpy.types.PropertyGroup):
    dataset: StringProperty(
        name="Data Set",
        description="A folder or file of registered meshes in classes. Default: an embedded victim's own",
        subtype="FILE_PATH",
    )
    sources_per_class: IntProperty(
        name="Sources per Class",
        description="Each source is attacked towards every other class. The paper takes 50",
        default=2,
        min=1,
        soft_max=50,
    )


class RunAudit(TaskOperator):
    """Attack the victim between all classes of a data set, and open the report. A cancelled audit resumes"""

    bl_idname, bl_label = "saga.audit", "Run Audit"
    bl_options = set()  # noqa: RUF012

    directory: StringProperty(
        description="Default: a new folder beside the .blend file, or in Blender's user folder",
        subtype="DIR_PATH",
        options={"SKIP_SAVE"},
    )

    def task(self, context: Any) -> Task[str | None]:
        settings, victim = context.scene.saga_audit, victims.chosen(context.scene.saga)
        if not settings.dataset and context.scene.saga.victim == "FILE":
            raise InputError("Choose the data set to audit this victim on")
        options = {
            "dataset": _absolute(settings.dataset) if settings.dataset else victim,
            "victim": victim,
            "sources_per_class": settings.sources_per_class,
            "out": _absolute(self.directory) if self.directory else _new_folder(),
        }
        summary = yield Call("audit", options)
        if not bpy.app.background:
            bpy.ops.wm.url_open(url=Path(summary["report"]).as_uri())
        return f"{summary['headline']} See {summary['report']}"


class AuditPanel(NeedsEngine):
    bl_idname, bl_label = "SAGA_PT_audit", "Audit"
    bl_options = {"DEFAULT_CLOSED"}  # noqa: RUF012

    def draw(self, context: Any) -> None:
        for name in ("dataset", "sources_per_class"):
            self.layout.prop(context.scene.saga_audit, name)
        self.layout.operator("saga.audit", icon="PLAY")


def _absolute(path: str) -> Path:
    return Path(bpy.path.abspath(path)).absolute()


def _new_folder() -> Path:
    shared = bpy.utils.user_resource("DATAFILES", path="saga_audits")
    parent = Path(bpy.data.filepath).parent if bpy.data.filepath else Path(shared)
    names = itertools.chain(["saga-audit"], (f"saga-audit-{number}" for number in itertools.count(2)))
    return next(parent / name for name in names if not (parent / name).exists())


CLASSES = [AuditSettings, RunAudit, AuditPanel]
