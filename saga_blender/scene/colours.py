"""Maps: a float per vertex, shown as colours in Solid view and in renders."""

from typing import Any

import bpy
import numpy as np

from .placement import viewports
from .shapes import Array

MAPS = {"curvature_distortion": "Curvature Distortion", "mean_curvature": "Mean Curvature", "shift": "Shift"}
LEVELS = 1024
PLAIN_GREY = (0.8, 0.8, 0.8, 1.0)


def map_colours(values: Array, top: float, palette: list[list[float]]) -> Array:
    """Linear RGBA for values from 0 to `top`. The palette's stops are sRGB, and are mixed as such."""
    stops = np.array(palette)
    levels, places = np.linspace(0, 1, LEVELS), np.linspace(0, 1, len(stops))
    srgb = np.stack([np.interp(levels, places, channel) for channel in stops.T], axis=1)
    table = np.ones((LEVELS, 4), np.float32)
    table[:, :3] = np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
    fractions = np.clip(np.nan_to_num(values / top), 0, 1) if top > 0 else np.zeros_like(values)
    return table.take(np.rint(fractions * (LEVELS - 1)).astype(np.intp), axis=0)


def choose_map(mesh: Any, name: str) -> None:
    if name in mesh.color_attributes:
        mesh.color_attributes.active_color_name = mesh.color_attributes.default_color_name = name
        mesh.update()


def show_colours_in_viewports() -> None:
    for area in viewports():
        area.spaces.active.shading.color_type = "VERTEX"


def material(coloured: bool) -> Any:
    """Shows the chosen map, or plain grey. It shades by facing alone, so that no light can change the colours."""
    name = "SAGA map" if coloured else "SAGA plain"
    if found := bpy.data.materials.get(name):
        return found
    made: Any = bpy.data.materials.new(name)
    if made.node_tree is None:
        made.use_nodes = True
    nodes, link = made.node_tree.nodes, made.node_tree.links.new
    nodes.clear()
    kinds = ("LayerWeight", "MapRange", "Emission", "OutputMaterial")
    facing, shade, emission, output = chain = [nodes.new(f"ShaderNode{kind}") for kind in kinds]
    for place, node in enumerate(chain):
        node.location.x = 220 * place
    shade.inputs["To Min"].default_value, shade.inputs["To Max"].default_value = 1.0, 0.05
    link(facing.outputs["Facing"], shade.inputs["Value"])
    link(shade.outputs["Result"], emission.inputs["Strength"])
    link(emission.outputs["Emission"], output.inputs["Surface"])
    emission.inputs["Color"].default_value = PLAIN_GREY
    if coloured:
        # With no name given, the node reads the mesh's default colour attribute.
        attribute = nodes.new("ShaderNodeVertexColor")
        attribute.location = 220, 160
        link(attribute.outputs["Color"], emission.inputs["Color"])
    return made


def keep_render_colours(scene: Any) -> None:
    """AgX, the default view transform, bends a colour map until it no longer matches its numbers."""
    scene.view_settings.view_transform, scene.view_settings.look = "Standard", "None"
