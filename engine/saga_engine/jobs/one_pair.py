"""What a result of one pair has beyond its arrays: maps, coloured meshes and the paper's figure."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from saga_engine.archives import write_arrays
from saga_engine.arrays import Array
from saga_engine.attacks.run import AttackResult, Pairs
from saga_engine.files.meshes import write_mesh
from saga_engine.geometry.mesh import Mesh
from saga_engine.geometry.planes import to_planes
from saga_engine.geometry.triangles import Triangles
from saga_engine.jobs.caller import Summary
from saga_engine.jobs.requests.attack import AttackRequest
from saga_engine.models.victim import Victim
from saga_engine.render.palette import PALETTE, colourise

ROLES = {"adversarial": "source", "reconstruction": "target"}


@torch.no_grad()
def write_one_pair(
    folder: Path,
    request: AttackRequest,
    victim: Victim,
    source: Mesh,
    pairs: Pairs,
    result: AttackResult,
    device: torch.device,
) -> Summary:
    """Returns the colour scale that the maps are shown with."""

    def reconstruct(shapes: Array) -> Array:
        return victim.model(torch.as_tensor(shapes, device=device)).cpu().numpy()

    clean = {"source": pairs.sources[0], "target": pairs.targets[0]}
    changed = {"adversarial": result.adversarial[0], "reconstruction": result.reconstruction[0]}
    own = reconstruct(np.stack(list(clean.values())))
    details = clean | {"source_reconstruction": own[0], "target_reconstruction": own[1]}
    maps, ranges = _maps(clean | changed, result)
    write_arrays(folder / "details.npz", details | maps | {"corners": source.corners})
    if result.evolution is not None:
        steps = {"adversarial": result.evolution, "reconstruction": reconstruct(result.evolution)}
        write_arrays(folder / "evolution.npz", steps)

    upper = ranges["curvature_distortion"]
    for role, vertices in changed.items():
        if request.format != "none":
            colours = colourise(maps[f"{role}_curvature_distortion"], upper)
            write_mesh(folder / f"{role}.ply", replace(source, vertices=vertices, colours=colours))
        if request.format == "source" and (suffix := request.source.suffix.lower()) != ".ply":
            write_mesh(folder / f"{role}{suffix}", source.moved(vertices))
    if request.picture:
        _draw(folder / "comparison.png", details | changed, maps, pairs.faces, upper, request.mode != "untargeted")
    return {"palette": np.asarray(PALETTE).tolist(), "ranges": ranges}


def _maps(shapes: dict[str, Array], result: AttackResult) -> tuple[dict[str, Array], dict[str, float]]:
    """Per-vertex values of the adversarial mesh against the source and of the reconstruction against the target."""
    triangles = Triangles.of(result.mesh.surface, to_planes(torch.from_numpy(np.stack(list(shapes.values())))))
    curvature = dict(zip(shapes, np.nan_to_num(triangles.mean_curvature.numpy().T[:, result.mesh.owner]), strict=True))
    maps = {}
    for role, reference in ROLES.items():
        maps[f"{role}_curvature_distortion"] = np.abs(curvature[role] - curvature[reference])
        maps[f"{role}_mean_curvature"] = curvature[role]
        maps[f"{role}_shift"] = np.linalg.norm(shapes[role] - shapes[reference], axis=1)
    # The scale comes from the source alone, so that colours mean the same for every attack on it.
    mean = float(np.average(curvature["source"], weights=triangles.vertex_areas[:, 0].numpy()))
    scale = max(mean, 1 / float(np.linalg.norm(shapes["source"].std(0))))
    shift = max(float(np.nan_to_num(maps[f"{role}_shift"]).max()) for role in ROLES)
    return maps, {"curvature_distortion": scale / 4, "mean_curvature": 4 * scale, "shift": shift or 1.0}


def _draw(
    path: Path, shapes: dict[str, Array], maps: dict[str, Array], faces: Array, upper: float, targeted: bool
) -> None:
    from saga_engine.render.figure import Panel, draw_figure

    inputs = [
        Panel("Source", shapes["source"]),
        Panel("Adversarial", shapes["adversarial"], maps["adversarial_curvature_distortion"]),
        Panel("Target", shapes["target"]),
    ]
    outputs = [
        Panel("Its reconstruction", shapes[name])
        for name in ("source_reconstruction", "reconstruction", "target_reconstruction")
    ]
    columns = 3 if targeted else 2
    draw_figure(path, [inputs[:columns], outputs[:columns]], faces, "Curvature distortion", upper)
