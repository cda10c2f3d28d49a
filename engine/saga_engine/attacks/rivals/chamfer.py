"""The point cloud attack of Lang, Kotlicki and Avidan (2021), as SAGA's authors adapted it to meshes."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from saga_engine.attacks.rivals import Rival
from saga_engine.attacks.rivals.matching import Matcher
from saga_engine.geometry.cleaning import CleanMesh
from saga_engine.geometry.measures import rms_radius
from saga_engine.models.victim import Victim
from saga_engine.progress import Progress
from saga_engine.solvers.adam import adam_steps


@dataclass(frozen=True)
class ChamferAttack(Rival):
    """Free shifts, held back by the Chamfer distance alone. The `rate` is in radii, so that any units will do."""

    weight: float
    rate: float
    steps: int

    def __call__(
        self, victim: Victim, mesh: CleanMesh, starts: Tensor, sources: Tensor, targets: Tensor, progress: Progress
    ) -> Tensor:
        """Keeps each pair's step of least loss."""
        radius, matchers = rms_radius(sources), [Matcher(source) for source in sources.cpu().numpy()]
        best, least = torch.full_like(sources, torch.nan), torch.full_like(radius, torch.inf)

        def cost(shift: Tensor) -> tuple[Tensor, Tensor]:
            with torch.enable_grad():
                shift = shift.detach().requires_grad_()
                shapes = starts + radius[:, None, None] * shift
                error = (victim.model(shapes) - targets).square().mean((1, 2))
                loss = (error + self.weight * chamfer_distance(shapes, sources, matchers)) / radius.square()
                # Times the number of vertices, which keeps the gradients far above Adam's epsilon.
                gradient = torch.autograd.grad(loss.sum() * shapes.shape[1], shift)[0]
            lower = loss < least
            best[lower], least[lower] = shapes[lower], loss[lower]
            return loss, gradient.nan_to_num_(0, 0, 0)

        for step, _ in enumerate(adam_steps(cost, torch.zeros_like(sources), self.steps + 1, self.rate)):
            progress("Attacking", step / self.steps)
        return best


# The published rates are 1e-4 and 1e-2 metres. A head's radius is near 0.1, and an animal's is taken as 0.5.
CHAMFER_ATTACKS = {"paper-faces": ChamferAttack(0.5, 1e-3, 500), "paper-animals": ChamferAttack(10, 2e-2, 3000)}


def chamfer_distance(shapes: Tensor, others: Tensor, matchers: list[Matcher]) -> Tensor:
    """Mean squared distance to the nearest vertex, summed over both ways: (P,). `matchers` are those of `others`."""
    matches = np.array([match(one) for match, one in zip(matchers, shapes.detach().cpu().numpy(), strict=True)])
    matches += shapes.shape[1] * np.arange(len(shapes))[:, None, None]
    forth, back = torch.as_tensor(matches, device=shapes.device).transpose(0, 1).flatten(1)
    moving, fixed = shapes.flatten(0, 1), others.flatten(0, 1)
    there, here = moving - fixed.index_select(0, forth), fixed - moving.index_select(0, back)
    return (there.square() + here.square()).view(len(shapes), -1).sum(1) / shapes.shape[1]
