"""A goal as a function of a space's points: folded for a known MLP, and else through autograd."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import torch
from torch import Tensor

from saga_engine.attacks.autograd_fit import AutogradFit, Probes
from saga_engine.attacks.goals import Mode, make_goal
from saga_engine.attacks.spaces import Space
from saga_engine.device import batch_size
from saga_engine.geometry.planes import to_planes
from saga_engine.linalg.dense_map import DenseMap
from saga_engine.models.autoencoder import Autoencoder
from saga_engine.models.mlp import MlpAutoencoder, spanning_directions
from saga_engine.solvers.jacobian import Fit, Jacobian, metric_root

Fitter = Callable[[Tensor, Tensor], Fit]
"""From sources and targets (P, n, 3) to their fit."""


def make_fitter(model: Autoencoder, mode: Mode, space: Space) -> Fitter:
    """Do the work that all pairs share."""
    if isinstance(model, MlpAutoencoder) and mode == "targeted":
        weight = model.inward_weight
        # A first layer that was trained in principal coordinates has fewer independent rows than it has units.
        mixing = spanning_directions(_gram(weight))[1].float()
        chunks = mixing.T.split(batch_size(weight.device, 16 * weight.shape[1], 2**26))
        basis = torch.cat([space.pull(to_planes((rows @ weight).view(len(rows), -1, 3))) for rows in chunks])
        folded, gram = DenseMap(basis), _gram(basis)
        return lambda sources, targets: FoldedFit.of(model, mixing, folded, gram, sources, targets)
    goal, probes = make_goal(model, mode), Probes()
    return lambda sources, targets: AutogradFit(goal, space, probes, sources, goal.reference(targets))


def _gram(rows: Tensor) -> Tensor:
    """In float64, a part at a time."""
    return torch.stack([(exact := part.double()) @ exact.T for part in rows.split(2**16, dim=1)]).sum(0)


@dataclass(frozen=True)
class FoldedFit:
    """An MLP's first layer folded into the space as `mixing` times `basis`, and its last into a small frame.

    The residual is taken from the target's own reconstruction, where it is small, so that nothing cancels.
    """

    steps_per_jacobian: ClassVar[int] = 4
    model: MlpAutoencoder
    mixing: Tensor
    basis: DenseMap
    gram: Tensor
    source_features: Tensor
    target_outputs: Tensor
    target_residuals: Tensor
    out_of_reach: Tensor

    @classmethod
    def of(
        cls, model: MlpAutoencoder, mixing: Tensor, basis: DenseMap, gram: Tensor, sources: Tensor, targets: Tensor
    ) -> Self:
        outputs = model.decoder(model.encode(targets))
        own = model.outward(outputs).sub_(targets.flatten(1)).div_(sources.shape[1] ** 0.5)
        within = own @ model.output_frame[0]
        out_of_reach = (own.square().sum(1) - within.square().sum(1)).clamp_min(0)
        return cls(model, mixing, basis, gram, model.inward(sources.flatten(1)), outputs, within, out_of_reach)

    def evaluate(self, point: Tensor) -> tuple[Tensor, Tensor]:
        features = self._features(point).requires_grad_()
        with torch.enable_grad():
            outputs = self.model.decoder(self.model.encoder(features))
            error = (self._in_frame(outputs - self.target_outputs) + self.target_residuals).square().sum(1)
            (gradient,) = torch.autograd.grad(error.sum() / 2, features)
        return error.detach() + self.out_of_reach, self.basis.transposed(gradient @ self.mixing)

    def linearise(self, point: Tensor) -> Jacobian:
        rows, tangents = self.model.core_jacobians(self._features(point))
        tangents = self._in_frame(tangents).double()
        return Jacobian.of(metric_root(tangents @ tangents.mT).mT @ (rows @ self.mixing), self.basis, self.gram)

    def held_at(self, point: Tensor) -> Self:
        outputs = self.model.decoder(self.model.encoder(self._features(point)))
        residuals, beyond = torch.zeros_like(self.target_residuals), torch.zeros_like(self.out_of_reach)
        return replace(self, target_outputs=outputs, target_residuals=residuals, out_of_reach=beyond)

    def take(self, indices: Tensor) -> Self:
        names = ("source_features", "target_outputs", "target_residuals", "out_of_reach")
        return replace(self, **{name: getattr(self, name)[indices] for name in names})

    def _features(self, point: Tensor) -> Tensor:
        return self.source_features.addmm(self.basis(point), self.mixing.T)

    def _in_frame(self, outputs: Tensor) -> Tensor:
        columns, frame = self.model.output_frame
        return outputs @ frame.T / (len(columns) / 3) ** 0.5
