"""An attack's result folder. docs/formats.md describes it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from saga_engine.arrays import Array
from saga_engine.files.limits import MAX_DATASET_FILE_BYTES, MAX_MESH_FILE_BYTES, BadContent, parsing, reading
from saga_engine.files.meshes import MESH_SUFFIXES
from saga_engine.files.meshes.checks import check_finite
from saga_engine.files.meshes.stored_arrays import open_archive

FORMAT = 1
RESULT_FILES = (
    *("result.npz", "result.json", "details.npz", "evolution.npz", "comparison.png"),
    *(role + suffix for role in ("adversarial", "reconstruction") for suffix in MESH_SUFFIXES),
)


def write_summary(folder: Path, summary: Mapping[str, Any]) -> None:
    (folder / "result.json").write_text(json.dumps(summary, allow_nan=False) + "\n", encoding="utf-8")


def read_shift(folder: Path, vertex_count: int) -> Array:
    """How a one-pair result moved its source: (1, n, 3)."""
    with reading(path := folder / "result.json", MAX_MESH_FILE_BYTES), parsing("a result"):
        if (version := json.loads(path.read_bytes())["format"]) > FORMAT:
            raise BadContent(f"has format {version}, from a newer version; update SAGA")
    adversarial = _read_shape(folder / "result.npz", "adversarial", vertex_count)
    return adversarial - _read_shape(folder / "details.npz", "source", vertex_count)


def _read_shape(path: Path, key: str, vertex_count: int) -> Array:
    with reading(path, MAX_DATASET_FILE_BYTES), open_archive(path) as archive:
        stored = archive[key]
        if stored.shape not in ((vertex_count, 3), (1, vertex_count, 3)):
            raise BadContent(
                f"`{key}` has the shape {stored.shape}, but one pair of {vertex_count:,} vertices is needed"
            )
        check_finite(shape := stored.read_positions())
    return shape.reshape(1, vertex_count, 3)
