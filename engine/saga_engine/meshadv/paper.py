"""The paper's attack: Adam on the model's loss plus a smoothness loss, through our renderer alone."""

import torch

from saga_engine.meshadv.jitter import Jitter
from saga_engine.meshadv.problem import Outcome, Problem
from saga_engine.progress import Progress

SMOOTHNESS = 1.0
MARGIN = 1.0
CHECK_INTERVAL = 5


def paper_attack(problem: Problem, jitter: Jitter, steps: int, progress: Progress) -> Outcome:
    """Take the views in turn, until all are fooled with a margin."""
    change, views = problem.changes.none.clone().requires_grad_(), len(problem.cameras)
    optimiser = torch.optim.Adam([change], lr=problem.changes.paper_rate)
    streak = 0
    for step in range(steps):
        progress("Attacking", step / steps)
        image = problem.render(change, jitter.camera(problem.cameras[step % views]), jitter.scene(problem.scene))
        outputs = problem.victim.probe(image)
        streak = streak + 1 if problem.goal.margin(outputs) > MARGIN else 0
        if streak >= max(views, CHECK_INTERVAL):
            found = change.detach()
            if all(problem.margin(problem.render(found, view)) > 0 for view in problem.cameras):
                return Outcome(found, step)
            streak = 0
        optimiser.zero_grad()
        (problem.goal.paper_loss(outputs).sum() + SMOOTHNESS * problem.changes.paper_penalty(change, image)).backward()
        optimiser.step()
    return Outcome(change.detach(), steps)
