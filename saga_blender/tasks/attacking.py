"""Attacks and reconstructions, from shapes to arrays."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..engine.runner import Call, Task
from ..engine.scratch import scratch_folder
from ..scene.outcome import Outcome
from ..scene.shapes import Array, Shape

RESULT_FOLDER = "result"


def attack(source: Shape, target: Shape | None, options: Mapping[str, Any]) -> Task[Outcome]:
    """`options` are those of `saga attack`."""
    with scratch_folder() as folder:
        return (yield from attack_in(folder, source, target, options))


def attack_in(folder: Path, source: Shape, target: Shape | None, options: Mapping[str, Any]) -> Task[Outcome]:
    """Leaves the engine's result in the folder, from where a later attack can go on."""
    files = {"source": source.save(folder / "source.npz"), "out": folder / RESULT_FOLDER}
    if target:
        files["target"] = target.save(folder / "target.npz")
    if source.mask is not None:
        files["mask"] = folder / "mask.npy"
        np.save(files["mask"], source.mask)
    summary = yield Call("attack", {**options, **files, "format": "none", "picture": False})
    return Outcome.load(files["out"], summary, source)


def reconstruct(source: Shape, victim: str) -> Task[tuple[Array, float]]:
    """The vertices that the victim returns, and its residual."""
    with scratch_folder() as folder:
        files = {"source": source.save(folder / "source.npz"), "out": folder / "reconstruction.npz"}
        summary = yield Call("reconstruct", {"victim": victim, **files})
        decoded = Shape.load(files["out"], source.name)
        return decoded.vertices[source.engine_vertices(decoded.corners)], summary["residual"]
