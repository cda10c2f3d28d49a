"""Lays a result out beside its source: the paper's two rows with labels and a legend, or just the two results."""

from typing import Any

import bpy
import numpy as np

from . import colours, results
from .animation import animate_steps
from .outcome import RESULTS, Outcome
from .placement import add_object, box_of, free_stem, look_at, moved, shift_to_free_space
from .shapes import Array, Shape, new_mesh

# For each role, the end of its object's name and its label. Only the two results end in their role.
CELLS = {
    "source": (" source", "Source"),
    "adversarial": (" adversarial", "Adversarial"),
    "target": (" target", "Target"),
    "source_reconstruction": (" source decoded", "Reconstructed\nsource"),
    "reconstruction": (" reconstruction", "Reconstructed\nadversarial"),
    "target_reconstruction": (" target decoded", "Reconstructed\ntarget"),
    "adversarial_evolution": (" adversarial steps", "Evolution"),
    "reconstruction_evolution": (" reconstruction steps", "Reconstructed\nevolution"),
}
TEXT_SIZE = 0.13
UPRIGHT = np.array([[1.0, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])


def add_result(source: Shape, outcome: Outcome, two_rows: bool) -> Any:
    """Returns the new collection."""
    columns = _columns(outcome, two_rows)
    stem = free_stem(source.name, (ending for ending, _ in CELLS.values()))
    source_box = box_of(source.vertices, source.matrix)
    box = box_of(np.concatenate([box_of(v, source.matrix) for v in outcome.vertices.values()]), np.eye(4))
    size = box[1] - box[0]
    width = max(1.15 * size[0], 0.7 * size.max())
    text = TEXT_SIZE * width
    across, down = np.array([width, 0, 0]), np.array([0, 0, -(size[2] + 3 * text)])
    whole = box + np.array([len(columns[0]) * down - down, len(columns) * across - across])
    first = np.array([source_box[1, 0] - box[0, 0] + width / 3, 0, 0])
    first = first + shift_to_free_space(whole + first, gap=width / 3)

    result = bpy.data.collections.new(f"{stem} attack")
    bpy.context.scene.collection.children.link(result)
    result[results.SOURCE] = source.name
    template = new_mesh(stem, source)
    under_first = np.array([box[:, 0].mean(), box[:, 1].mean(), box[0, 2] - text / 3]) + first
    for column, roles in enumerate(columns):
        for row, role in enumerate(roles):
            step = column * across + row * down
            mesh = template.copy()
            mesh.name = stem + CELLS[role][0]
            mesh.materials.append(colours.material(coloured=role in RESULTS))
            obj = add_object(stem + CELLS[role][0], mesh, moved(source.matrix, first + step), result)
            obj[results.ROLE] = role
            if role.endswith("_evolution"):
                animate_steps(obj, outcome.evolution[role.removesuffix("_evolution")])
            if two_rows:
                _add_text(result, f"{obj.name} label", CELLS[role][1], under_first + step, text)
    bpy.data.meshes.remove(template)
    if two_rows:
        middle = under_first + across * (len(columns) - 1) / 2 + down - [0, 0, 3.3 * text]
        _add_legend(result, stem, middle, 1.4 * width, text)
    results.fill(result, outcome)
    colours.show_colours_in_viewports()
    return result


def reveal(result: Any, source: Any) -> None:
    """Bring the result into view, unless the user is at work on a mesh."""
    if bpy.context.mode == "OBJECT":
        look_at([*result.objects, source])


def _columns(outcome: Outcome, two_rows: bool) -> list[tuple[str, ...]]:
    columns: list[tuple[str, ...]] = [RESULTS]
    if two_rows:
        columns.insert(0, ("source", "source_reconstruction"))
        if outcome.summary["mode"] != "untargeted":
            columns.append(("target", "target_reconstruction"))
    if outcome.evolution:
        columns.append(("adversarial_evolution", "reconstruction_evolution"))
    return columns if two_rows else [(role,) for column in columns for role in column]


def _add_text(result: Any, name: str, body: str, place: Array, size: float, align: str = "CENTER") -> Any:
    curve: Any = bpy.data.curves.new(name, "FONT")
    curve.body, curve.align_x, curve.align_y, curve.resolution_u = body, align, "TOP", 3
    curve.materials.append(colours.material(coloured=False))
    return add_object(name, curve, moved(UPRIGHT @ np.diag([size, size, size, 1]), place), result)


def _add_legend(result: Any, stem: str, middle: Array, width: float, text: float) -> None:
    stops = results.LEGEND_STOPS
    vertices = np.array([[x, 0, z] for x in np.linspace(-width / 2, width / 2, stops) for z in (-text, 0)])
    corners = (2 * np.arange(stops - 1)[:, None] + [0, 2, 3, 1]).ravel()
    mesh = new_mesh(f"{stem} legend", Shape("legend", vertices, corners, np.full(stops - 1, 4)))
    mesh.materials.append(colours.material(coloured=True))
    add_object(mesh.name, mesh, moved(np.eye(4), middle), result)[results.ROLE] = "legend"
    side = np.array([width / 2 + text / 2, 0, 0])
    _add_text(result, f"{stem} legend zero", "0", middle - side, text, "RIGHT")
    _add_text(result, f"{stem} legend top", "", middle + side, text, "LEFT")[results.ROLE] = "legend_top"
    below = middle - [0, 0, 1.3 * text]
    _add_text(result, f"{stem} legend title", "", below, text)[results.ROLE] = "legend_title"
