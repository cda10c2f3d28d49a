"""The default attack: the least visible valid change whose reconstruction is as close as the target's own."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from saga_engine.arrays import Array
from saga_engine.attacks.attack import Observer, Outcome, cost_in, reporter, shift_of
from saga_engine.attacks.contacts import Contacts, Separation
from saga_engine.attacks.fits import make_fitter
from saga_engine.attacks.goals import Mode, make_goal
from saga_engine.attacks.spaces import VertexSpace
from saga_engine.attacks.terms import Leash, Term
from saga_engine.attacks.validity import Inspection, Validity
from saga_engine.attacks.visibility import Visibility
from saga_engine.geometry.cleaning import CleanMesh
from saga_engine.geometry.measures import rms_radius
from saga_engine.geometry.planes import to_planes
from saga_engine.geometry.triangles import Triangles, distortion
from saga_engine.models.autoencoder import Autoencoder
from saga_engine.solvers.continuation import walk_back
from saga_engine.solvers.jacobian import Fit, Jacobian
from saga_engine.solvers.lbfgs import Lbfgs
from saga_engine.solvers.penalised import Penalised

# At full strength the error may exceed the victim's own by this share of the way from the source.
SLACK = 0.005
# A pair is finished within this share of the way from its aim.
TOLERANCE = 0.015
# Solving goes on while the distortion is above UNSEEN times the target's, and a round shrinks it by POLISH.
UNSEEN, POLISH = 0.02, 0.85
KNEE = 0.5
SURPRISE = 0.1
FIRST_ROUND, ROUND, MAX_ROUNDS = 10, 12, 12
FOLD_COSINE, FOLD_STIFFENING = 0.3, 20.0
LEASH_WEIGHT, LEASH_SHARE = 1e4, 0.8
BACK_OFF = (0.9, 0.75, 0.5, 0.25, 0.1)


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


@dataclass(frozen=True)
class StealthAttack:
    settings: StealthSettings
    setup: StealthSetup

    def __call__(self, sources: Tensor, targets: Tensor, observe: Observer, start: Tensor | None) -> Outcome:
        adversarial = _Search(self.settings, self.setup, sources, targets).run(observe, start)
        return Outcome(adversarial, sources.new_zeros(len(sources)))


class _Search:
    """One batch. Between rounds of the solver it checks each pair, and adjusts that pair's weights or lets it go."""

    def __init__(self, settings: StealthSettings, setup: StealthSetup, sources: Tensor, targets: Tensor) -> None:
        self.settings, self.setup, self.space = settings, setup, setup.space
        self.sources, self.targets, count = sources, targets, len(sources)
        self.validity = Validity(setup.surface, settings.max_shift, settings.max_distortion)
        self.fit = setup.fitter(sources, targets)
        self.gap = self.fit.evaluate(sources.new_zeros(count, self.space.size))[0].sqrt()
        self.own = setup.goal.residual(targets, setup.goal.reference(targets)).norm(dim=1)
        if settings.mode == "untargeted":
            self.own = torch.zeros_like(self.gap)
        self.way = (self.gap - self.own).clamp_min(0)
        self.share = torch.full_like(self.gap, settings.strength)
        self.unseen = UNSEEN * distortion(*(Triangles.of(setup.surface, to_planes(one)) for one in (targets, sources)))
        self.last = torch.zeros_like(self.gap)
        self.contacts = [Contacts() for _ in range(count)]
        self.face_weights = sources.new_ones(len(setup.surface.faces), count)
        self.best, self.best_miss = sources.clone(), self.gap - self._aim()

    def run(self, observe: Observer, start: Tensor | None) -> Tensor:
        walk = walk_back(self.fit, self._fitting_point(), self._first_weight, SURPRISE * self.gap)
        point, self.weight = walk.point, walk.weight
        self.knee = (KNEE * point.norm(dim=1)).clamp_min(1e-6)
        active = (self.best_miss > 0).nonzero()[:, 0]
        if not len(active):
            return self.best
        solver = Lbfgs((point if start is None else self._resumed(start, point))[active])
        for done in range(start is not None, MAX_ROUNDS):
            fit = self.fit.take(active)
            if done > (start is not None):
                self._reweigh(active, fit, solver.point)
            objective = Penalised(cost_in(self.space, self._terms(active)), fit, self.weight[active])
            solver.run(objective, ROUND if done else FIRST_ROUND, reporter(observe, self.space, 1 - 0.5 ** (done + 1)))
            finished = self._judge(active, fit, solver.point, final=done > 0)
            unfinished = (~finished).nonzero()[:, 0]
            if not len(unfinished):
                return self.best
            solver, active = solver.take(unfinished), active[unfinished]
        for factor in BACK_OFF:
            self._judge(active, self.fit.take(active), factor * solver.point, final=True)
        return self.best

    def _aim(self) -> Tensor:
        return self.gap - self.share * (1 - SLACK) * self.way

    def _fitting_point(self) -> Tensor:
        """Where to walk back from: the target, or without one a small random change to break the tie."""
        if self.settings.mode != "untargeted":
            return self.space.locate(to_planes(self.targets - self.sources))
        noise = torch.as_tensor(np.random.default_rng(0).standard_normal((1, self.space.size))).to(self.sources)
        return noise * (1e-2 * rms_radius(self.sources) / shift_of(self.space, noise).norm(dim=2).mean())[:, None]

    def _first_weight(self, active: Tensor, jacobian: Jacobian, fixed: Tensor, at_origin: Tensor) -> Tensor:
        return jacobian.weight_for(at_origin, self._wanted(active, fixed))

    def _wanted(self, active: Tensor, fixed: Tensor) -> Tensor:
        """What may be left of the changeable residual, squared, if the whole error is to meet the aim."""
        aim = self._aim()[active].square()
        return (aim - fixed).maximum(0.02 * aim.maximum(fixed))

    def _resumed(self, start: Tensor, fresh: Tensor) -> Tensor:
        """An earlier attack's shift, scaled and corrected so that the victim sees what it sees of the fresh one."""
        earlier, jacobian = self.space.locate(to_planes(start)), self.fit.linearise(fresh)
        seen, wanted = (jacobian.apply(point) / jacobian.gains.sqrt() for point in (earlier, fresh))
        scaled = earlier * ((seen * wanted).sum(1) / seen.square().sum(1)).nan_to_num(0).clamp(0, 2)[:, None].float()
        return scaled + jacobian.transposed(jacobian.apply(fresh - scaled) / jacobian.gains)

    def _reweigh(self, active: Tensor, fit: Fit, point: Tensor) -> None:
        """The cost pulls with a steady force, so the residual is about inversely proportional to its weight."""
        error, gradient = fit.evaluate(point)
        changeable = fit.linearise(point).residual(gradient).square().sum(1)
        excess = changeable / self._wanted(active, (error - changeable).clamp_min(0))
        self.weight[active] *= excess.nan_to_num(1).pow(0.6).clamp(0.3, 5)

    def _terms(self, active: Tensor) -> list[Term]:
        sources, surface, max_shift = self.sources[active], self.setup.surface, self.settings.max_shift
        terms: list[Term] = [*self.setup.visibility.terms(sources, self.knee[active], self.face_weights[:, active])]
        contacts = [self.contacts[index] for index in active.tolist()]
        if any(len(one.pairs) for one in contacts):
            terms.append(Separation(contacts, sources, surface.faces))
        if max_shift is not None:
            areas = Triangles.of(surface, to_planes(sources)).vertex_areas
            terms.append(Leash(LEASH_WEIGHT * areas / areas.sum(0).square(), LEASH_SHARE * max_shift))
        return terms

    def _judge(self, active: Tensor, fit: Fit, point: Tensor, final: bool) -> Tensor:
        """Keep what is valid and no worse than before, learn from what is not, and say which pairs are finished."""
        shapes, error = shift_of(self.space, point).add_(self.sources[active]), fit.evaluate(point)[0].sqrt()
        inspection = self.validity.inspect(self.sources[active], shapes)
        tolerance, strength = TOLERANCE * self.way[active], self.settings.strength
        miss = error - (self.gap - strength * (1 - SLACK) * self.way)[active]
        # Overshooting matters only below full strength, where the user asked for less.
        miss = miss.clamp_min(0) if strength == 1 else miss.abs()
        better = inspection.valid & (miss <= self.best_miss[active] + tolerance / 2)
        self.best[active[better]], self.best_miss[active[better]] = shapes[better], miss[better]
        self._learn(active, inspection, error)
        at_limit = (inspection.limit_use > 0.95) & (self.share[active] < strength)
        polishing = (inspection.distortion > self.unseen[active]) & (inspection.distortion < POLISH * self.last[active])
        self.last[active] = inspection.distortion
        return better & ((miss <= tolerance) | at_limit) & ~polishing & final

    def _learn(self, active: Tensor, inspection: Inspection, error: Tensor) -> None:
        for index, pairs in zip(active.tolist(), inspection.new_crossings, strict=True):
            self.contacts[index].add(pairs)
        self.face_weights[:, active] *= torch.where(inspection.cosines < FOLD_COSINE, FOLD_STIFFENING, 1)
        covered = ((self.gap[active] - error) / self.way[active]).clamp(0.01, 1)
        self.share[active] = (0.97 * covered / inspection.limit_use).fmin(covered.new_tensor(self.settings.strength))
