"""What the victim should see, found on the quadratic model of the cost, where a change is as visible as it is long."""

from dataclasses import dataclass

import torch
from torch import Tensor

from saga_engine.solvers.continuation import walk_back
from saga_engine.solvers.jacobian import Fit, Jacobian

# How much of the way from the source's reconstruction to the target's own may be left at full strength: the first
# of these that makes the change at most MAX_PRICE times as large as the last does.
SLACKS, MAX_PRICE = (0.003, 0.01, 0.02, 0.04, 0.08), 2.0
# The share of the way that polishing may give up.
TOLERANCE = 0.01
SURPRISE, WALK_STEPS, UNSETTLED_STIFFNESS = 0.1, 24, 0.25


@dataclass(frozen=True)
class Draft:
    """Where to start, the fit that keeps the victim fooled with its `weight`, and the error to `aim` for.

    Where the victim is `rough`, its own error is not the least that it allows. An `exact` aim is not to be passed.
    """

    point: Tensor
    pull: Fit
    weight: Tensor
    aim: Tensor
    tolerance: Tensor
    rough: Tensor
    exact: bool


@dataclass(frozen=True)
class Drafting:
    """Pairs whose error is `gap` (P,) at the source, and a whole `way` less at the point `fitting` (P, N)."""

    fit: Fit
    fitting: Tensor
    gap: Tensor
    way: Tensor

    def take(self, indices: Tensor) -> "Drafting":
        return Drafting(self.fit.take(indices), self.fitting[indices], self.gap[indices], self.way[indices])

    def draft(self, share: Tensor) -> Draft:
        """The shortest point whose error is a `share` of the way below the source's.

        Either every share is 1, or no share is.
        """
        fit, gap, covered, tolerance = self.fit, self.gap, share * self.way, TOLERANCE * self.way
        whole = bool((share == 1).all())
        slacks = gap.new_tensor(SLACKS if whole else SLACKS[:1])[:, None] * covered
        aims = (gap - covered + slacks).square()

        def weight(active: Tensor, jacobian: Jacobian, fixed: Tensor, at_origin: Tensor) -> Tensor:
            least = slacks[:, active].square().maximum(0.02 * aims[:, active].maximum(fixed))
            weights = jacobian.weight_for(at_origin, (aims[:, active] - fixed).maximum(least))
            lengths = (at_origin * jacobian.gains.sqrt() / (1 / weights[..., None] + jacobian.gains)).norm(dim=-1)
            return (weights * (lengths <= MAX_PRICE * lengths[-1])).amax(0)

        walk = walk_back(fit, self.fitting, weight, SURPRISE * gap, WALK_STEPS)
        error, aim = error_at(fit, walk.point), aims[0].sqrt()
        if whole:
            # A very nonlinear victim keeps the walk from settling. Polishing then goes on towards the target.
            settled = walk.steps < WALK_STEPS
            stiffness = torch.where(settled, 1, UNSETTLED_STIFFNESS)
            aim = error.where(settled, aim)
            return Draft(walk.point, fit, stiffness * walk.weight, aim, tolerance, ~settled, exact=False)
        # Part of the way is no minimum of the error, so the victim's output is held where the walk left it.
        # Where the walk fell short, polishing pulls towards the target instead.
        if (short := error > aim + tolerance).any():
            short &= error_at(fit, self.fitting) <= aim
        held = fit.held_at(self.fitting.where(short[:, None], walk.point))
        jacobian = held.linearise(walk.point)
        force = (jacobian.apply(walk.point) / jacobian.gains).norm(dim=1).clamp_min(1e-30)
        weights = walk.weight.where(short, force / tolerance)
        aim = aim.where(short, aim.maximum(error))
        return Draft(walk.point, held, weights, aim, tolerance, torch.zeros_like(short), exact=True)


def error_at(fit: Fit, point: Tensor) -> Tensor:
    return fit.evaluate(point)[0].sqrt()
