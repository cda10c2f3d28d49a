"""The default attack: the least visible valid change whose reconstruction is as close as the target's own."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from saga_engine.arrays import Array
from saga_engine.attacks.attack import Observer, Outcome, shift_of
from saga_engine.attacks.contacts import Contacts
from saga_engine.attacks.fits import make_fitter
from saga_engine.attacks.goals import Mode, make_goal
from saga_engine.attacks.polishing import Draft, Polishing
from saga_engine.attacks.spaces import VertexSpace
from saga_engine.attacks.validity import Validity
from saga_engine.attacks.visibility import Visibility
from saga_engine.geometry.cleaning import CleanMesh
from saga_engine.geometry.measures import rms_radius
from saga_engine.geometry.planes import to_planes
from saga_engine.geometry.screening import Screen
from saga_engine.models.autoencoder import Autoencoder
from saga_engine.solvers.continuation import walk_back
from saga_engine.solvers.jacobian import Fit, Jacobian

# How much of the way from the source's reconstruction to the target's own may be left at full strength: the first
# of these that makes the change at most MAX_PRICE times as large as the last does.
SLACKS, MAX_PRICE = (0.003, 0.01, 0.02, 0.04, 0.08), 2.0
# The share of the way that polishing may give up.
TOLERANCE = 0.01
SURPRISE, WALK_STEPS, UNSETTLED_STIFFNESS = 0.1, 24, 0.25
# Where the surface or a limit does not allow the whole way, the share is bisected down to RESOLUTION.
ATTEMPTS, RESOLUTION = 7, 0.04
MAX_REMEMBERED = 2000


@dataclass(frozen=True)
class StealthSettings:
    mode: Mode = "targeted"
    strength: float = 1.0
    max_shift: float | None = None
    max_distortion: float | None = None


class StealthSetup:
    """What all attacks on meshes like the `anchor` share, whatever their strength: above all, one factorisation."""

    def __init__(self, model: Autoencoder, mode: Mode, mesh: CleanMesh, anchor: Tensor, mask: Array | None) -> None:
        self.surface, self.goal, self.visibility = mesh.surface, make_goal(model, mode), Visibility(mesh, anchor, mask)
        self.space = VertexSpace(mesh, anchor, self.visibility.rows(), None if mask is None else mask >= 1)
        self.fitter = make_fitter(model, mode, self.space)
        self.screen = Screen(mesh.surface, anchor)
        # The faces that the last attack had to keep apart. A warm start expects the same.
        self.last_contacts = Contacts().pairs


@dataclass(frozen=True)
class StealthAttack:
    """First finds what the victim should see, on a quadratic model of the cost; then polishes on the exact one."""

    settings: StealthSettings
    setup: StealthSetup

    def __call__(self, sources: Tensor, targets: Tensor, observe: Observer, start: Tensor | None) -> Outcome:
        settings, setup = self.settings, self.setup
        validity = Validity(setup.surface, setup.screen, sources, settings.max_shift, settings.max_distortion)
        fit = setup.fitter(sources, targets)
        gap = fit.evaluate(sources.new_zeros(len(sources), setup.space.size))[0].sqrt()
        own = setup.goal.residual(targets, setup.goal.reference(targets)).norm(dim=1)
        # The two errors are rounded differently, so they need not cancel for a source that is its own target.
        way = gap if settings.mode == "untargeted" else (gap - own) * (sources != targets).flatten(1).any(1)
        fitting = self._fitting_point(sources, targets)

        best, best_error = sources.clone(), gap.clone()
        possible, impossible = torch.zeros_like(gap), torch.full_like(gap, settings.strength)
        share = impossible.clone()
        active = (share * way > 1e-4 * gap).nonzero()[:, 0]
        for attempt in range(ATTEMPTS):
            if not len(active):
                break
            part = fit.take(active)
            draft = _draft(part, fitting[active], gap[active], way[active], share[active])
            polishing = Polishing(setup.space, setup.visibility, validity, active, targets[active])
            earlier = None if start is None or attempt else start[active]
            if earlier is not None:
                polishing.contacts[0].add(setup.last_contacts)
            shapes, valid, error = polishing.run(part, draft, observe, earlier)
            setup.last_contacts = polishing.contacts[0].pairs[:MAX_REMEMBERED]
            better = valid & (error < best_error[active])
            best[active[better]], best_error[active[better]] = shapes[better], error[better]
            possible[active[valid]], impossible[active[~valid]] = share[active[valid]], share[active[~valid]]
            # A fault of the surface usually goes away with a little less; a limit may lie anywhere.
            share = possible.lerp(impossible, 0.5 if attempt or validity.has_limit else 0.92)
            active = active[(impossible - possible)[active] > RESOLUTION * impossible[active]]
        return Outcome(best, sources.new_zeros(len(sources)))

    def _fitting_point(self, sources: Tensor, targets: Tensor) -> Tensor:
        """Where to walk back from: the target, or without one a small random change to break the tie."""
        space = self.setup.space
        if self.settings.mode != "untargeted":
            return space.locate(to_planes(targets - sources))
        noise = torch.from_numpy(np.random.default_rng(0).standard_normal((1, space.size))).to(sources)
        return noise * (1e-2 * rms_radius(sources) / shift_of(space, noise).norm(dim=2).mean())[:, None]


def _draft(fit: Fit, fitting: Tensor, gap: Tensor, way: Tensor, share: Tensor) -> Draft:
    """The shortest point whose error is a `share` of the `way` below the source's, `gap`."""
    slacks = gap.new_tensor(SLACKS)[:, None] * share * way
    aims = (gap - share * way + slacks).square()

    def weight(active: Tensor, jacobian: Jacobian, fixed: Tensor, at_origin: Tensor) -> Tensor:
        wanted = (aims[:, active] - fixed).maximum(
            slacks[:, active].square().maximum(0.02 * aims[:, active].maximum(fixed))
        )
        weights = jacobian.weight_for(at_origin, wanted)
        lengths = (at_origin * jacobian.gains.sqrt() / (1 / weights[..., None] + jacobian.gains)).norm(dim=-1)
        return (weights * (lengths <= MAX_PRICE * lengths[-1])).amax(0)

    walk = walk_back(fit, fitting, weight, SURPRISE * gap, WALK_STEPS)
    error = fit.evaluate(walk.point)[0].sqrt()
    if (share == 1).all():
        # A very nonlinear victim keeps the walk from settling. Polishing then goes on towards the target.
        settled = walk.steps < WALK_STEPS
        aim, stiffness = torch.where(settled, error, aims[0].sqrt()), torch.where(settled, 1, UNSETTLED_STIFFNESS)
        return Draft(walk.point, fit, stiffness * walk.weight, aim, TOLERANCE * way, ~settled)
    # Part of the way is no minimum of the error, so the victim's output is held where the walk left it.
    held = fit.held_at(walk.point)
    jacobian = held.linearise(walk.point)
    force = (jacobian.apply(walk.point) / jacobian.gains).norm(dim=1).clamp_min(1e-30)
    return Draft(
        walk.point, held, force / (TOLERANCE * way), error, TOLERANCE * way, torch.zeros_like(way, dtype=torch.bool)
    )
