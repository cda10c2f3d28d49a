"""The SAGA tab of the sidebar."""

from pathlib import Path
from typing import Any

import bpy

from ..errors import InputError
from ..scene import results
from ..scene.shapes import find_object
from . import live, preferences, victims
from .attack_operators import active_mesh
from .status import draw_status, draw_text, status

MAIN_MEASURES = ("source_distortion", "target_distortion", "error_ratio", "max_shift")


class SagaPanel(bpy.types.Panel):
    bl_space_type, bl_region_type, bl_category = "VIEW_3D", "UI", "SAGA"


class NeedsEngine(SagaPanel):
    @classmethod
    def poll(cls, context: Any) -> bool:
        return preferences.missing_engine() is None


class AttackPanel(SagaPanel):
    bl_idname, bl_label = "SAGA_PT_attack", "SAGA"

    def draw(self, context: Any) -> None:
        layout, settings = self.layout, context.scene.saga
        if missing := preferences.missing_engine():
            draw_text(layout, context, str(missing), "INFO")
            preferences.draw_set_up(layout, context)
            draw_status(layout, context)
            return
        source = _source(context)
        _draw_victim(layout, context)
        layout.operator("saga.add_sample", icon="ADD")
        layout.label(text=f"Source: {source.name}" if source else "Select a mesh", icon="MESH_DATA", translate=False)
        misfit = source and _draw_misfit(layout, context, source)
        stealth = settings.preset == "stealth"
        if not (stealth and settings.mode == "untargeted"):
            layout.prop(settings, "target")
            if settings.target is None and victims.classes(settings):
                layout.prop(settings, "target_class_menu")
        if stealth:
            layout.prop(settings, "strength")
        row = layout.row(align=True)
        row.scale_y = 1.4
        row.operator("saga.attack", icon="PLAY")
        row.operator("saga.live", icon="REC", depress=live.running is not None)
        layout.operator("saga.reconstruct", icon="FILE_REFRESH")
        draw_status(layout, context)
        refused = source and isinstance(status.error, InputError) and str(status.error).startswith(source.name)
        if refused and not misfit and not status.runner:
            _draw_remedies(layout, context)


def _source(context: Any) -> Any:
    return find_object(live.running.source_uid) if live.running else active_mesh(context)


def _draw_victim(layout: Any, context: Any) -> None:
    settings = context.scene.saga
    row = layout.row(align=True)
    row.prop(settings, "victim")
    row.operator("saga.pick_victim", text="", icon="FILEBROWSER")
    if victims.needs_consent(settings):
        box = layout.box()
        draw_text(box, context, f"This file names a victim that can run code: {victims.named(settings)}", "LOCKED")
        box.operator("saga.trust_victim")
        return
    if settings.victim == "FILE":
        draw_text(layout, context, Path(settings.victim_file).name or "Pick a file, or train a victim", "FILE")
    if not status.runner:
        victims.look_up_soon(settings)
    if (failure := victims.failure(settings)) and str(failure) != str(status.error):
        column = layout.column()
        column.alert = True
        draw_text(column, context, str(failure), "ERROR")


def _draw_misfit(layout: Any, context: Any, source: Any) -> bool:
    """Says, before any button is pressed, that the number of vertices is wrong."""
    settings = context.scene.saga
    wanted = (victims.facts(settings) or {}).get("vertices")
    if wanted is None or source.data.is_editmode:
        return False
    own = count = len(source.data.vertices)
    if settings.use_modifiers and source.modifiers:
        count = len(source.evaluated_get(context.view_layer.depsgraph).data.vertices)
    if count == wanted:
        return False
    box = layout.box()
    draw_text(box, context, f"{source.name} has {count:,} vertices, but this victim reads {wanted:,}.", "INFO")
    if own == wanted:
        draw_text(box, context, "It fits without its modifiers.")
        box.prop(settings, "use_modifiers")
    else:
        _draw_remedies(box, context)
    return True


def _draw_remedies(layout: Any, context: Any) -> None:
    draw_text(
        layout,
        context,
        "A victim reads only the mesh that it was trained on. Add a sample, or train one. MeshAdv takes any mesh.",
    )
    layout.popover(TrainPanel.bl_idname, text="Train on Your Meshes")


class ResultPanel(SagaPanel):
    bl_idname, bl_label = "SAGA_PT_result", "Result"

    @classmethod
    def poll(cls, context: Any) -> bool:
        return results.current_result(context) is not None

    def draw(self, context: Any) -> None:
        layout, result = self.layout, results.current_result(context)
        summary = results.summary_of(result)
        pair = summary["pairs"][0]
        draw_text(layout, context, summary["verdict"], "CHECKMARK" if pair["reached"] else "CANCEL")
        _draw_measures(layout, summary, [name for name in MAIN_MEASURES if name in summary["labels"]])
        header, body = layout.panel("saga_measures", default_closed=True)
        header.label(text="More Measures")
        if body:
            _draw_measures(body, summary, [name for name in summary["labels"] if name not in MAIN_MEASURES])
        layout.prop(context.scene.saga, "shown_map", text="")
        layout.label(text=f"Colours run from 0 to {summary['ranges'][result[results.MAP]]:.3g}")
        row = layout.row(align=True)
        row.operator("saga.perturbation_key")
        row.operator("saga.save_figure")
        if context.scene.view_settings.view_transform != "Standard":
            layout.operator("saga.true_colours", icon="COLOR")


def _draw_measures(layout: Any, summary: dict[str, Any], names: list[str]) -> None:
    column = layout.column(align=True)
    column.scale_y = 0.8
    for name in names:
        if (value := summary["pairs"][0].get(name)) is not None:
            row = column.split(factor=0.68)
            row.label(text=summary["labels"][name][:1].upper() + summary["labels"][name][1:])
            row.label(text=f"{value:.3g}")


class OptionsPanel(NeedsEngine):
    bl_idname, bl_label = "SAGA_PT_options", "Options"
    bl_options = {"DEFAULT_CLOSED"}  # noqa: RUF012

    def draw(self, context: Any) -> None:
        layout, settings = self.layout, context.scene.saga
        layout.prop(settings, "preset")
        if settings.preset == "stealth":
            layout.prop(settings, "mode")
            if source := _source(context):
                layout.prop_search(settings, "protect", source, "vertex_groups")
            column = layout.column(align=True)
            column.prop(settings, "max_shift")
            column.prop(settings, "max_distortion")
        for name in ("use_modifiers", "two_rows", "evolution"):
            layout.prop(settings, name)


class TrainPanel(NeedsEngine):
    bl_idname, bl_label = "SAGA_PT_train", "Train Your Own"
    bl_options = {"DEFAULT_CLOSED"}  # noqa: RUF012

    def draw(self, context: Any) -> None:
        layout, settings = self.layout, context.scene.saga
        layout.prop(settings, "train_from")
        if settings.train_from == "COLLECTION":
            layout.prop(settings, "train_collection", text="")
        for name in ("train_arch", "train_augment", "train_steps"):
            layout.prop(settings, name)
        layout.operator("saga.train", icon="PLAY")


class EnginePanel(SagaPanel):
    bl_idname, bl_label, bl_order = "SAGA_PT_engine", "Engine", 10
    bl_options = {"DEFAULT_CLOSED"}  # noqa: RUF012

    def draw(self, context: Any) -> None:
        preferences.draw_engine(self.layout, context, with_set_up=preferences.missing_engine() is None)
