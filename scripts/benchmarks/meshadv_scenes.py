"""The Blender scenes of the MeshAdv benchmark, and plain Cycles renders of them that use none of the add-on."""

import math
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Vector

from saga_engine.files.meshes import read_mesh

DISTANCE, FIELD_OF_VIEW, SAMPLES = 3.9, 30.0, 64

View = tuple[float, float, float]
"""The camera's azimuth, elevation and distance."""


def build(mesh: Path, glossy: bool, size: int, view: View) -> Any:
    """A Y-up mesh in clay under a sun and a grey world; or glossy and over a floor. Returns the object."""
    bpy.ops.wm.read_homefile(use_empty=True)
    scene: Any = bpy.context.scene
    loaded = read_mesh(mesh)
    points = loaded.vertices[:, [0, 2, 1]] * [1, -1, 1]
    points -= (points.min(0) + points.max(0)) / 2
    points /= np.linalg.norm(points, axis=1).max()
    obj: Any = bpy.data.objects.new(mesh.stem, bpy.data.meshes.new(mesh.stem))
    obj.data.from_pydata(points.tolist(), [], loaded.faces.tolist(), shade_flat=False)
    scene.collection.objects.link(obj)
    obj.data.materials.append(_material((0.6, 0.55, 0.5), 0.25 if glossy else None))
    if glossy:
        bpy.ops.mesh.primitive_plane_add(size=200, location=(0, 0, points[:, 2].min()))
        scene.objects["Plane"].data.materials.append(_material((0.3, 0.3, 0.3), None))

    sun: Any = bpy.data.lights.new("Sun", "SUN")
    sun.energy = 3
    lens = bpy.data.cameras.new("Camera")
    lens.angle = math.radians(FIELD_OF_VIEW)
    for data in (sun, lens):
        scene.collection.objects.link(bpy.data.objects.new(data.name, data))
    place(scene.objects["Sun"], view[0] - 40, 50, 5)
    scene.camera = place(scene.objects["Camera"], *view)
    scene.world = bpy.data.worlds.new("World")
    scene.world.use_nodes = True
    scene.world.node_tree.nodes["Background"].inputs["Color"].default_value = (0.25, 0.25, 0.25, 1)
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", SAMPLES, False
    scene.render.resolution_x = scene.render.resolution_y = size
    scene.view_layers[0].update()
    return obj


def place(obj: Any, azimuth: float, elevation: float, distance: float) -> Any:
    """Turn a camera or a light to the origin."""
    obj.rotation_euler = math.radians(90 - elevation), 0, math.radians(azimuth)
    obj.location = obj.rotation_euler.to_matrix() @ Vector((0, 0, distance))
    return obj


def render(path: Path, seed: int, view: View) -> Path:
    scene: Any = bpy.context.scene
    place(scene.camera, *view)
    scene.cycles.seed, scene.render.filepath = seed, str(path)
    bpy.ops.render.render(write_still=True)
    return path


def _material(colour: tuple[float, ...], roughness: float | None) -> Any:
    material: Any = bpy.data.materials.new("Clay")
    material.use_nodes = True
    inputs = material.node_tree.nodes["Principled BSDF"].inputs
    inputs["Base Color"].default_value = (*colour, 1)
    inputs["Roughness"].default_value = roughness or 1
    inputs["Specular IOR Level"].default_value = 0.5 if roughness else 0
    return material
