"""A mesh that is turned, moved, scaled or renumbered is noise to the victim, and attacking it shows nothing.

It is refused and not put right, since the result would then not fool the victim as the user has it.
"""

from collections.abc import Callable

import numpy as np
import torch

from saga_engine.arrays import Array
from saga_engine.errors import InputError
from saga_engine.geometry.mesh import Mesh
from saga_engine.models.victim import Victim

# A residual below this share of the radius is one of a mesh that the victim can read.
READABLE = 0.15
# A cause is named only if undoing it shrinks the residual by this factor, so that a poor victim is still attacked.
GAIN = 3
ROUNDS = 8


@torch.no_grad()
def check_placement(mesh: Mesh, victim: Victim, device: torch.device) -> None:
    """Judges the file by its first shape."""

    def reconstruct(shape: Array) -> Array:
        return victim.model(torch.as_tensor(shape[None].astype(np.float32), device=device))[0].cpu().double().numpy()

    shape = mesh.poses[0].astype(np.float64)
    output = reconstruct(shape)
    if not (_has_extent(shape) and _has_extent(output)) or (residual := _residual(shape, output)) < READABLE:
        return

    def readable_after(undo: Callable[[Array, Array], Array]) -> Array | None:
        """What a victim returns shows how it expects a shape to lie, and the better the nearer its input was."""
        best, least = None, min(READABLE, residual / GAIN)
        reference = output if victim.template is None else victim.template.vertices.astype(np.float64)
        for _ in range(ROUNDS):
            reference = reconstruct(tried := undo(shape, reference))
            if not (_has_extent(reference) and _has_extent(tried)):
                break
            if (left := _residual(tried, reference)) < least:
                best, least = tried, left
        return best

    if (placed := readable_after(_aligned)) is not None:
        # Without a template, the amounts are too rough to be of use.
        cause = _difference(shape, placed, with_amounts=victim.template is not None)
        raise InputError(f"{mesh.name}: victim {victim.name} cannot read it, as {cause}")
    # With a template, the order has been checked already.
    ordered = None if victim.template else readable_after(_reordered)
    if ordered is not None and _radius(ordered) > (1 - READABLE) * _radius(shape):
        raise InputError(
            f"{mesh.name}: victim {victim.name} cannot read it, as its vertices are in another order; "
            "export it as OBJ or PLY with the order of the training shapes"
        )


def _radius(shape: Array) -> float:
    return float(np.linalg.norm(shape.std(0)))


def _has_extent(shape: Array) -> bool:
    return bool(np.isfinite(shape).all() and np.ptp(shape, axis=0).any())


def _residual(shape: Array, output: Array) -> float:
    return float(np.sqrt(np.square(output - shape).sum(1).mean())) / _radius(shape)


def _turn(shape: Array, reference: Array) -> Array:
    """The rotation or reflection that, multiplied from the right, best takes the shape to the reference."""
    left, _, right = np.linalg.svd((shape - shape.mean(0)).T @ (reference - reference.mean(0)))
    return left @ right


def _aligned(shape: Array, reference: Array) -> Array:
    turned = (shape - shape.mean(0)) @ _turn(shape, reference)
    return turned * (_radius(reference) / _radius(shape)) + reference.mean(0)


def _reordered(shape: Array, reference: Array) -> Array:
    from scipy.spatial import KDTree

    # A query from far away is slow, and a thinned shape is exact enough.
    points = shape[:: 1 + len(shape) // 5000]
    return points[KDTree(points).query(reference)[1]]


def _difference(shape: Array, placed: Array, with_amounts: bool) -> str:
    """The causes that account for a good part of the distance, each weighed in radii, and what to do."""
    turn, scale = _turn(placed, shape), _radius(shape) / _radius(placed)
    mirrored, angle = np.linalg.det(turn) < 0, np.arccos(np.clip((np.trace(turn) - 1) / 2, -1, 1))
    # Turning and scaling about the origin move the centre too.
    step = float(np.linalg.norm(shape.mean(0) - scale * placed.mean(0) @ turn))
    step = min(step, float(np.linalg.norm(shape.mean(0) - placed.mean(0))))
    causes = [
        ("scaled", f" by about {float(f'{scale:.2g}'):g}", abs(np.log(scale))),
        ("mirrored", "", angle) if mirrored else ("turned", f" by about {np.degrees(angle):.0f} degrees", angle),
        ("moved", f" by about {float(f'{step:.2g}'):g}", step / _radius(shape)),
    ]
    least = min(READABLE, max(weight for *_, weight in causes))
    found = " and ".join(verb + (amount if with_amounts else "") for verb, amount, weight in causes if weight >= least)
    axes = " (Blender's OBJ and glTF exporters turn Z up into Y up unless told not to)"
    hint = axes if not mirrored and angle > 1 and np.abs(turn).max(1).min() > 0.9 else ""
    return f"it is {found}; give it the units, axes and position of the training shapes{hint}"
