"""SAGA as published (Stolik, Lang and Avidan, 2023), with its weights meaning what they do in the authors' code."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from saga_engine.attacks.attack import Observer, Outcome, cost_in, reporter, shift_of
from saga_engine.attacks.fits import FoldedFit, make_fitter
from saga_engine.attacks.spaces import Space, SpectralSpace, VertexSpace
from saga_engine.attacks.terms import Bending, EdgeChange, SmoothTerm, Springs
from saga_engine.geometry.cleaning import CleanMesh
from saga_engine.geometry.planes import to_planes
from saga_engine.geometry.spectrum import coefficients
from saga_engine.geometry.surface import Surface
from saga_engine.geometry.triangles import Triangles
from saga_engine.models.autoencoder import Autoencoder
from saga_engine.solvers.adam import adam_steps
from saga_engine.solvers.continuation import walk_back
from saga_engine.solvers.jacobian import Fit
from saga_engine.solvers.lbfgs import Lbfgs
from saga_engine.solvers.penalised import Penalised

# The reconstruction loss is a mean over coordinates: a third of the squared error, which solvers halve.
FIT_WEIGHT = 2 / 3
SURPRISE, WALK_STEPS = 0.1, 12
# A walk of more steps than this has met a nonlinear victim, whose loss may have several minima.
STRAIGHT_WALK, DOUBT = 4, 0.3
ROUNDS = (4, 3, 3, 6, 8, 8, 8, 8, 16, 16, 32, 32, 64, 64, 64)
# Shares of the loss: what the next step must promise, and what a step must have gained, for a pair to go on.
TOLERANCE, SLOW_GAIN, COSTLY_SLOW_GAIN = 1e-3, 1e-4, 5e-3
# Keeps the solver's coordinates bounded in directions that the chosen regularisers leave free.
FREE_MODE_WEIGHT = 1e-3


@dataclass(frozen=True)
class PaperSettings:
    perturbation: Literal["additive", "multiplicative", "euclidean"]
    frequencies: int
    laplacian_weight: float
    edge_weight: float
    area_weight: float
    normal_weight: float
    steps: int
    learning_rate: float
    first_frequency: int = 0
    basis: Literal["shared", "own", "mixture"] = "shared"
    solver: Literal["fast", "adam"] = "fast"


def regularisers(settings: PaperSettings, surface: Surface, rest: Tensor) -> list[SmoothTerm]:
    """The four terms, for sources given as planes. Each is a mean over all coordinates."""
    count, faces = surface.vertex_count, len(surface.faces)
    triangles = Triangles.of(surface, rest)
    terms: list[SmoothTerm] = []
    if settings.laplacian_weight:
        terms.append(Springs(rest.new_full((count, 1), 2 * settings.laplacian_weight / (3 * count)), surface.umbrella))
    if settings.edge_weight:
        edges = EdgeChange(surface, rest)
        # Half the mean over the three sides of every face.
        edges.weights = torch.from_numpy(surface.edge_uses[:, None]).to(rest) * (settings.edge_weight / (3 * faces))
        terms.append(edges)
    if settings.area_weight:
        detail = triangles.inverse_areas
        least, most = triangles.vertex_areas.amax(0).reciprocal(), detail.amax(0)
        detail = ((detail - least) / (most - least)).nan_to_num_(0, 0, 0).clamp_min_(0)
        terms.append(Springs(detail.square_() * (2 * settings.area_weight / (3 * count))))
    if settings.normal_weight:
        terms.append(Bending(triangles, rest.new_full((faces, 1), 2 * settings.normal_weight / (3 * faces))))
    return terms


class PaperAttack:
    """`basis` holds the frequencies that may change; the Euclidean variant has none."""

    def __init__(
        self, settings: PaperSettings, model: Autoencoder, mesh: CleanMesh, anchor: Tensor, basis: Tensor | None
    ) -> None:
        self._settings, self._surface, self._basis = settings, mesh.surface, basis
        rows = None
        if settings.solver == "fast":
            # The regularisers are nearly quadratic, and nearly the same on every source as on the anchor.
            terms = regularisers(settings, mesh.surface, to_planes(anchor))
            terms.append(Springs(anchor.new_full((len(anchor), 1), FREE_MODE_WEIGHT / len(anchor))))
            rows = [matrix for term in terms for matrix in term.rows()]
        band = None if basis is None else basis[:, settings.first_frequency :]
        self._space: Space = VertexSpace(mesh, anchor, rows) if band is None else SpectralSpace(band, rows)
        self._fitter = make_fitter(model, "targeted", self._space)

    def __call__(self, sources: Tensor, targets: Tensor, observe: Observer, start: Tensor | None) -> Outcome:
        solve = self._minimise if self._settings.solver == "fast" else self._follow_schedule
        return Outcome(shift_of(self._space, solve(sources, targets, observe)).add_(sources))

    def _minimise(self, sources: Tensor, targets: Tensor, observe: Observer) -> Tensor:
        """A multiplicative perturbation spans the same shifts as an additive one, so both are solved alike."""
        fit, rest = self._fitter(sources, targets), to_planes(sources)
        origin = sources.new_zeros(len(sources), self._space.size)
        gap, weight = fit.evaluate(origin)[0].sqrt(), origin.new_full((len(sources),), FIT_WEIGHT, dtype=torch.float64)
        at_target = self._space.locate(to_planes(targets).sub_(rest))
        start, nonlinear = at_target, torch.ones_like(gap, dtype=torch.bool)
        if isinstance(fit, FoldedFit):
            walk = walk_back(fit, at_target, lambda active, *_: weight[active], SURPRISE * gap, WALK_STEPS)
            start, nonlinear = walk.point, walk.steps > STRAIGHT_WALK
        point, value = self._descend(fit, rest, start, observe)
        # Where much of the way is left, a minimum nearer the source may be the lower one.
        error, own = (fit.evaluate(one)[0].sqrt() for one in (point, at_target))
        doubtful = (nonlinear & (error - own > DOUBT * (gap - own))).nonzero()[:, 0]
        if len(doubtful):
            other, other_value = self._descend(fit.take(doubtful), rest[..., doubtful], origin[doubtful], observe)
            lower = other_value < value[doubtful]
            point[doubtful[lower]] = other[lower]
        return point

    def _descend(self, fit: Fit, rest: Tensor, start: Tensor, observe: Observer) -> tuple[Tensor, Tensor]:
        """The minimum of the exact loss near `start`, and its value."""
        solver, active = Lbfgs(start), torch.arange(len(start), device=start.device)
        result, values = start.clone(), start.new_zeros(len(start), dtype=torch.float64)
        objective = self._objective(fit, rest)
        # A rough victim is never quite solved, and through autograd its last few percent are not worth their cost.
        patience = SLOW_GAIN if isinstance(fit, FoldedFit) or self._settings.normal_weight else COSTLY_SLOW_GAIN
        for done, steps in enumerate(ROUNDS):
            before = solver.value
            solver.run(objective, steps, reporter(observe, self._space, 1 - 0.5 ** (done + 1)))
            result[active], values[active] = solver.point, solver.value
            # Early on the solver's own forecast is trusted. A pair that needs long must have stopped gaining.
            gain = solver.expected_gain * (1 + done) if done < 3 else (before - solver.value) / steps
            unfinished = (gain > (TOLERANCE if done < 3 else patience) * solver.value).nonzero()[:, 0]
            if not len(unfinished):
                break
            if len(unfinished) < len(active):
                solver, active = solver.take(unfinished), active[unfinished]
                objective = self._objective(fit.take(active), rest[..., active])
        return result, values

    def _follow_schedule(self, sources: Tensor, targets: Tensor, observe: Observer) -> Tensor:
        settings, objective = self._settings, self._objective(self._fitter(sources, targets), to_planes(sources))
        gain = sources.new_ones(len(sources), self._space.size)
        if settings.perturbation == "multiplicative":
            assert self._basis is not None
            gain = coefficients(self._basis, sources)[:, settings.first_frequency :].mT.flatten(1)

        def cost(parameters: Tensor) -> tuple[Tensor, Tensor]:
            value, gradient = objective(gain * parameters)
            return value, gain * gradient

        for step, parameters in enumerate(adam_steps(cost, 0 * gain, settings.steps, settings.learning_rate)):
            point = gain * parameters
            reporter(observe, self._space, (step + 1) / settings.steps)(point)
        return point

    def _objective(self, fit: Fit, rest: Tensor) -> Penalised:
        cost = cost_in(self._space, [*regularisers(self._settings, self._surface, rest)])
        return Penalised(cost, fit, rest.new_full((rest.shape[2],), FIT_WEIGHT, dtype=torch.float64))
