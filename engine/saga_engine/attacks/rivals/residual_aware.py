"""An attack that knows of the residual check."""

from dataclasses import dataclass

import torch
from torch import Tensor

from saga_engine.attacks.rivals import Rival
from saga_engine.geometry.cleaning import CleanMesh
from saga_engine.geometry.measures import curvature_distortion, rms_distance
from saga_engine.geometry.spectrum import coefficients, eigenbasis
from saga_engine.models.victim import Victim
from saga_engine.progress import Progress

CUTS = (0, 4, 10, 25, 60, 150, 500)
BISECTIONS, MARGIN = 10, 1e-3


@dataclass(frozen=True)
class ResidualAwareAttack(Rival):
    """Goes on from a successful attack, whose reconstruction is the target and whose residual is the source's look.

    It keeps as much of that residual as the `threshold` allows. Fine detail costs little of it and carries most of
    the curvature, so the lowest frequencies go first. Of the cuts that pass, it takes the least distorted.
    """

    threshold: float

    def __call__(
        self, victim: Victim, mesh: CleanMesh, starts: Tensor, sources: Tensor, targets: Tensor, progress: Progress
    ) -> Tensor:
        assert victim.template is not None
        basis = victim.basis
        if basis is None:
            basis = eigenbasis(torch.as_tensor(victim.template.vertices, device=sources.device), mesh, CUTS[-1])
        output = victim.model(starts)
        best, least = starts.clone(), torch.full_like(sources[:, 0, 0], torch.inf)
        for done, cut in enumerate(CUTS):
            progress("Attacking", done / len(CUTS))
            detail, low = starts - output, basis[:, :cut]
            if cut:
                detail -= low @ coefficients(low, detail)
            shapes = self._farthest(victim, output, detail)
            cost = curvature_distortion(shapes, sources, mesh.surface.faces)
            lower = (cost < least) & self._passes(victim, shapes)
            best[lower], least[lower] = shapes[lower], cost[lower]
        return best

    def _farthest(self, victim: Victim, output: Tensor, detail: Tensor) -> Tensor:
        share = output.new_zeros(len(output))
        for level in range(BISECTIONS + 1):
            trial = (share + 0.5**level).clamp_max(1)
            share = torch.where(self._passes(victim, output + trial[:, None, None] * detail), trial, share)
        return output + share[:, None, None] * detail

    def _passes(self, victim: Victim, shapes: Tensor) -> Tensor:
        return rms_distance(victim.model(shapes), shapes) <= self.threshold * (1 - MARGIN)
