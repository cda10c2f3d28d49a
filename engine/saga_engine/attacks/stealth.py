"""The default attack: the least visible valid change whose reconstruction is nearly the target's own."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from saga_engine.arrays import Array
from saga_engine.attacks.attack import Observer, Outcome, shift_of
from saga_engine.attacks.contacts import Contacts
from saga_engine.attacks.drafting import TOLERANCE, Drafting
from saga_engine.attacks.early_stop import early_shares
from saga_engine.attacks.fits import make_fitter
from saga_engine.attacks.goals import Mode, make_goal
from saga_engine.attacks.polishing import Polishing
from saga_engine.attacks.spaces import VertexSpace
from saga_engine.attacks.validity import Validity
from saga_engine.attacks.visibility import Visibility
from saga_engine.geometry.cleaning import CleanMesh
from saga_engine.geometry.measures import rms_radius
from saga_engine.geometry.planes import to_planes
from saga_engine.geometry.screening import Screen
from saga_engine.models.autoencoder import Autoencoder

# Where the surface or a limit does not allow the whole way, the share is bisected down to RESOLUTION.
ATTEMPTS, FIRST_RETREAT, RESOLUTION = 7, 0.92, 0.04
# Polishing may give up its tolerance, on top of the draft's least slack.
NEAR_ENOUGH = 1.5 * TOLERANCE
MAX_REMEMBERED = 2000


@dataclass(frozen=True)
class StealthSettings:
    """`strength` is the share of the way to go. Without one, it is chosen for each pair."""

    mode: Mode = "targeted"
    strength: float | None = None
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
        drafting = Drafting(fit, self._fitting_point(sources, targets), gap, way)
        best, best_error = sources.clone(), gap.clone()

        def attempt(active: Tensor, shares: Tensor, warm: bool) -> Tensor:
            """Polish these pairs at their shares of the way and keep what is better. Returns which succeeded."""
            part = drafting.take(active)
            polishing = Polishing(setup.space, setup.visibility, validity, active, targets[active])
            earlier = start[active] if warm and start is not None else None
            if earlier is not None:
                polishing.contacts[0].add(setup.last_contacts)
            shapes, succeeded, error = polishing.run(part.fit, part.draft(shares[active]), observe, earlier)
            setup.last_contacts = polishing.contacts[0].pairs[:MAX_REMEMBERED]
            better = error < best_error[active]
            best[active[better]], best_error[active[better]] = shapes[better], error[better]
            return succeeded

        shares = torch.full_like(gap, 1 if settings.strength is None else settings.strength)
        moving = shares * way > 1e-4 * gap
        stopped_early = torch.zeros_like(moving)
        if settings.strength is None and settings.mode == "targeted":
            early = early_shares(drafting, setup.space, setup.surface, sources)
            if len(active := (moving & (early < 1)).nonzero()[:, 0]):
                attempt(active, early, warm=True)
                # A pair that misses even that aims at the whole way after all.
                stopped_early = moving & (best_error < gap - (early - NEAR_ENOUGH) * way)

        active, possible, impossible = (moving & ~stopped_early).nonzero()[:, 0], torch.zeros_like(gap), shares.clone()
        for done in range(ATTEMPTS):
            if not len(active):
                break
            succeeded = attempt(active, shares, warm=not done)
            good, bad = active[succeeded], active[~succeeded]
            possible[good], impossible[bad] = shares[good], shares[bad]
            # A fault of the surface usually goes away with a little less; a limit may lie anywhere.
            shares = possible.lerp(impossible, 0.5 if done or validity.has_limit else FIRST_RETREAT)
            active = active[(impossible - possible)[active] > RESOLUTION * impossible[active]]
        return Outcome(
            best, {"added_crossings": torch.zeros_like(gap, dtype=torch.long), "stopped_early": stopped_early}
        )

    def _fitting_point(self, sources: Tensor, targets: Tensor) -> Tensor:
        """Where to walk back from: the target, or without one a small random change to break the tie."""
        space = self.setup.space
        if self.settings.mode != "untargeted":
            return space.locate(to_planes(targets - sources))
        noise = torch.from_numpy(np.random.default_rng(0).standard_normal((1, space.size))).to(sources)
        return noise * (1e-2 * rms_radius(sources) / shift_of(space, noise).norm(dim=2).mean())[:, None]
