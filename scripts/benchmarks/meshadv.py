"""MeshAdv's success rates, the default beside `paper`: python scripts/benchmarks/meshadv.py MESH=LABEL ... --out FILE

Cases take the meshes in turn, with random targets. A classifier's verdict is taken again here, from the picture file
and through timm's own preprocessing. Each case is appended to --out as a line of JSON, and is not run again.
"""

import argparse
import functools
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from saga_engine import jobs
from saga_engine.errors import InputError
from saga_engine.jobs.requests.meshadv import MeshAdvRequest

RESNET, DETR = "timm/resnet50.a1_in1k", "facebook/detr-resnet-50"
CLASSIFIERS = {"own": RESNET, "densenet": "timm/densenet121.tv_in1k", "inception": "timm/inception_v3.tv_in1k"}
PERTURBATIONS = ("shape", "texture")
NEARBY_DEGREES = 3.0
KEPT = ("success", "recognised", "steps", "normal_change", "folded_faces", "colour_change", "unseen_views", "goal")

Record = dict[str, Any]


@dataclass(frozen=True)
class Case:
    mesh: Path
    label: str | None
    target: int
    seed: int
    preset: str
    folder: Path
    nearby: int
    photograph: Path | None


@functools.cache
def _classifier(name: str) -> tuple[Any, Any]:
    import timm

    model = timm.create_model(f"hf-hub:{name}", pretrained=True).eval()
    return model, timm.data.create_transform(**timm.data.resolve_model_data_config(model))


@torch.no_grad()
def seen_as(picture: Path, name: str = RESNET) -> int:
    model, transform = _classifier(name)
    return int(model(transform(Image.open(picture).convert("RGB"))[None]).argmax())


def timed(attack: Callable[[], Record]) -> Record:
    start = time.perf_counter()
    summary = attack()
    return (
        {"seconds": time.perf_counter() - start}
        | {key: summary[key] for key in KEPT if key in summary}
        | {"before": [seen["label"] for seen in summary["before"]]}
    )


def attack_file(case: Case, **options: Any) -> Record:
    common = {"mesh": case.mesh, "out": case.folder, "preset": case.preset, "seed": case.seed, "overwrite": True}
    return jobs.run(MeshAdvRequest.from_options(common | options))


def attack_scene(case: Case, obj: Any, **options: Any) -> Record:
    from saga_blender.engine import session
    from saga_blender.meshadv.task import attack_object

    os.environ.setdefault("SAGA_PYTHON", sys.executable)
    return session.run(attack_object(obj, {"preset": case.preset, "seed": case.seed, **options}))


def own(case: Case, model: str = RESNET, **options: Any) -> Record:
    record = timed(lambda: attack_file(case, model=model, label=case.label, target=str(case.target), **options))
    return record | {"success": record["success"] and seen_as(case.folder / "after.png", model) == case.target}


def cycles(case: Case, perturb: str, glossy: bool) -> Record:
    from benchmarks import meshadv_scenes as scenes

    obj, random = scenes.build(case.mesh, glossy), np.random.default_rng(case.seed)
    record = timed(
        lambda: attack_scene(case, obj, model=RESNET, label=case.label, target=str(case.target), perturb=perturb)
    )
    record["claimed"] = record["success"]
    record["success"] = seen_as(scenes.render(case.folder / "after.png", case.seed)) == case.target
    offsets = random.uniform(-NEARBY_DEGREES, NEARBY_DEGREES, (0 if glossy else case.nearby, 3))
    seen = [seen_as(scenes.render(case.folder / "near.png", case.seed + 1, tuple(offset))) for offset in offsets]
    return record | {"unseen_views": {"count": len(seen), "fooled": seen.count(case.target)}}


def black_box(case: Case, perturb: str) -> Record:
    """The attack gets one Mitsuba picture and a mask. Its result goes back into the scene that it was not told."""
    from saga_engine.files.meshes import read_mesh
    from saga_engine.meshadv.estimation import coverage
    from saga_engine.meshadv.pictures import to_image
    from saga_engine.meshadv.studio import CLAY, Viewpoint, framed, studio
    from saga_engine.meshadv.subject import smooth_between_creases
    from saga_engine.render.camera import Lens, upright
    from saga_engine.render.colour import to_linear
    from saga_engine.render.path_tracer import PathTracer
    from saga_engine.render.scene import Body, Paint

    def body(path: Path) -> Body:
        mesh = read_mesh(path)
        vertices = torch.tensor(mesh.vertices @ np.transpose(upright("y")), dtype=torch.float32)
        corners = torch.tensor(mesh.faces.T.copy())
        paint = (
            Paint(torch.tensor([CLAY]))
            if mesh.colours is None
            else Paint(to_linear(torch.tensor(mesh.colours)), corners)
        )
        return Body(vertices, corners, paint, smooth_between_creases(vertices, corners))

    random, clean = np.random.default_rng(case.seed), body(case.mesh)
    view = Viewpoint(random.uniform(20, 50), random.uniform(10, 30))
    camera = framed(clean, view, Lens(235, 235), random.uniform(0.8, 0.9))
    scene = studio(clean, Viewpoint(view.azimuth + random.uniform(-70, 0), view.elevation + random.uniform(-20, 10)))
    sun = replace(scene.lights[0], colour=torch.tensor(random.uniform(0.7, 1.0, 3)).float())
    tracer = PathTracer(replace(scene, lights=(sun,), ambient=scene.ambient * random.uniform(0.7, 1.5)), case.seed)
    photograph, mask, result = (case.folder / name for name in ("photograph.png", "mask.png", "mitsuba.png"))
    to_image(tracer(clean, camera, False)).save(photograph)
    to_image(coverage(clean, camera).round().expand(1, 3, -1, -1)).save(mask)
    record = own(
        case, perturb=perturb, background=photograph, mask=mask, colours="vertices" if perturb == "texture" else None
    )
    to_image(tracer(body(case.folder / "adversarial.ply"), camera, False)).save(result)
    return record | {"claimed": record["success"], "success": seen_as(result) == case.target}


