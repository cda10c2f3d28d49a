"""The MeshAdv panel, its settings and its buttons."""

from dataclasses import dataclass, field
from typing import Any

import bpy
from bpy.props import EnumProperty, FloatProperty, IntProperty, StringProperty

from ..engine.runner import Task
from ..meshadv.task import attack_object, verdict
from .panels import NeedsEngine
from .status import draw_status, draw_text
from .task_operator import TaskOperator

CLASSIFIERS = ("timm/resnet50.a1_in1k", "timm/densenet121.tv_in1k", "timm/inception_v3.tv_in1k")
DETECTORS = ("facebook/detr-resnet-50",)


@dataclass
class _Memory:
    """A model can run code, so its name is kept here, where no .blend file can set it."""

    model: str = CLASSIFIERS[0]
    lines: list[str] = field(default_factory=list)
    pictures: dict[str, str] = field(default_factory=dict)
    copy: str = ""


_memory = _Memory()


class MeshAdvSettings(bpy.types.PropertyGroup):
    model: StringProperty(
        name="Model",
        description="A timm or transformers name, a folder, or path.py:function",
        get=lambda self: _memory.model,
        set=lambda self, name: setattr(_memory, "model", name.strip()),
        search=lambda self, context, text: CLASSIFIERS + DETECTORS,
    )
    goal: EnumProperty(
        name="Goal",
        items=[("target", "Mislabel", "Fool a classifier"), ("hide", "Hide", "Make a detector miss objects")],
    )
    wanted: StringProperty(
        name="Class", description="The class to be seen as, or to hide. Empty: any wrong class, or this object"
    )
    label: StringProperty(name="Really Is", description="The object's true class. You are told if the model misses it")
    perturb: EnumProperty(
        name="Change", items=[("shape", "Shape", "Move the vertices"), ("texture", "Colour", "Paint the surface")]
    )
    colours: EnumProperty(
        name="Paint",
        items=[("vertices", "Vertices", "Colours blend"), ("faces", "Faces", "Each face changes as a whole")],
    )
    preset: EnumProperty(
        name="Method",
        items=[
            ("robust", "Robust", "With Cycles in the loop"),
            ("paper", "Paper", "As published; seldom survives Cycles"),
        ],
    )
    max_normal_change: FloatProperty(
        name="Max Turn", description="The faces turn less than this many degrees on average", default=8, min=0.1, max=45
    )
    max_colour_change: FloatProperty(
        name="Max Change", description="The root mean square change of colour", default=0.15, min=0.001, max=1
    )
    subdivide: IntProperty(
        name="Subdivide", description="Split each face in four this often. 0: only a coarse mesh", min=0, max=8
    )
    views: IntProperty(
        name="Views", description="Fool the model from this many views round the object", default=1, min=1, max=100
    )
    view_range: FloatProperty(
        name="Arc", description="The degrees that the views are spread over", default=60, min=0, max=360
    )

    def options(self) -> dict[str, Any]:
        names = ("model", "perturb", "preset", "max_normal_change", "max_colour_change", "views", "view_range")
        wanted = self.wanted.strip() or ("itself" if self.goal == "hide" else None)
        return {name: getattr(self, name) for name in names} | {
            self.goal: wanted,
            "label": self.label.strip() or None,
            "colours": self.colours if self.perturb == "texture" else None,
            "subdivide": self.subdivide or None,
        }


class MeshAdv(TaskOperator):
    """Change a copy of the active mesh until the model is fooled by the camera's Cycles render"""

    bl_idname, bl_label = "saga.meshadv", "Fool the Model"

    @classmethod
    def poll(cls, context: Any) -> bool:
        if context.active_object is None or context.active_object.type != "MESH":
            cls.poll_message_set("Select a mesh")
            return False
        return super().poll(context)

    def task(self, context: Any) -> Task[str]:
        _memory.lines = []
        summary = yield from attack_object(context.active_object, context.scene.saga_meshadv.options())
        _memory.lines, _memory.pictures, _memory.copy = verdict(summary), summary["pictures"], summary["object"]
        return " ".join(_memory.lines)


class ShowPicture(bpy.types.Operator):
    """Open the picture in a window of its own"""

    bl_idname, bl_label, bl_options = "saga.meshadv_picture", "Show Picture", {"INTERNAL"}

    image: StringProperty()

    def execute(self, context: Any) -> set[Any]:
        bpy.ops.wm.window_new()
        area = context.window_manager.windows[-1].screen.areas[0]
        area.ui_type = "IMAGE_EDITOR"
        area.spaces.active.image = bpy.data.images.get(self.image)
        return {"FINISHED"}


class MeshAdvPanel(NeedsEngine):
    bl_idname, bl_label, bl_options = "SAGA_PT_meshadv", "MeshAdv", {"DEFAULT_CLOSED"}

    def draw(self, context: Any) -> None:
        layout: Any = self.layout
        settings = context.scene.saga_meshadv
        layout.prop(settings, "model")
        layout.row().prop(settings, "goal", expand=True)
        layout.prop(settings, "wanted", placeholder="this object" if settings.goal == "hide" else "any wrong class")
        layout.prop(settings, "label", placeholder="optional")
        layout.row().prop(settings, "perturb", expand=True)
        header, body = layout.panel("saga_meshadv_options", default_closed=True)
        header.label(text="Options")
        if body:
            body.prop(settings, "preset")
            if settings.perturb == "texture":
                body.prop(settings, "colours")
            if settings.preset == "robust":
                body.prop(settings, "max_normal_change" if settings.perturb == "shape" else "max_colour_change")
            for name in ("subdivide", "views", "view_range")[: 2 + (settings.views > 1)]:
                body.prop(settings, name)
        row = layout.row()
        row.scale_y = 1.4
        row.operator("saga.meshadv", icon="RENDER_STILL")
        draw_status(layout, context)
        if _memory.lines and _memory.copy in context.scene.objects:
            box = layout.box()
            for line in _memory.lines:
                draw_text(box, context, line)
            row = box.row(align=True)
            for title, image in _memory.pictures.items():
                row.operator("saga.meshadv_picture", text=title.capitalize(), icon="IMAGE_DATA").image = image


CLASSES = (MeshAdvSettings, MeshAdv, ShowPicture, MeshAdvPanel)
