"""One attack, its check and its files."""

import json
from dataclasses import replace
from pathlib import Path

import torch

from saga_engine.atomic import atomic_folder
from saga_engine.jobs.caller import Summary
from saga_engine.jobs.meshadv.aim import Aim
from saga_engine.jobs.meshadv.source import Source
from saga_engine.jobs.requests.meshadv import MeshAdvRequest
from saga_engine.meshadv.jitter import Jitter
from saga_engine.meshadv.paper import paper_attack
from saga_engine.meshadv.pictures import draw_comparison, draw_flow, to_image
from saga_engine.meshadv.problem import Outcome, Problem, pixel_width
from saga_engine.meshadv.robust import robust_attack
from saga_engine.meshadv.shape import ShapeChange
from saga_engine.meshadv.texture import TextureChange
from saga_engine.meshadv.views import training_views, unseen_views
from saga_engine.models.vision.victim import ImageVictim
from saga_engine.progress import Progress
from saga_engine.render.camera import Camera
from saga_engine.render.renderer import render
from saga_engine.render.scene import bounding_sphere

FORMAT = 1
OUTPUTS = (
    "result.json", "before.png", "after.png", "comparison.png", "flow.png",
    "adversarial.ply", "adversarial.obj", "adversarial.mtl", "adversarial.png", "adversarial.npz",
)  # fmt: skip
STEPS, STEPS_PER_VIEW, JITTER, UNSEEN_VIEWS = 300, 30, 3.0, 20


def attack_case(request: MeshAdvRequest, source: Source, victim: ImageVictim, report: Progress) -> Summary:
    """Write the result to the request's folder, and return what its `result.json` holds."""
    aim = Aim(request, victim)
    report("Looking at the clean mesh", 0)
    scene, camera, reference = source.set_up(aim)
    subject, pixel = scene.subject, pixel_width(scene, camera, victim)
    centre = bounding_sphere(subject)[0]
    cameras = training_views(camera, centre, request.views, request.view_range)
    changes: ShapeChange | TextureChange
    if request.perturb == "shape":
        changes = ShapeChange(subject, pixel, request.max_normal_change)
    else:
        changes = TextureChange(subject, pixel, request.max_colour_change, source.carrier, source.polygons)
    before = reference(subject, cameras[0], False) if reference else render(scene, cameras[0])
    clean = victim.judge(before)
    goal, warning = aim.goal(clean, scene, cameras), aim.warning(clean, scene, cameras)
    problem = Problem(scene, cameras, victim, goal, changes, reference)

    def progress(stage: str, fraction: float) -> None:
        report(f"Clean mesh not recognised. {stage}" if warning else stage, fraction)

    already = request.views == 1 and float(goal.margin(clean)) > 0
    outcome = Outcome(changes.none, 0) if already else _attack(request, problem, source.reference_in_loop, progress)

    # Success is claimed from pictures that the attack has never seen.
    progress("Checking the result", 0)
    after = problem.picture(outcome.change, cameras[0])
    fooled = victim.judge(after)
    margins = [float(goal.margin(fooled))]
    margins += [problem.margin(problem.picture(outcome.change, view)) for view in list(cameras)[1:]]
    summary: Summary = {
        "format": FORMAT,
        "recognised": warning is None,
        "warning": warning,
        "success": min(margins) > 0,
        "goal": aim.describe(goal),
        "before": aim.seen(clean, before),
        "after": aim.seen(fooled, after),
        "margin": min(margins),
        "views": {"count": len(margins), "fooled": sum(margin > 0 for margin in margins)},
        "unseen_views": _unseen(request, problem, outcome, camera, progress),
        "steps": outcome.steps,
        **source.in_own_units(changes.measures(outcome.change)),
        **source.facts,
        **{name: getattr(request, name) for name in ("model", "preset", "perturb", "seed")},
        "out": str(request.out),
    }
    with atomic_folder(request.out, OUTPUTS, request.overwrite) as folder, torch.no_grad():
        summary["mesh"] = str(request.out / source.write(folder, changes, outcome.change))
        _write_pictures(folder, summary, before, after)
        if isinstance(changes, ShapeChange):
            draw_flow(folder / "flow.png", subject, changes.shift(outcome.change), cameras[0], source.unit_length)
        write_summary(folder, summary)
    return summary


def write_summary(folder: Path, summary: Summary) -> None:
    (folder / "result.json").write_text(json.dumps(summary, indent=2), encoding="utf-8")


def _attack(request: MeshAdvRequest, problem: Problem, reference_in_loop: bool, progress: Progress) -> Outcome:
    robust = request.preset == "robust"
    # The paper jitters only where it has had to estimate the camera.
    degrees = JITTER * (robust or request.mask is not None) if request.jitter is None else request.jitter
    jitter = Jitter(degrees, bounding_sphere(problem.scene.subject)[0], request.seed)
    steps = request.steps or STEPS + STEPS_PER_VIEW * (request.views - 1)
    attacked = problem if robust and reference_in_loop else replace(problem, reference=None)
    if not robust:
        return paper_attack(attacked, jitter, steps, progress)
    blind = request.mask is not None or request.mitsuba == "check"
    return robust_attack(attacked, jitter, steps, progress, blind)


def _unseen(request: MeshAdvRequest, problem: Problem, outcome: Outcome, camera: Camera, progress: Progress) -> Summary:
    several = request.views > 1
    count = UNSEEN_VIEWS * several if request.unseen is None else request.unseen
    centre, fooled = bounding_sphere(problem.scene.subject)[0], 0
    for number, view in enumerate(unseen_views(camera, centre, count, request.view_range * several, request.seed)):
        progress("Testing unseen views", number / count)
        fooled += problem.margin(problem.picture(outcome.change, view)) > 0
    return {"count": count, "fooled": fooled}


def _write_pictures(folder: Path, summary: Summary, before: torch.Tensor, after: torch.Tensor) -> None:
    to_image(before).save(folder / "before.png")
    to_image(after).save(folder / "after.png")
    draw_comparison(
        folder / "comparison.png", {"Before": (before, summary["before"]), "After": (after, summary["after"])}
    )
