"""Spheres, cubes, cylinders and octahedra on one shared grid."""

import numpy as np

from baking.common import classes, compact_offsets
from saga_engine.arrays import Array

CELLS = 14
NAMES = ["sphere", "cube", "cylinder", "octahedron"]


def make(rng: np.random.Generator) -> dict[str, Array]:
    lattice, quads = _cube_lattice()
    # As a modeller would build them: the round shapes at even angles, the cube with its lines crowding at the edges.
    directions = np.tan(lattice * np.pi / 4)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    x, y, z = np.abs(directions).T[..., None]
    cube = 0.8 * np.sin(lattice * np.pi / 2)
    rest = 0.5 * np.stack(
        [directions, cube, 0.87 * directions / np.maximum(np.hypot(x, y), z), 1.45 * directions / (x + y + z)]
    )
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


def _cube_lattice() -> tuple[Array, Array]:
    """The points of an even grid on the cube from -1 to 1, and its outward quads."""
    steps = np.arange(CELLS)
    u, v = (grid.ravel()[:, None] for grid in np.meshgrid(steps, steps))
    top = np.stack(np.broadcast_arrays(u + [0, 1, 1, 0], v + [0, 0, 1, 1], CELLS), axis=-1)
    sides = [np.roll(side, axis, axis=-1) for side in (top, (CELLS - top)[:, ::-1]) for axis in range(3)]
    lattice, quads = np.unique(np.reshape(sides, (-1, 3)), axis=0, return_inverse=True)
    return 2 * lattice / CELLS - 1, quads.reshape(-1, 4).astype(np.int32)
