"""What an attack achieved and what it cost, measured from its result alone."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from saga_engine.arrays import Array
from saga_engine.attacks.goals import Mode, shape_change, wanted_change
from saga_engine.geometry.measures import rms_distance, rms_radius
from saga_engine.geometry.planes import dot, length, to_planes
from saga_engine.geometry.surface import Surface
from saga_engine.geometry.surface_distance import surface_distance
from saga_engine.geometry.triangles import Triangles, distortion
from saga_engine.models.autoencoder import Autoencoder

LABELS = {
    "progress": "Share of the way",
    "source_distortion": "Source distortion",
    "target_distortion": "Target distortion",
    "target_error": "Target error",
    "own_error": "Victim's own error",
    "error_ratio": "Error over own",
    "shift": "Shift (RMS)",
    "max_shift": "Largest shift",
    "surface_distance": "Surface distance",
    "normal_change": "Normal change (degrees)",
    "distance_to_target": "Distance to target",
    "residual": "Residual",
    "source_residual": "Residual of the source",
    "folded_faces": "Folded faces",
    "added_crossings": "Added crossing faces",
}

# The paper's loss gives up some of the way on purpose, so its results are held to a lower bar.
STEALTH_BAR, PAPER_BAR = 0.9, 2 / 3
# A victim that misses a clean source by this share of its radius was not made for it.
MISFIT = 0.3


def measure(
    model: Autoencoder, surface: Surface, mode: Mode, bar: float, sources: Tensor, targets: Tensor, shapes: Tensor
) -> tuple[Tensor, dict[str, Tensor]]:
    """The reconstructions of the adversarial `shapes`, and a value per pair for `reached` and each measure."""
    of_source, of_target, output = model(torch.cat([sources, targets, shapes])).chunk(3)
    error, own = rms_distance(output, targets), rms_distance(of_target, targets)
    if mode == "untargeted":
        progress = shape_change(output, of_source) / wanted_change(of_source)
        reached = progress >= bar
    else:
        way = rms_distance(of_source, targets) - own
        progress = torch.where(way > 0, 1 - (error - own) / way, (error <= own * 1.001).float())
        reached = (progress >= bar) & (error <= rms_distance(output, sources))

    rest, planes = to_planes(sources), to_planes(shapes)
    clean, moved = Triangles.of(surface, rest), Triangles.of(surface, planes)
    shift, cosines = length(planes.sub_(rest)), dot(clean.normals, moved.normals)
    return output, {
        "reached": reached,
        "progress": progress,
        "source_distortion": distortion(moved, clean),
        "target_distortion": distortion(*(Triangles.of(surface, to_planes(one)) for one in (output, targets))),
        "target_error": error,
        "own_error": own,
        "error_ratio": error / own,
        "shift": rms_distance(shapes, sources),
        "max_shift": shift.amax(0),
        "surface_distance": surface_distance(shapes, sources, clean.vertex_areas.T.contiguous(), surface),
        "normal_change": cosines.clamp(-1, 1).acos_().mean(0).rad2deg(),
        "distance_to_target": rms_distance(shapes, targets),
        "residual": rms_distance(output, shapes),
        "source_residual": rms_distance(of_source, sources),
        "folded_faces": cosines.clamp_max(0).sign_().sum(0).abs().nan_to_num(len(cosines)).long(),
        "misfit": rms_distance(of_source, sources) > MISFIT * rms_radius(sources),
    }


def describe(measures: Mapping[str, Array], mode: Mode, bar: float) -> str:
    """The verdict in plain words."""
    reached, progress = measures["reached"], measures["progress"]
    goal = "to a different shape" if mode == "untargeted" else "to the target"
    if len(reached) > 1:
        text = f"{reached.sum():,} of {len(reached):,} reconstructions went at least {bar:.0%} of the way {goal}."
    elif not np.isfinite(progress[0]):
        text = "Not reached: the victim's output is not finite."
    elif reached[0]:
        text = f"Reached: the reconstruction went {min(progress[0], 1):.0%} of the way {goal}."
    elif progress[0] >= bar:
        text = "Not reached: the victim reconstructs even the target itself closer to the source."
    else:
        text = f"Not reached: the reconstruction went {max(progress[0], 0):.0%} of the way {goal}, short of {bar:.0%}."
    if measures["misfit"].any():
        text += " The victim does not reconstruct even the clean source: check the mesh's units, axes and position."
    return text