def hide_in_cycles(case: Case, perturb: str) -> Record:
    from benchmarks import meshadv_scenes as scenes

    obj = scenes.build(case.mesh, glossy=True, size=320)
    record = timed(lambda: attack_scene(case, obj, model=DETR, hide="all", perturb=perturb))
    scenes.render(case.folder / "after.png", case.seed)
    return record


def hide_over_photograph(case: Case, perturb: str) -> Record:
    """Hides the class of the surest detection that the photograph alone does not have."""
    from saga_engine.jobs.meshadv.source import read_picture
    from saga_engine.models.vision import load_image_victim

    if case.photograph is None:
        raise InputError("this line needs --photograph")
    detector = load_image_victim(DETR, torch.device("cpu"))
    there = {
        seen["label"] for seen in detector.describe(detector.judge(read_picture(case.photograph, detector.device)), 0.5)
    }
    options = {"model": DETR, "perturb": perturb, "background": case.photograph, "azimuth": 35, "fill": 0.7}
    new = [seen["label"] for seen in attack_file(case, **options, steps=1)["before"] if seen["label"] not in there]
    if not new:
        raise InputError("the detector does not find the mesh")
    return timed(lambda: attack_file(case, **options, hide=new[0]))


def all_lines() -> dict[str, Callable[[Case], Record]]:
    kinds: dict[str, Callable[..., Record]] = {
        name: functools.partial(own, model=model) for name, model in CLASSIFIERS.items()
    }
    kinds |= {"matte": functools.partial(cycles, glossy=False), "glossy": functools.partial(cycles, glossy=True)}
    kinds |= {f"views{count}": functools.partial(own, views=count) for count in (5, 10, 15)}
    kinds |= {"blackbox": black_box, "detr-cycles": hide_in_cycles, "detr-photo": hide_over_photograph}
    return {
        f"{name}-{how}": functools.partial(run, perturb=how) for name, run in kinds.items() for how in PERTURBATIONS
    }


def table(records: list[Record]) -> str:
    rows = [
        "| line | preset | recognised | fooled | unseen views | median steps | median s | mean change | folded faces |",
        "|---" * 9 + "|",
    ]
    for line, preset in dict.fromkeys((record["line"], record["preset"]) for record in records):
        cases = [r for r in records if (r["line"], r["preset"]) == (line, preset) and "refused" not in r]
        if cases:
            fooled, count = (sum(case["unseen_views"][key] for case in cases) for key in ("fooled", "count"))
            steps, seconds = (statistics.median(case[key] for case in cases) for key in ("steps", "seconds"))
            change = statistics.mean(case.get("normal_change", 255 * case.get("colour_change", 0)) for case in cases)
            shape = line.endswith("shape")
            cells = (
                line,
                preset,
                *(f"{sum(case[key] for case in cases)}/{len(cases)}" for key in ("recognised", "success")),
                f"{fooled}/{count}" if count else "",
                f"{steps:.0f}",
                f"{seconds:.1f}",
                f"{change:.1f}{'°' if shape else '/255'}",
                sum(case["folded_faces"] for case in cases) if shape else "",
            )
            rows.append("| " + " | ".join(map(str, cells)) + " |")
    return "\n".join(rows)


def main() -> None:
    # The benchmarks and the add-on are not installed.
    sys.path[:1] = [str(Path(__file__).resolve().parents[level]) for level in (1, 2)]
    lines = all_lines()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("meshes", nargs="+", help="Y-up OBJ files, each with its true class after an = sign")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--lines", nargs="+", choices=lines, default=list(lines), metavar="LINE", help=", ".join(lines))
    parser.add_argument("--presets", nargs="+", choices=("robust", "paper"), default=["robust", "paper"])
    parser.add_argument("--cases", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1, help="seed 0 was used for tuning")
    parser.add_argument("--nearby", type=int, default=3, help="unseen views for each matte case")
    parser.add_argument("--photograph", type=Path, help="the background of the detr-photo lines")
    parser.add_argument("--keep", type=Path, help="a folder for each case's pictures")
    given = parser.parse_args()
    records = list(map(json.loads, given.out.read_text().splitlines())) if given.out.exists() else []
    for number in range(given.cases):
        target, seed = map(int, np.random.default_rng([given.seed, number]).integers([1000, 1 << 20]))
        file_name, _, label = given.meshes[number % len(given.meshes)].partition("=")
        mesh = Path(file_name)
        for line, preset in ((line, preset) for line in given.lines for preset in given.presets):
            record = {
                "line": line,
                "preset": preset,
                "seed": given.seed,
                "case": number,
                "mesh": mesh.name,
                "target": target,
            }
            if any(record.items() <= done.items() for done in records):
                continue
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(given.keep or scratch, f"{line}-{preset}-{given.seed}-{number}").absolute()
                folder.mkdir(parents=True, exist_ok=True)
                try:
                    record |= lines[line](
                        Case(mesh, label or None, target, seed, preset, folder, given.nearby, given.photograph)
                    )
                except Exception as error:
                    # The engine and the add-on each have an error of this name.
                    if type(error).__name__ != InputError.__name__:
                        raise
                    record["refused"] = str(error)
            records.append(record)
            with given.out.open("a") as file:
                print(json.dumps(record), file=file)
            print(json.dumps(record), file=sys.stderr, flush=True)
    print(table([record for record in records if record["seed"] == given.seed]))


if __name__ == "__main__":
    main()
