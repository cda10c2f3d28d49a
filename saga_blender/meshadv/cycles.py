"""Renders of the user's scene, each made in a passing copy of it, so that none of its settings ever changes."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ..scene.shapes import Array

DRAFT_SAMPLES = 16
# A full render has the scene's samples, but no more in all than 128 a pixel would be in a picture of 256 x 256.
SAMPLE_BUDGET = 128 * 256 * 256
TABLE_SIZE, TABLE_TOE, TABLE_TOP = 40, 0.01, 32.0
# Blender's cameras look along -Z with Y up; the engine's look along Z with Y down.
FLIP = np.array([1, -1, -1])


def resolution(scene: Any) -> tuple[int, int]:
    render = scene.render
    return tuple(
        max(1, side * render.resolution_percentage // 100) for side in (render.resolution_x, render.resolution_y)
    )  # type: ignore[return-value]


def render(scene: Any, wish: Mapping[str, Any], path: Path) -> None:
    """Write the picture that the engine asks for."""
    with _passing_copy(scene) as (copy, made):
        camera = bpy.data.objects.new("MeshAdv camera", scene.camera.data)
        made.append(camera)
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = np.transpose(wish["axes"]) * FLIP, wish["position"]
        camera.matrix_world = Matrix(pose.tolist())
        copy.collection.objects.link(camera)
        copy.timeline_markers.clear()
        copy.camera = camera
        if wish["draft"]:
            copy.render.resolution_x, copy.render.resolution_y = wish["size"]
            copy.render.resolution_percentage = 100
        width, height = resolution(copy)
        most = DRAFT_SAMPLES if wish["draft"] else max(DRAFT_SAMPLES, SAMPLE_BUDGET // (width * height))
        copy.cycles.samples, copy.cycles.seed = min(scene.cycles.samples, most), wish["seed"]
        # In a path, Blender reads # as the frame number and braces as variables, so the picture is saved separately.
        with _quiet():
            bpy.ops.render.render(scene=copy.name)
        result: Any = next(image for image in bpy.data.images if image.type == "RENDER_RESULT")
        result.save_render(str(path), scene=copy)


def view_table(scene: Any, folder: Path) -> Array:
    """What the scene's colour management shows for a lattice of linear colours: (3, blue, green, red)."""
    size, path = TABLE_SIZE, str(folder / "view.png")
    levels = np.geomspace(TABLE_TOE, TABLE_TOP + TABLE_TOE, size) - TABLE_TOE
    blue, green, red = np.meshgrid(levels, levels, levels, indexing="ij")
    pixels = np.stack([red, green, blue, np.ones_like(red)], -1).astype(np.float32)
    with _passing_copy(scene) as (copy, made):
        copy.render.dither_intensity = 0
        made.append(bpy.data.images.new("MeshAdv lattice", size, size * size, float_buffer=True))
        made[-1].pixels.foreach_set(pixels.ravel())
        made[-1].save_render(path, scene=copy)
        made.append(bpy.data.images.load(path))
        made[-1].pixels.foreach_get(pixels.ravel())
    return np.ascontiguousarray(np.moveaxis(pixels[..., :3], -1, 0))


@contextmanager
def _passing_copy(scene: Any) -> Iterator[tuple[Any, list[Any]]]:
    """A copy that shares the scene's objects and writes 8-bit PNG files. What is added to the list goes with it."""
    import _cycles

    copy = scene.copy()
    made = [copy]
    try:
        render, settings = copy.render, copy.render.image_settings
        render.engine = "CYCLES"
        render.use_border = render.use_stamp = render.use_sequencer = render.use_multiview = False
        render.use_persistent_data = False
        copy.cycles.use_denoising &= _cycles.with_openimagedenoise
        if hasattr(settings, "media_type"):
            settings.media_type = "IMAGE"
        settings.file_format, settings.color_mode, settings.color_depth = "PNG", "RGB", "8"
        if group := getattr(copy, "compositing_node_group", None):
            copy.compositing_node_group = tree = group.copy()
            made.append(tree)
        else:
            tree = getattr(copy, "node_tree", None)
        for node in tree.nodes if tree else ():
            # The compositor must not replace the user's files, nor render the scene itself.
            node.mute |= _writes_files(node)
            if node.type == "R_LAYERS" and node.scene == scene:
                node.scene = copy
        yield copy, made
    finally:
        bpy.data.batch_remove(made)


@contextmanager
def _quiet() -> Iterator[None]:
    """Without a window, Cycles prints dozens of lines for each of dozens of renders."""
    if not bpy.app.background:
        yield
        return
    sys.stdout.flush()
    kept, nowhere = os.dup(1), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    try:
        yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)
        os.close(nowhere)


def _writes_files(node: Any) -> bool:
    inner = node.node_tree.nodes if node.type == "GROUP" and node.node_tree else ()
    return node.type == "OUTPUT_FILE" or any(map(_writes_files, inner))
