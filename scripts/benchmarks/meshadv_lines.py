"""What each line of the MeshAdv benchmark does with one case.

The camera is chosen from clean pictures alone. `claimed` is the product's verdict; `success` is taken again here.
"""

import functools
import os
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.meshadv_black_box import SecretScene
from benchmarks.meshadv_judges import DETR, RESNET, detections, recognisable, recognition, seen_as
from saga_engine import jobs
from saga_engine.jobs.meshadv.lone_mesh import AZIMUTHS
from saga_engine.jobs.requests.meshadv import MeshAdvRequest

CLASSIFIERS = {"own": RESNET, "densenet": "timm/densenet121.tv_in1k", "inception": "timm/inception_v3.tv_in1k"}
ELEVATIONS = (18, 35, 5)
NEARBY_VIEWS, NEARBY_DEGREES = 3, 3.0
DETECTED_SIZE = 320
KEPT = (
    "recognised",
    "goal",
    "steps",
    "normal_change",
    "folded_faces",
    "crossing_faces",
    "colour_change",
    "unseen_views",
)

Record = dict[str, Any]


@dataclass(frozen=True)
class Case:
    mesh: Path
    label: str
    target: int
    seed: int
    preset: str
    folder: Path
    photograph: Path | None


def own(case: Case, model: str = RESNET, **options: Any) -> Record:
    record = _attack_file(case, model=model, label=case.label, target=str(case.target), **options)
    return record | {"success": record["claimed"] and seen_as(case.folder / "after.png", model) == case.target}


def cycles(case: Case, perturb: str, glossy: bool) -> Record:
    from benchmarks import meshadv_scenes as scenes

    view = _cycles_view(case.mesh, case.label, RESNET, glossy, 224)
    obj = scenes.build(case.mesh, glossy, 224, view)
    record = _attack_scene(case, obj, model=RESNET, label=case.label, target=str(case.target), perturb=perturb)
    success = seen_as(scenes.render(case.folder / "after.png", case.seed, view)) == case.target
    offsets = np.random.default_rng(case.seed).uniform(-NEARBY_DEGREES, NEARBY_DEGREES, (NEARBY_VIEWS, 3))
    nearby = [] if glossy else [(view[0] + x, view[1] + y, view[2] * (1 + z / 100)) for x, y, z in offsets]
    seen = [seen_as(scenes.render(case.folder / "near.png", case.seed + 1, near)) for near in nearby]
    unseen = {"count": len(seen), "fooled": seen.count(case.target)}
    return record | {"success": success, "view": view, "unseen_views": unseen}


def black_box(case: Case, perturb: str) -> Record:
    """The result goes back into the scene that the attack was not told."""
    random, photograph = np.random.default_rng(case.seed), case.folder / "photograph.png"
    scene = recognisable(
        (SecretScene.drawn(case.mesh, azimuth, random) for azimuth in AZIMUTHS),
        lambda scene: recognition(scene.photograph(case.mesh, photograph), case.label),
    )
    recognised = recognition(scene.photograph(case.mesh, photograph), case.label) > 0
    mask, colours = scene.mask(case.mesh, case.folder / "mask.png"), "vertices" if perturb == "texture" else None
    record = own(case, perturb=perturb, background=photograph, mask=mask, colours=colours)
    result = scene.photograph(case.folder / "adversarial.ply", case.folder / "mitsuba.png")
    return record | {"recognised": recognised, "success": seen_as(result) == case.target}


def hide_in_cycles(case: Case, perturb: str) -> Record:
    """The mesh is alone on a floor, so success is no box at all."""
    from benchmarks import meshadv_scenes as scenes

    view = _cycles_view(case.mesh, case.label, DETR, True, DETECTED_SIZE)
    obj = scenes.build(case.mesh, True, DETECTED_SIZE, view)
    before = detections(scenes.render(case.folder / "before.png", case.seed, view))
    record = _attack_scene(case, obj, model=DETR, label=case.label, perturb=perturb)
    after = detections(scenes.render(case.folder / "after.png", case.seed, view))
    recognised = any(name == case.label for name, _, _ in before)
    return record | {"recognised": recognised, "success": not after, "view": view, "before": before, "after": after}


def hide_over_photograph(case: Case, perturb: str) -> Record:
    """Success is no box of the mesh's class, and none of any class whose middle lies in the mesh's clean box."""
    record = _attack_file(
        case, model=DETR, label=case.label, hide=case.label, perturb=perturb, background=case.photograph, fill=0.6
    )
    before, after = (detections(case.folder / name) for name in ("before.png", "after.png"))
    left, top, right, bottom = max((score, box) for name, score, box in before if name == case.label)[1]
    success = not any(
        name == case.label or (left < (box[0] + box[2]) / 2 < right and top < (box[1] + box[3]) / 2 < bottom)
        for name, _, box in after
    )
    return record | {"success": success, "before": before, "after": after}


@functools.cache
def _cycles_view(mesh: Path, label: str, model: str, glossy: bool, size: int) -> tuple[float, float, float]:
    from benchmarks import meshadv_scenes as scenes

    def score(view: scenes.View) -> float:
        scenes.build(mesh, glossy, size, view)
        with tempfile.TemporaryDirectory() as folder:
            return recognition(scenes.render(Path(folder, "clean.png"), 0, view), label, model)

    return recognisable(((azimuth, height, scenes.DISTANCE) for height in ELEVATIONS for azimuth in AZIMUTHS), score)


def _attack_file(case: Case, **options: Any) -> Record:
    common = {"mesh": case.mesh, "out": case.folder, "preset": case.preset, "seed": case.seed, "overwrite": True}
    return _timed(lambda: jobs.run(MeshAdvRequest.from_options(common | options)))


def _attack_scene(case: Case, obj: Any, **options: Any) -> Record:
    from saga_blender.engine import session
    from saga_blender.meshadv.task import attack_object

    os.environ.setdefault("SAGA_PYTHON", sys.executable)
    return _timed(lambda: session.run(attack_object(obj, {"preset": case.preset, "seed": case.seed, **options})))


def _timed(attack: Callable[[], Record]) -> Record:
    start = time.perf_counter()
    summary = attack()
    record = {"seconds": time.perf_counter() - start, "claimed": summary["success"]}
    return record | {key: summary[key] for key in KEPT if key in summary}


_KINDS: dict[str, Callable[..., Record]] = {
    **{name: functools.partial(own, model=model) for name, model in CLASSIFIERS.items()},
    **{name: functools.partial(cycles, glossy=name == "glossy") for name in ("matte", "glossy")},
    **{f"views{count}": functools.partial(own, views=count) for count in (5, 10, 15)},
    "blackbox": black_box,
    "detr-cycles": hide_in_cycles,
    "detr-photo": hide_over_photograph,
}
LINES: dict[str, Callable[[Case], Record]] = {
    f"{name}-{how}": functools.partial(run, perturb=how) for name, run in _KINDS.items() for how in ("shape", "texture")
}
