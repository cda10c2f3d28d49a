"""The default attack: the least visible valid change whose reconstruction is as close as the target's own."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from saga_engine.arrays import Array
from saga_engine.attacks.attack import Observer, Outcome, shift_of
from saga_engine.attacks.contacts import Contacts
from saga_engine.attacks.drafting import Drafting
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
        drafting = Drafting(fit, self._fitting_point(sources, targets), gap, way)

        best, best_error = sources.clone(), gap.clone()
        possible, impossible = torch.zeros_like(gap), torch.full_like(gap, settings.strength)
        share = impossible.clone()
        active = (share * way > 1e-4 * gap).nonzero()[:, 0]
        for attempt in range(ATTEMPTS):
            if not len(active):
                break
            part = drafting.take(active)
            polishing = Polishing(setup.space, setup.visibility, validity, active, targets[active])
            earlier = None if start is None or attempt else start[active]
            if earlier is not None:
                polishing.contacts[0].add(setup.last_contacts)
            shapes, succeeded, error = polishing.run(part.fit, part.draft(share[active]), observe, earlier)
            setup.last_contacts = polishing.contacts[0].pairs[:MAX_REMEMBERED]
            better = error < best_error[active]
            best[active[better]], best_error[active[better]] = shapes[better], error[better]
            good, bad = active[succeeded], active[~succeeded]
            possible[good], impossible[bad] = share[good], share[bad]
            # A fault of the surface usually goes away with a little less; a limit may lie anywhere.
            share = possible.lerp(impossible, 0.5 if attempt or validity.has_limit else FIRST_RETREAT)
            active = active[(impossible - possible)[active] > RESOLUTION * impossible[active]]
        return Outcome(best, sources.new_zeros(len(sources)))

    def _fitting_point(self, sources: Tensor, targets: Tensor) -> Tensor:
        """Where to walk back from: the target, or without one a small random change to break the tie."""
        space = self.setup.space
        if self.settings.mode != "untargeted":
            return space.locate(to_planes(targets - sources))
        noise = torch.from_numpy(np.random.default_rng(0).standard_normal((1, space.size))).to(sources)
        return noise * (1e-2 * rms_radius(sources) / shift_of(space, noise).norm(dim=2).mean())[:, None]
