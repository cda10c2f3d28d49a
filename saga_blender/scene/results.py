"""A result in the scene: one collection, whose objects know their roles and whose summary is saved with it."""

import json
from typing import Any

import bpy
import numpy as np

from . import colours
from .outcome import RESULTS, Outcome
from .shapes import Shape, set_attribute, set_positions

ROLE, SUMMARY, SOURCE, MAP, LATEST = "saga_role", "saga_summary", "saga_source", "saga_map", "saga_latest"
# The version of what a collection holds. A result of another version is left alone, as plain objects.
FORMAT_KEY, FORMAT = "saga_format", 1
LEGEND_STOPS = 65


def parts(result: Any) -> dict[str, Any]:
    """The result's objects by role. The user may have deleted or duplicated any of them; the oldest counts."""
    return {obj[ROLE]: obj for obj in reversed(result.objects[:]) if ROLE in obj}


def summary_of(result: Any) -> dict[str, Any]:
    return json.loads(result[SUMMARY])


def results_in(scene: Any) -> list[Any]:
    ours = (child for child in scene.collection.children_recursive if child.get(FORMAT_KEY) == FORMAT)
    return [child for child in ours if SUMMARY in child and child.objects]


def current_result(context: Any) -> Any:
    """The result that the active object is part of, or else its newest as a source, or else the scene's newest."""
    active, latest = context.view_layer.objects.active, context.scene.get(LATEST)

    def closeness(result: Any) -> tuple[bool, bool, bool]:
        name = active.name if active else ""
        return name in result.objects, name == result.get(SOURCE), result.name == latest

    return max(reversed(results_in(context.scene)), key=closeness, default=None)


def can_update(result: Any, source: Shape) -> bool:
    """False once the user has made the meshes their own, or where an evolution would be left out of date."""
    found = parts(result)
    meshes = [obj.data for role, obj in found.items() if obj.type == "MESH" and role != "legend"]
    size = len(source.vertices), len(source.corners)
    return all(role in found for role in RESULTS) and all(
        mesh.is_editable and not (mesh.is_editmode or mesh.shape_keys) and (len(mesh.vertices), len(mesh.loops)) == size
        for mesh in meshes
    )


def fill(result: Any, outcome: Outcome) -> None:
    """Write positions, maps and measures to the result's objects, in place."""
    summary, found = outcome.summary, parts(result)
    result[FORMAT_KEY], result[SUMMARY] = FORMAT, json.dumps(summary)
    for role in found.keys() & outcome.vertices.keys():
        for name, (kind, values) in outcome.attributes.get(role, {}).items():
            set_attribute(found[role].data, name, kind, values)
        set_positions(found[role].data, outcome.vertices[role])
    facts = {key: summary[key] for key in ("verdict", "victim", "preset", "mode")} | summary["pairs"][0]
    for role in RESULTS:
        for key, value in facts.items():
            found[role].pop(f"saga_{key}", None)
            if value is not None:
                found[role][f"saga_{key}"] = value
    if legend := found.get("legend"):
        values = np.repeat(np.linspace(0, 1, LEGEND_STOPS), 2)
        if len(legend.data.vertices) == len(values):
            set_attribute(legend.data, "scale", "FLOAT_COLOR", colours.map_colours(values, 1, summary["palette"]))
            colours.choose_map(legend.data, "scale")
    show_map(result, result.get(MAP, "curvature_distortion"))
    scene: Any = bpy.context.scene
    scene[LATEST] = result.name


def show_map(result: Any, name: str) -> None:
    result[MAP] = name
    found = parts(result)
    for role in found.keys() & RESULTS:
        colours.choose_map(found[role].data, name)
    texts = {"legend_title": colours.MAPS[name], "legend_top": f"{summary_of(result)['ranges'][name]:.3g}"}
    for role in found.keys() & texts.keys():
        if found[role].type == "FONT" and found[role].data.body != texts[role]:
            found[role].data.body = texts[role]
