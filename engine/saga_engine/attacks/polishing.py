"""Make a draft as invisible as it can be, and its surface valid, while the victim goes on seeing the same."""

import torch
from torch import Tensor

from saga_engine.attacks.attack import Observer, cost_in, reporter, shift_of
from saga_engine.attacks.contacts import Contacts, Separation
from saga_engine.attacks.drafting import Draft, error_at
from saga_engine.attacks.spaces import Space
from saga_engine.attacks.terms import Leash, Term
from saga_engine.attacks.validity import Validity
from saga_engine.attacks.visibility import Visibility
from saga_engine.geometry.planes import to_planes
from saga_engine.geometry.triangles import Triangles, distortion
from saga_engine.solvers.jacobian import Fit
from saga_engine.solvers.lbfgs import Lbfgs
from saga_engine.solvers.penalised import Penalised

FIRST_ROUND, ROUND, MAX_ROUNDS = 8, 10, 11
# A warm start has less to do, and someone is waiting for it, so it settles for this many times UNSEEN.
WARM_ROUND, WARM_LENIENCE = 6, 2
KNEE = 0.5
# Rounds go on while the distortion is above UNSEEN times the target's, and each shrinks it to PROGRESS.
UNSEEN, PROGRESS = 0.03, 0.87
# Above this many times UNSEEN they also go on after a repair, which hides whether the distortion can still fall.
HIGH = 2.5
# On a rough victim, a change that is well below UNSEEN buys a lower error for this many rounds.
CLOSER_ROUNDS = 3
# And a change that is well above it may miss by this many more tolerances.
ROUGH_TOLERANCES = 4
FOLD_COSINE, FOLD_STIFFENING = 0.3, 8.0
# A rough pair that ends this many tolerances short has failed, and may do better if it aims lower.
FAR_OFF = 8
BISECTIONS = 6
LEASH_WEIGHT, LEASH_SHARE = 1e5, 0.85
# A pair is given up with this share of its faces folded, or this far past a limit; later rounds allow less.
HOPELESS_FOLDS, HOPELESS_SHIFT, HOPELESS_DISTORTION = 0.05, 1.2, 3.0


