"""An attack's result folder. docs/formats.md describes it."""

import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from saga_engine.arrays import Array
from saga_engine.errors import InputError
from saga_engine.files.meshes import MESH_SUFFIXES

FORMAT = 1
RESULT_FILES = (
    *("result.npz", "result.json", "details.npz", "evolution.npz", "comparison.png"),
    *(role + suffix for role in ("adversarial", "reconstruction") for suffix in MESH_SUFFIXES),
)


def write_arrays(path: Path, arrays: Mapping[str, Array]) -> None:
    np.savez(path, **arrays)  # type: ignore[arg-type, unused-ignore]


def write_summary(folder: Path, summary: Mapping[str, Any]) -> None:
    (folder / "result.json").write_text(json.dumps(summary, allow_nan=False) + "\n", encoding="utf-8")


def read_shift(folder: Path, vertex_count: int) -> Array:
    """How a one-pair result moved its source: (1, n, 3)."""
    try:
        with np.load(folder / "result.npz") as result, np.load(folder / "details.npz") as details:
            shift = result["adversarial"] - details["source"]
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{folder}: holds no result of one pair to start from") from error
    if shift.shape != (1, vertex_count, 3):
        raise InputError(f"{folder}: its result has {shift.shape[1]:,} vertices, the source {vertex_count:,}")
    return shift
