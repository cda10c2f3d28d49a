"""Spheres and cubes on one shared grid."""

import numpy as np

from baking.common import classes, compact_offsets
from saga_engine.arrays import Array

CELLS = 10
NAMES = ["sphere", "cube"]


def make(rng: np.random.Generator) -> dict[str, Array]:
    lattice, quads = _cube_lattice()
    sphere = np.tan(lattice * np.pi / 4)
    rest = 0.5 * np.stack([sphere / np.linalg.norm(sphere, axis=1, keepdims=True), 0.8 * lattice])
    table = classes(NAMES, train=200, val=10, test=50)
    # Each shape is stretched along the axes, at a constant volume.
    stretch = rng.normal(0, 0.03, (len(table["labels"]), 1, 3))
    weights = np.eye(len(NAMES))[table["labels"], :, None] * (stretch - stretch.mean(2, keepdims=True))
    return {
        **table,
        **compact_offsets((rest[:, None] * np.eye(3)[:, None]).reshape(-1, len(lattice), 3)),
        "rest": rest.astype(np.float32),
        "weights": weights.reshape(len(weights), -1).astype(np.float16),
        "polygons": quads,
    }


def _cube_lattice() -> tuple[Array, Array]:
    """The points of an even grid on the cube from -1 to 1, and its outward quads."""
    steps = np.arange(CELLS)
    u, v = (grid.ravel()[:, None] for grid in np.meshgrid(steps, steps))
    top = np.stack(np.broadcast_arrays(u + [0, 1, 1, 0], v + [0, 0, 1, 1], CELLS), axis=-1)
    sides = [np.roll(side, axis, axis=-1) for side in (top, (CELLS - top)[:, ::-1]) for axis in range(3)]
    lattice, quads = np.unique(np.reshape(sides, (-1, 3)), axis=0, return_inverse=True)
    return 2 * lattice / CELLS - 1, quads.reshape(-1, 4).astype(np.int32)
