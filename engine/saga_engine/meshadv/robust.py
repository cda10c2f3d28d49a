"""The default attack: smooth steps under jitter, corrected by the reference renderer, and then shrunk."""

from collections import deque

import torch
from torch import Tensor

from saga_engine.meshadv.jitter import Jitter
from saga_engine.meshadv.problem import Outcome, Problem
from saga_engine.progress import Progress
from saga_engine.render.camera import Camera

MOMENTUM = 0.7
# In logits: what jittered views must reach on average, and what the exact views must then keep.
WANTED_MARGIN, WANTED_WITH_REFERENCE, KEPT_MARGIN = 3.0, 4.5, 1.0
WINDOW = 4
SHRINK, SHRINK_STEP_LENGTH, SHRINK_STEPS = 0.95, 0.35, 28
STRENGTHENING_STEPS, NOISE = 50, 0.012
REFERENCE_INTERVAL, REFERENCE_POOL = 3, 4
# The exact test for crossing faces runs on the host, so it is made only now and then, and on the result.
UNTANGLING_INTERVAL = 10


def robust_attack(problem: Problem, jitter: Jitter, steps: int, progress: Progress, blind: bool = False) -> Outcome:
    """Step until unseen jittered views are fooled, shrink while they stay so, and confirm on the exact views.

    If `blind`, the result must hold in a renderer that cannot be asked: pictures get noise, and the change is
    strengthened instead of shrunk.
    """
    changes, views = problem.changes, len(problem.cameras)
    pictures = _Pictures(problem, jitter)
    change, velocity = changes.none, torch.zeros_like(changes.none)
    wanted = WANTED_MARGIN if problem.reference is None else WANTED_WITH_REFERENCE
    recent: deque[float] = deque(maxlen=max(WINDOW, views))
    momentum = max(MOMENTUM, 1 - 1 / views)
    further_steps = (STRENGTHENING_STEPS if blind else SHRINK_STEPS) + 2 * views
    passed: list[Tensor] = []
    last_step, best_mean, best = steps, -torch.inf, None
    for step in range(1, steps + 1):
        progress("Shrinking the change" if passed and not blind else "Attacking", step / last_step)
        leaf = change.clone().requires_grad_()
        image, unseen = pictures.next(leaf)
        outputs = problem.victim.probe(jitter.noisy(image, NOISE) if blind else image)
        if unseen:
            recent.append(float(problem.goal.margin(outputs).detach()))
        mean = sum(recent) / len(recent)
        judged = unseen and len(recent) == recent.maxlen
        if judged and mean > best_mean:
            best_mean, best = mean, change
        if judged and min(recent) > 0 and min(mean, recent[-1]) > wanted:
            last_step = last_step if passed else min(steps, step + further_steps)
            passed.append(change)
        if step == last_step:
            for found in map(changes.untangled, passed[-1:] if blind else _candidates(problem, passed)):
                if all(problem.margin(problem.picture(found, view)) > KEPT_MARGIN for view in problem.cameras):
                    return Outcome(found, step)
            passed, last_step, wanted = [], steps, wanted + WANTED_MARGIN

        (gradient,) = torch.autograd.grad(problem.goal.loss(outputs).sum(), leaf, materialize_grads=True)
        # Between the gradient and its sign: a few silhouette vertices must not take the whole step.
        gradient = (gradient / (gradient.norm(dim=1, keepdim=True) + 1e-30).sqrt()).nan_to_num(0, 0, 0)
        velocity = momentum * velocity + gradient / (gradient.norm() + 1e-30)
        shrinking = bool(passed) and not blind
        if shrinking and (surplus := min(mean, recent[-1]) / wanted) > 1:
            change = changes.shrunk(change, SHRINK ** (min(surplus, 2) * WINDOW / len(recent)))
        change = changes.stepped(change, -changes.smoothed(velocity), SHRINK_STEP_LENGTH if shrinking else 1.0)
        if step % UNTANGLING_INTERVAL == 0:
            change = changes.untangled(change)
    return Outcome(changes.untangled(change if best is None else best), steps)


def _candidates(problem: Problem, passed: list[Tensor]) -> list[Tensor]:
    """The smallest change that passed, then the largest."""
    ordered = sorted(passed, key=problem.changes.size)
    return ordered[:1] + ordered[1:][-1:]


class _Pictures:
    """A stream of differentiable pictures from jittered views.

    With a reference renderer, a picture is ours plus what the reference's differed by. That difference fits one camera
    only, so the last few cameras are used in turn, and a new one replaces the oldest every few steps.
    """

    def __init__(self, problem: Problem, jitter: Jitter) -> None:
        self._problem, self._jitter = problem, jitter
        self._pool: deque[tuple[Camera, Tensor]] = deque(maxlen=max(REFERENCE_POOL, len(problem.cameras)))
        self._drawn = self._reused = self._steps = 0

    def next(self, change: Tensor) -> tuple[Tensor, bool]:
        """A picture, and whether it is a true one from a view that the attack has not yet used."""
        problem = self._problem
        self._steps += 1
        if problem.reference is not None and self._steps % REFERENCE_INTERVAL != 1:
            self._reused += 1
            camera, difference = self._pool[self._reused % len(self._pool)]
            return problem.render(change, camera, self._jitter.scene(problem.scene)) + difference, False
        camera = self._jitter.camera(problem.cameras[self._drawn % len(problem.cameras)])
        self._drawn += 1
        if problem.reference is None:
            return problem.render(change, camera, self._jitter.scene(problem.scene)), True
        ours = problem.render(change, camera)
        difference = problem.reference(problem.changes.body(change.detach()), camera, True) - ours.detach()
        self._pool.append((camera, difference))
        return ours + difference, True
