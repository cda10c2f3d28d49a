"""The embedded shapes and their victims. `scripts/bake_assets.py` makes them; CREDITS.md says from what."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch

from saga_engine.arrays import Array
from saga_engine.assets.shape_models import generate
from saga_engine.files.victim_file import read_victim
from saga_engine.geometry.mesh import Dataset, Mesh
from saga_engine.models.victim import Victim

NAMES = ("heads", "bodies", "primitives")
FOLDER = Path(__file__).parent


def embedded_dataset(name: str) -> Dataset:
    model = _shape_model(name)
    shapes = np.concatenate([generate(model, part) for part in np.array_split(np.arange(len(model["labels"])), 32)])
    mesh = replace(Mesh.from_faces(shapes, model["polygons"], name), uvs=_uvs(model))
    return Dataset(mesh, model["labels"], tuple(model["class_names"].tolist()), model["split"])


def embedded_victim(name: str, device: torch.device) -> Victim:
    """Its samples are the set's test shapes."""
    model = _shape_model(name)
    tested = np.where(model["split"] == "test", model["labels"], -1)
    victim = read_victim(FOLDER / f"{name}.safetensors", name, device)
    return replace(victim, samples=lru_cache(2)(lambda label: generate(model, np.flatnonzero(tested == label))))


def _shape_model(name: str) -> dict[str, Array]:
    with np.load(FOLDER / f"{name}.npz") as stored:
        return dict(stored)


def _uvs(model: dict[str, Array]) -> Array | None:
    return model["uvs"].reshape(-1, 2) if "uvs" in model else None
