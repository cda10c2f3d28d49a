"""Spheres, cubes, cylinders and octahedra on one shared grid."""

import numpy as np

from baking.common import classes, compact_offsets
from saga_engine.arrays import Array

CELLS = 14
NAMES = ["sphere", "cube", "cylinder", "octahedron"]


def make(rng: np.random.Generator) -> dict[str, Array]:
    directions, quads = _cube_sphere()
    x, y, z = np.abs(directions).T
    radii = [np.ones_like(x), 0.8 / np.max([x, y, z], 0), 0.87 / np.maximum(np.hypot(x, y), z), 1.45 / (x + y + z)]
    rest = np.stack([0.5 * radius[:, None] * directions for radius in radii])
    table = classes(NAMES, train=200, val=10, test=50)
    # Each class varies by a stretch along each axis.
    stretches = rest[:, None] * np.eye(3)[:, None]
    own = np.eye(len(NAMES))[table["labels"]].repeat(3, axis=1)
    return {
        **table,
        **compact_offsets(stretches.reshape(-1, len(directions), 3)),
        "rest": rest.astype(np.float32),
        "weights": (own * rng.normal(0, 0.05, own.shape)).astype(np.float16),
        "polygons": quads,
    }


def _cube_sphere() -> tuple[Array, Array]:
    """Unit directions through a cube's grid, at even angles, and its outward quads."""
    steps = np.arange(CELLS)
    u, v = (grid.ravel()[:, None] for grid in np.meshgrid(steps, steps))
    top = np.stack(np.broadcast_arrays(u + [0, 1, 1, 0], v + [0, 0, 1, 1], CELLS), axis=-1)
    sides = [np.roll(side, axis, axis=-1) for side in (top, (CELLS - top)[:, ::-1]) for axis in range(3)]
    lattice, quads = np.unique(np.reshape(sides, (-1, 3)), axis=0, return_inverse=True)
    points = np.tan((lattice / CELLS - 0.5) * np.pi / 2)
    return points / np.linalg.norm(points, axis=1, keepdims=True), quads.reshape(-1, 4).astype(np.int32)
