"""The attack as a Python function."""

import copy
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from saga_engine.arrays import Array
from saga_engine.attacks.run import AttackResult, attack_pairs
from saga_engine.device import choose_device
from saga_engine.errors import InputError
from saga_engine.files.masks import checked_mask
from saga_engine.files.meshes import read_mesh
from saga_engine.geometry.mesh import Mesh
from saga_engine.jobs.inputs import load_victim
from saga_engine.jobs.pairing import make_pairs, settings_of
from saga_engine.jobs.requests.attack import AttackOptions
from saga_engine.jobs.sample import sample_mesh
from saga_engine.progress import Progress, silent


def attack(
    source: Mesh | Path | str,
    target: Mesh | Path | str | None = None,
    *,
    victim: nn.Module | Path | str,
    target_class: str | None = None,
    mask: Array | None = None,
    device: str = "auto",
    progress: Progress = silent,
    **options: Any,
) -> AttackResult:
    """Bend `source` so that `victim` reconstructs `target`. Nothing is written.

    `options` are those of `saga attack` that say how to attack, such as `preset="paper-faces"` or `strength=0.8`.
    Bad input raises `InputError`.
    """
    chosen, place = AttackOptions.from_options(options), choose_device(device)
    settings = settings_of(chosen)
    # The caller's module keeps its device, its mode and its gradients.
    loaded = load_victim(copy.deepcopy(victim) if isinstance(victim, nn.Module) else victim, place)
    given = _mesh(source)
    mask = None if mask is None else checked_mask(np.asarray(mask), given.vertex_count, "mask")
    _, pairs = make_pairs(chosen, loaded, given, None if target is None else _mesh(target), target_class, place, mask)
    return attack_pairs(settings, loaded, pairs, place, progress)


def sample(victim: Path | str, class_name: str, index: int = 0) -> Mesh:
    """One of the shapes that an embedded victim, or one from `saga train`, holds of a class."""
    return copy.deepcopy(sample_mesh(load_victim(victim, choose_device("cpu")), class_name, index))


def _mesh(given: Mesh | Path | str) -> Mesh:
    if not isinstance(given, Mesh):
        return read_mesh(Path(given))
    if given.vertices.shape[-1] != 3 or not np.isfinite(given.vertices).all():
        raise InputError(f"{given.name}: its vertices must be finite, and n x 3 or P x n x 3")
    if not len(given.corners) or given.corners.min() < 0 or given.corners.max() >= given.vertex_count:
        raise InputError(f"{given.name}: its faces must index its {given.vertex_count:,} vertices from 0")
    return given.moved(given.vertices)
