"""Inputs of any size that nothing was tuned for: four kinds of lumpy ring, drawn from a seed, and their victim."""

from pathlib import Path

import numpy as np

from benchmarks.cases import draw_pairs
from benchmarks.processes import timed, timed_saga
from saga_engine import write_mesh
from saga_engine.arrays import Array
from saga_engine.geometry.mesh import Dataset, Mesh

CLASSES, SPLIT, PAIRS = ("a", "b", "c", "d"), {"train": 50, "val": 6, "test": 8}, 24
# Blender's default scene, with the mesh in place of the cube.
_SAVE_SCENE = """
import bpy, sys
bpy.data.objects.remove(bpy.data.objects["Cube"])
bpy.ops.wm.obj_import(filepath=sys.argv[-1] + ".obj", global_scale=18)
bpy.context.scene.render.resolution_x = bpy.context.scene.render.resolution_y = 256
bpy.ops.wm.save_as_mainfile(filepath=sys.argv[-1] + ".blend")
"""


def rings(vertex_count: int, seed: int) -> Dataset:
    rng, across = np.random.default_rng(seed), round((vertex_count / 2.5) ** 0.5)
    index = np.arange(vertex_count // across * across).reshape(-1, across)
    along, around = (2 * np.pi * np.indices(index.shape) / np.reshape(index.shape, (2, 1, 1))).reshape(2, -1)
    radius = 1 + 0.4 * np.cos(around)
    ring = np.stack([radius * np.cos(along), radius * np.sin(along), 0.4 * np.sin(around)], axis=1)
    quads = np.stack([np.roll(index, step, (0, 1)).ravel() for step in ((0, 0), (-1, 0), (-1, -1), (0, -1))], axis=1)

    def waves(count: int, frequency: float) -> Array:
        return np.sin(ring @ rng.normal(0, frequency, (count, 3, 3)) + rng.uniform(0, 7, (count, 1, 3)))

    labels = np.arange(len(CLASSES)).repeat(sum(SPLIT.values()))
    kinds = ring + 0.06 * waves(len(CLASSES), 1.2) + 0.012 * waves(len(CLASSES), 5)
    shapes = 0.1 * (kinds[labels] + np.tensordot(rng.normal(0, 0.008, (len(labels), 12)), waves(12, 1.5), 1))
    split = np.tile(np.repeat(list(SPLIT), list(SPLIT.values())), len(CLASSES))
    return Dataset(Mesh.from_faces(shapes, quads, "rings"), labels, CLASSES, split)


def write_rings(folder: Path, vertex_count: int, seed: int, blender: str | None) -> None:
    dataset = rings(vertex_count, seed)
    mesh, labels, split = dataset.mesh, dataset.labels, dataset.split
    np.savez(
        folder / "data.npz", vertices=mesh.poses, faces=mesh.faces, labels=labels, class_names=CLASSES, split=split
    )
    for name, shapes in zip(("source", "target"), draw_pairs(dataset, PAIRS, seed), strict=False):
        write_mesh(folder / f"{name}.obj", dataset.mesh.moved(shapes[0]))
        write_mesh(folder / f"{name}s.npz", dataset.mesh.moved(shapes))
    timed_saga("train", folder / "data.npz", "--out", folder / "victim.safetensors")
    if blender:
        timed(blender, "--background", "--factory-startup", "--python-expr", _SAVE_SCENE, "--", folder / "source")
