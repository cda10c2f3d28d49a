"""A number per vertex, from 0 (free) to 1 (pinned)."""

import warnings
from pathlib import Path

import numpy as np

from saga_engine.arrays import Array
from saga_engine.errors import InputError
from saga_engine.files.limits import MAX_MESH_FILE_BYTES, parsing, reading
from saga_engine.files.meshes.stored_arrays import open_array


def read_mask(path: Path, vertex_count: int) -> Array:
    with reading(path, MAX_MESH_FILE_BYTES):
        if path.suffix.lower() == ".npy":
            with open_array(path) as stored:
                values = stored.read()
        else:
            with parsing("a list of numbers"), warnings.catch_warnings(action="ignore"):
                values = np.loadtxt(path, encoding="utf-8-sig")
    return checked_mask(values, vertex_count, str(path))


def checked_mask(values: Array, vertex_count: int, name: str) -> Array:
    if values.size != vertex_count or values.dtype.kind not in "biuf":
        raise InputError(
            f"{name}: has {values.size:,} values, but the mesh needs a number for each of {vertex_count:,} vertices"
        )
    mask = np.array(values, np.float64).ravel()
    if not ((mask >= 0) & (mask <= 1)).all():
        raise InputError(f"{name}: a mask's values lie from 0 (free) to 1 (pinned)")
    return mask