class Polishing:
    """The `chosen` pairs of a batch. Between rounds it inspects each, and stiffens what went wrong or lets it go."""

    def __init__(
        self, space: Space, visibility: Visibility, validity: Validity, chosen: Tensor, targets: Tensor
    ) -> None:
        surface, sources = validity.surface, validity.sources[chosen]
        self._space, self._visibility, self._validity = space, visibility, validity
        self._chosen, self._sources = chosen, sources
        self._unseen = UNSEEN * distortion(*(Triangles.of(surface, to_planes(one)) for one in (targets, sources)))
        self.contacts = [Contacts() for _ in sources]
        self._face_weights = sources.new_ones(len(surface.faces), len(sources))

    def run(self, fit: Fit, draft: Draft, observe: Observer, earlier: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
        """The best valid shapes, whether each succeeded, and its error, which is infinite if none was valid.

        `earlier` shifts, if given, save the first round.
        """
        weight, count = draft.weight.clone(), len(draft.point)
        knee = (KNEE * draft.point.norm(dim=1)).clamp_min(1e-6)
        solver = Lbfgs(draft.point if earlier is None else self._resumed(earlier, draft))

        best, best_error = self._sources.clone(), torch.full_like(draft.aim, torch.inf)
        active, last = torch.arange(count, device=weight.device), torch.full_like(draft.aim, torch.inf)
        repairing = torch.zeros_like(draft.rough)
        steps, allowed = (ROUND, 1) if earlier is None else (WARM_ROUND, WARM_LENIENCE)
        for done in range(earlier is not None, MAX_ROUNDS):
            objective = Penalised(
                cost_in(self._space, self._terms(active, knee)), draft.pull.take(active), weight[active]
            )
            solver.run(objective, steps if done else FIRST_ROUND, reporter(observe, self._space, 1 - 0.5 ** (done + 1)))
            point, error = solver.point, error_at(fit.take(active), solver.point)
            miss = (error - draft.aim[active]) / draft.tolerance[active]
            if draft.exact and (past := miss < -1).any():
                point, error = _scaled_back(fit.take(active), point, error, draft.aim[active], past)
            shapes = shift_of(self._space, point).add_(self._sources[active])
            found = self._validity.inspect(self._chosen[active], shapes)
            seen = found.distortion / self._unseen[active]
            miss -= ROUGH_TOLERANCES * (draft.rough[active] & (seen > 1.25))
            close = miss <= 1
            kept = found.valid & (close | (error < best_error[active]))
            best[active[kept]], best_error[active[kept]] = shapes[kept], error[kept]

            closer = draft.rough[active] & (seen < 0.4) & (done < CLOSER_ROUNDS)
            weight[active] *= torch.where((miss > 0.1) | closer, 2.5, torch.where(miss < -1.5, 0.3, 1))
            self._face_weights[:, active] *= torch.where(found.cosines < FOLD_COSINE, FOLD_STIFFENING, 1)
            for index, pairs in zip(active.tolist(), found.new_crossings, strict=True):
                self.contacts[index].add(pairs)
            improving = (found.distortion < PROGRESS * last[active]) | (repairing[active] & (seen > HIGH))
            last[active], repairing[active] = found.distortion, ~found.valid
            finished = kept & close & ~closer & ~(improving & (seen > allowed))
            over = (found.cosines < 0).float().mean(0) > HOPELESS_FOLDS / (1 + done) ** 2
            if done:
                over |= finished | (found.shift_use > torch.where(improving & (done < 3), HOPELESS_SHIFT, 1))
                over |= found.distortion_use > torch.where(improving, 1 + HOPELESS_DISTORTION / done, 1)
            going = (~over).nonzero()[:, 0]
            if not len(going):
                break
            solver, active = solver.take(going), active[going]
        far_off = draft.rough & (best_error > draft.aim + FAR_OFF * draft.tolerance)
        return best, best_error.isfinite() & ~far_off, best_error

    def _resumed(self, earlier: Tensor, draft: Draft) -> Tensor:
        """An earlier attack's shift, scaled and corrected so that the victim sees what it sees of the draft."""
        point, jacobian = self._space.locate(to_planes(earlier)), draft.pull.linearise(draft.point)
        seen, wanted = (jacobian.apply(one) / jacobian.gains.sqrt() for one in (point, draft.point))
        point *= ((seen * wanted).sum(1) / seen.square().sum(1)).nan_to_num(0).clamp(0, 2)[:, None]
        return point + jacobian.transposed(jacobian.apply(draft.point - point) / jacobian.gains)

    def _terms(self, active: Tensor, knee: Tensor) -> list[Term]:
        sources, surface, max_shift = self._sources[active], self._validity.surface, self._validity.max_shift
        terms: list[Term] = [*self._visibility.terms(sources, knee[active], self._face_weights[:, active])]
        contacts = [self.contacts[index] for index in active.tolist()]
        if any(len(one.pairs) for one in contacts):
            terms.append(Separation(contacts, sources, surface.faces))
        if max_shift is not None:
            areas = Triangles.of(surface, to_planes(sources)).vertex_areas
            terms.append(Leash(LEASH_WEIGHT * areas / areas.sum(0).square(), LEASH_SHARE * max_shift))
        return terms


def _scaled_back(fit: Fit, point: Tensor, error: Tensor, aim: Tensor, chosen: Tensor) -> tuple[Tensor, Tensor]:
    """The `chosen` points shortened until their error has risen to the `aim`, and all errors."""
    short = torch.zeros_like(point)
    for _ in range(BISECTIONS):
        middle_error = error_at(fit, middle := (short + point) / 2)
        enough = chosen & (middle_error <= aim)
        short, point = short.where(enough[:, None], middle), middle.where(enough[:, None], point)
        error = middle_error.where(enough, error)
    return point, error
