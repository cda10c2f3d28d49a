"""A number per vertex, from 0 (free) to 1 (pinned)."""

import warnings
from pathlib import Path

import numpy as np

from saga_engine.arrays import Array
from saga_engine.errors import InputError


def read_mask(path: Path, vertex_count: int) -> Array:
    try:
        with warnings.catch_warnings(action="ignore"):
            is_array = path.suffix.lower() == ".npy"
            values = np.load(path, mmap_mode="r") if is_array else np.loadtxt(path, encoding="utf-8-sig")
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{path}: cannot be read as a mask ({error})") from error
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
