"""Renders a result in a scene of its own, so that the user's scene keeps its settings."""

from pathlib import Path
from typing import Any

import bpy
import numpy as np

from .colours import keep_render_colours
from .placement import FRONT, joint_box

LONG_SIDE = 1400
BACKGROUND = (0.02, 0.02, 0.025)


def aim_camera(scene: Any, result: Any) -> Any:
    """Give the scene a camera that shows the result from the front, with true colours."""
    box = joint_box(result.objects)
    width, depth, height = box[1] - box[0]
    side = max(width, height)
    camera: Any = bpy.data.objects.new("SAGA camera", bpy.data.cameras.new("SAGA camera"))
    camera.location, camera.rotation_euler = box.mean(axis=0) - [0, depth + side, 0], FRONT
    camera.data.type, camera.data.ortho_scale, camera.data.display_size = "ORTHO", 1.08 * side, side / 10
    camera.data.clip_start, camera.data.clip_end = side / 2, 2 * (depth + side)
    scene.collection.objects.link(camera)
    scene.camera = camera
    pixels = np.rint((np.array([width, height]) / side + 0.08) / 1.08 * LONG_SIDE).astype(int)
    scene.render.resolution_x, scene.render.resolution_y = pixels.tolist()
    keep_render_colours(scene)
    return camera


def render_result(result: Any, path: Path) -> None:
    """Write a PNG file. Cycles needs no display, and with glowing materials only a few samples."""
    scene: Any = bpy.data.scenes.new("SAGA figure")
    scene.collection.children.link(result)
    scene.frame_current = bpy.context.scene.frame_current
    scene.world = world = bpy.data.worlds.new("SAGA figure")
    world.color = BACKGROUND
    if world.node_tree:
        world.node_tree.nodes["Background"].inputs["Color"].default_value = (*BACKGROUND, 1)
    lens = aim_camera(scene, result).data
    try:
        scene.render.engine, scene.render.dither_intensity = "CYCLES", 0
        scene.cycles.samples, scene.cycles.use_denoising = 8, False
        bpy.ops.render.render(scene=scene.name)
        image: Any = next(image for image in bpy.data.images if image.type == "RENDER_RESULT")
        image.save_render(str(path), scene=scene)
    finally:
        bpy.data.batch_remove([scene.camera, lens, scene, world])
