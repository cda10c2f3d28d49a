"""Attack the pairs in two files, and write the result."""

import math
import time

import numpy as np
import torch

from saga_engine.archives import write_arrays
from saga_engine.arrays import Array
from saga_engine.atomic import atomic_folder, check_output_folder
from saga_engine.attacks.run import AttackResult, attack_pairs
from saga_engine.attacks.verdict import LABELS
from saga_engine.device import choose_device
from saga_engine.errors import InputError
from saga_engine.files import results
from saga_engine.files.checkpoints import read_classifier
from saga_engine.files.masks import read_mask
from saga_engine.files.meshes import read_mesh
from saga_engine.geometry.mesh import Mesh
from saga_engine.jobs.caller import Caller, Summary
from saga_engine.jobs.inputs import load_victim
from saga_engine.jobs.one_pair import write_one_pair
from saga_engine.jobs.pairing import make_pairs, settings_of
from saga_engine.jobs.requests.attack import AttackRequest
from saga_engine.models.pointnet import PointNet


def run(request: AttackRequest, caller: Caller) -> Summary:
    _check_inputs_stay(request)
    source = read_mesh(request.source)
    return attack_meshes(request, source, None if request.target is None else read_mesh(request.target), caller)


def attack_meshes(request: AttackRequest, source: Mesh, target: Mesh | None, caller: Caller) -> Summary:
    started, settings, device = time.perf_counter(), settings_of(request), choose_device(request.device)
    check_output_folder(request.out, results.RESULT_FILES, request.overwrite)
    victim = load_victim(request.victim, device)
    classifier = None if request.classifier is None else read_classifier(request.classifier, device)
    mask = None if request.mask is None else read_mask(request.mask, source.vertex_count)
    source, pairs = make_pairs(request, victim, source, target, request.target_class, device, mask, request.warm_start)
    result = attack_pairs(settings, victim, pairs, device, caller.progress, request.evolution)

    labels: dict[str, Array] = {}
    if classifier is not None:
        shapes = {"source": pairs.sources, "target": pairs.targets}
        shapes |= {"adversarial": result.adversarial, "reconstruction": result.reconstruction}
        labels = {f"{role}_label": _classify(classifier, one, device) for role, one in shapes.items()}
    summary = {
        "format": results.FORMAT,
        **{name: getattr(request, name) for name in ("preset", "mode", "victim", "target_class")},
        "settings": vars(settings),
        "device": str(device),
        **_findings(result, labels),
    }
    caller.progress("Writing", 0)
    with atomic_folder(request.out, results.RESULT_FILES, request.overwrite) as folder:
        arrays = {"adversarial": result.adversarial, "reconstruction": result.reconstruction, "faces": pairs.faces}
        write_arrays(folder / "result.npz", arrays)
        if len(result.adversarial) == 1:
            summary |= write_one_pair(folder, request, victim, source, pairs, result, device)
        summary["seconds"] = round(time.perf_counter() - started, 3)
        results.write_summary(folder, summary)
        caller.progress("Writing", 1)
    return summary | {"out": str(request.out)}


def _check_inputs_stay(request: AttackRequest) -> None:
    for file in filter(None, (request.source, request.target)):
        if file.resolve().parent == request.out.resolve() and file.name.lower() in results.RESULT_FILES:
            raise InputError(f"{file}: the result would replace this input; name another folder for --out")


def _findings(result: AttackResult, labels: dict[str, Array]) -> Summary:
    """A measure that is not finite, or was not taken, is None, and so is a mean that includes it."""
    count = len(result.adversarial)
    measures = {name: result.measures.get(name, np.full(count, np.nan)) for name in LABELS}
    columns = {
        name: values.tolist() for name, values in {"reached": result.measures["reached"], **measures, **labels}.items()
    }
    return {
        "pair_count": count,
        "reached_count": int(result.measures["reached"].sum()),
        "verdict": result.verdict,
        "mean": {name: _finite(float(values.mean())) for name, values in measures.items()},
        "labels": LABELS,
        "pairs": [dict(zip(columns, map(_finite, row), strict=True)) for row in zip(*columns.values(), strict=True)],
    }


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


@torch.no_grad()
def _classify(classifier: PointNet, shapes: Array, device: torch.device) -> Array:
    return (
        torch.cat([classifier(part).argmax(1) for part in torch.as_tensor(shapes, device=device).split(8)])
        .cpu()
        .numpy()
    )
