"""From a source and a target, as a user gave them, to pairs that an attack can take."""

from dataclasses import fields
from pathlib import Path

import numpy as np
import torch

from saga_engine.arrays import Array
from saga_engine.attacks.presets import Settings, settings_for
from saga_engine.attacks.run import Pairs
from saga_engine.errors import InputError
from saga_engine.files.results import read_shift
from saga_engine.geometry.mesh import Mesh, nearest
from saga_engine.geometry.topology import conform
from saga_engine.jobs.inputs import check_same_units, fit_to_victim
from saga_engine.jobs.placement import check_placement
from saga_engine.jobs.requests.attack import AttackOptions
from saga_engine.models.victim import Victim


def settings_of(options: AttackOptions) -> Settings:
    given = {
        field.name: value
        for field in fields(AttackOptions)
        if field.name != "preset" and (value := getattr(options, field.name)) != field.default
    }
    return settings_for(options.preset, given)


def make_pairs(
    options: AttackOptions,
    victim: Victim,
    given: Mesh,
    target: Mesh | None,
    target_class: str | None,
    device: torch.device,
    mask: Array | None = None,
    warm_start: Path | None = None,
) -> tuple[Mesh, Pairs]:
    """The source in the victim's vertex order, and the pairs. One source or one target goes with each of the other."""
    if options.preset != "stealth" and (mask is not None or warm_start is not None):
        raise InputError(f"--mask and --warm-start belong to the stealth preset, not to --preset {options.preset}")
    if (target is not None) + (target_class is not None) != (options.mode != "untargeted"):
        raise InputError(
            "--mode untargeted takes no target"
            if options.mode == "untargeted"
            else "give either TARGET or --target-class"
        )
    source = fit_to_victim(given, victim)
    reference, sources = victim.template or source, source.poses
    if target is not None:
        target = conform(target, reference)
        check_same_units(target, reference)
        targets = target.poses
        if len(sources) != len(targets) and min(len(sources), len(targets)) > 1:
            raise InputError(f"{target.name}: has {len(targets):,} shapes, but {source.name} has {len(sources):,}")
    else:
        targets = sources if target_class is None else nearest_shapes(sources, victim.shapes_of(target_class))
    count = max(len(sources), len(targets))
    if warm_start is not None and count > 1:
        raise InputError("--warm-start takes one pair")
    for mesh in filter(None, (source, target)):
        check_placement(mesh, victim, device)
    start = None if warm_start is None else read_shift(warm_start, source.vertex_count)
    sources, targets = (one if len(one) == count else one.repeat(count, axis=0) for one in (sources, targets))
    return source, Pairs(
        sources, targets, reference.faces, None if mask is None else _carried(mask, given, source), start
    )


def nearest_shapes(shapes: Array, candidates: Array) -> Array:
    """For each shape, the candidate whose matching vertices are closest."""
    return candidates[nearest(shapes, candidates)]


def _carried(mask: Array, given: Mesh, fitted: Mesh) -> Array:
    """A mask over the vertices as the user has them, in the order that `fit_to_victim` gave them."""
    carried = np.zeros(fitted.vertex_count)
    np.maximum.at(carried, fitted.corners, mask[given.corners])
    return carried
