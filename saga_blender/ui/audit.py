"""The Run Audit button, and its panel."""

from pathlib import Path
from typing import Any

import bpy
from bpy.props import IntProperty, StringProperty

from ..engine.runner import Call, Task
from ..errors import InputError
from ..outputs import absolute, unused_path
from . import victims
from .panels import NeedsEngine
from .status import draw_text
from .task_operator import TaskOperator

# Each victim's latest headline and report. Not saved, so that a .blend file cannot name an address to open.
_latest: dict[str, tuple[str, str]] = {}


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
            "dataset": absolute(settings.dataset) if settings.dataset else victim,
            "victim": victim,
            "sources_per_class": settings.sources_per_class,
            "out": absolute(self.directory) if self.directory else unused_path("saga-audit", [""], "saga_audits"),
        }
        summary = yield Call("audit", options)
        url = Path(summary["report"]).as_uri()
        _latest[victim] = summary["headline"], url
        if not bpy.app.background:
            bpy.ops.wm.url_open(url=url)
        return f"{summary['headline']} See {summary['report']}"


class AuditPanel(NeedsEngine):
    bl_idname, bl_label = "SAGA_PT_audit", "Audit"
    bl_options = {"DEFAULT_CLOSED"}  # noqa: RUF012

    def draw(self, context: Any) -> None:
        for name in ("dataset", "sources_per_class"):
            self.layout.prop(context.scene.saga_audit, name)
        self.layout.operator("saga.audit", icon="PLAY")
        if latest := _latest.get(victims.named(context.scene.saga)):
            draw_text(self.layout, context, latest[0])
            self.layout.operator("wm.url_open", text="Open Report", icon="URL").url = latest[1]


CLASSES = [AuditSettings, RunAudit, AuditPanel]
