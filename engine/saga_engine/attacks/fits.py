"""A goal as a function of a space's points: through autograd for any victim, or folded for a known MLP."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from saga_engine.attacks.goals import Goal, Mode, make_goal
from saga_engine.attacks.spaces import Space
from saga_engine.device import batch_size
from saga_engine.geometry.measures import rms_distance, rms_radius
from saga_engine.geometry.planes import from_planes, to_planes
from saga_engine.linalg.dense_map import DenseMap
from saga_engine.models.autoencoder import Autoencoder
from saga_engine.models.mlp import MlpAutoencoder
from saga_engine.solvers.jacobian import Fit, Jacobian

SKETCH_SIZES = (12, 36, 72)
FINITE_STEP = 1e-3
# A rough allowance for the activations that an unknown network keeps per vertex.
BYTES_PER_VERTEX = 4000

Fitter = Callable[[Tensor, Tensor], Fit]
"""From sources and targets (P, n, 3) to their fit."""


def make_fitter(model: Autoencoder, mode: Mode, space: Space) -> Fitter:
    """Do the work that all pairs share."""
    if isinstance(model, MlpAutoencoder) and mode == "targeted":
        weight = model.inward_weight
        chunks = weight.split(batch_size(weight.device, 16 * weight.shape[1], 2**26))
        basis = torch.cat([space.pull(to_planes(rows.view(len(rows), -1, 3))) for rows in chunks])
        gram = torch.stack([part.double() @ part.double().T for part in basis.split(2**16, dim=1)]).sum(0)
        folded = DenseMap(basis)
        return lambda sources, targets: FoldedFit.of(model, folded, gram, sources, targets)
    goal, probes = make_goal(model, mode), _Probes()
    return lambda sources, targets: AutogradFit(goal, space, probes, sources, goal.reference(targets))


@dataclass(frozen=True)
class FoldedFit:
    """An MLP's first layer folded into the space as `basis`, and its last into a small frame.

    The residual is taken from the target's own reconstruction, where it is small, so that nothing cancels.
    """

    steps_per_jacobian: ClassVar[int] = 4
    model: MlpAutoencoder
    basis: DenseMap
    gram: Tensor
    source_features: Tensor
    target_outputs: Tensor
    target_residuals: Tensor
    out_of_reach: Tensor

    @classmethod
    def of(cls, model: MlpAutoencoder, basis: DenseMap, gram: Tensor, sources: Tensor, targets: Tensor) -> Self:
        outputs = model.decoder(model.encode(targets))
        own = model.outward(outputs).sub_(targets.flatten(1)).div_(sources.shape[1] ** 0.5)
        within = own @ model.output_frame[0]
        out_of_reach = (own.square().sum(1) - within.square().sum(1)).clamp_min(0)
        return cls(model, basis, gram, model.inward(sources.flatten(1)), outputs, within, out_of_reach)

    def evaluate(self, point: Tensor) -> tuple[Tensor, Tensor]:
        with torch.enable_grad():
            features = self._features(point).requires_grad_()
            outputs = self.model.decoder(self.model.encoder(features))
            error = (self._in_frame(outputs - self.target_outputs) + self.target_residuals).square().sum(1)
            (gradient,) = torch.autograd.grad(error.sum() / 2, features)
        return error.detach() + self.out_of_reach, self.basis.transposed(gradient)

    def linearise(self, point: Tensor) -> Jacobian:
        rows, tangents = self.model.core_jacobians(self._features(point))
        tangents = self._in_frame(tangents).double()
        return Jacobian.of(_metric_root(tangents @ tangents.mT).mT @ rows, self.basis, self.gram)

    def held_at(self, point: Tensor) -> Self:
        outputs = self.model.decoder(self.model.encoder(self._features(point)))
        residuals, beyond = torch.zeros_like(self.target_residuals), torch.zeros_like(self.out_of_reach)
        return replace(self, target_outputs=outputs, target_residuals=residuals, out_of_reach=beyond)

    def take(self, indices: Tensor) -> Self:
        names = ("source_features", "target_outputs", "target_residuals", "out_of_reach")
        return replace(self, **{name: getattr(self, name)[indices] for name in names})

    def _features(self, point: Tensor) -> Tensor:
        return self.basis(point).add_(self.source_features)

    def _in_frame(self, outputs: Tensor) -> Tensor:
        columns, frame = self.model.output_frame
        return outputs @ frame.T / (len(columns) / 3) ** 0.5


class _Probes:
    """Random directions (r, R) in the residual, as many as its rank. The first pair finds out how many that is."""

    def __init__(self) -> None:
        self.directions: Tensor | None = None
        self.lock = threading.Lock()


@dataclass(frozen=True)
class AutogradFit:
    """Any differentiable victim. Its Jacobian has the rank of its bottleneck, so a few gradients give all of it."""

    steps_per_jacobian: ClassVar[int] = 16
    goal: Goal
    space: Space
    probes: _Probes
    sources: Tensor
    references: Tensor

    def evaluate(self, point: Tensor) -> tuple[Tensor, Tensor]:
        residual, gradient = self._backward(self._shapes(point), self.references, None)
        return residual.square().sum(1), gradient

    def linearise(self, point: Tensor) -> Jacobian:
        """Gradients along the probes give the Jacobian's row space, and a step along each row its size there."""
        rows = []
        for shape, reference in zip(self._shapes(point), self.references, strict=True):
            directions = self._row_space(shape, reference)
            answers = self._answers(shape, reference, directions).double()
            rows.append(_metric_root(answers @ answers.T).T @ directions)
        return Jacobian.of(torch.nn.utils.rnn.pad_sequence(rows, batch_first=True))

    def held_at(self, point: Tensor) -> Self:
        return replace(self, references=self.goal.hold(self._shapes(point), self.references))

    def take(self, indices: Tensor) -> Self:
        return replace(self, sources=self.sources[indices], references=self.references[indices])

    def _shapes(self, point: Tensor) -> Tensor:
        return from_planes(self.space.expand(point)).add_(self.sources)

    def _rows(self, shape: Tensor, reference: Tensor, probes: Tensor) -> Tensor:
        shapes, references = (one.expand(len(probes), *one.shape) for one in (shape, reference))
        return self._backward(shapes, references, probes)[1]

    def _backward(self, shapes: Tensor, references: Tensor, probes: Tensor | None) -> tuple[Tensor, Tensor]:
        """The residuals, and the gradient of each along its probe, or along itself."""
        size = _shapes_at_once(shapes)
        residuals, gradients = [], []
        for start in range(0, len(shapes), size):
            part = slice(start, start + size)
            with torch.enable_grad():
                inputs = shapes[part].detach().requires_grad_()
                residual = self.goal.residual(inputs, references[part])
                gradients.append(torch.autograd.grad(residual, inputs, residual if probes is None else probes[part])[0])
            residuals.append(residual.detach())
        return torch.cat(residuals), self.space.pull(to_planes(torch.cat(gradients)))

    def _row_space(self, shape: Tensor, reference: Tensor) -> Tensor:
        """Orthonormal rows (r, N), of which those that the victim ignores are zero."""
        with self.probes.lock:
            if self.probes.directions is None:
                self.probes.directions, rows = self._find_probes(shape, reference)
                return rows
        return _orthonormal(self._rows(shape, reference, self.probes.directions))

    def _answers(self, shape: Tensor, reference: Tensor, directions: Tensor) -> Tensor:
        """How the residual changes along each direction, by finite differences: (r, R)."""
        shifts = from_planes(self.space.expand(directions))
        steps = (FINITE_STEP * rms_radius(shape) / rms_distance(shifts, 0 * shifts)).nan_to_num(posinf=1)[:, None]
        shapes = torch.cat([shape[None], shape + steps[..., None] * shifts])
        parts = shapes.split(_shapes_at_once(shapes))
        residuals = torch.cat(
            [self.goal.residual(part, reference.expand(len(part), *reference.shape)) for part in parts]
        )
        return (residuals[1:] - residuals[0]) / steps

    def _find_probes(self, shape: Tensor, reference: Tensor) -> tuple[Tensor, Tensor]:
        """Try more and more random probes until the rows run out. Returns as many probes as suffice, and the rows."""
        width = self.goal.residual(shape[None], reference[None]).shape[1]
        random = torch.from_numpy(np.random.default_rng(0).standard_normal((SKETCH_SIZES[-1], width))).to(shape)
        rows = shape.new_empty(0, self.space.size)
        for size in SKETCH_SIZES:
            rows = torch.cat([rows, self._rows(shape, reference, random[len(rows) : size])])
            directions = _orthonormal(rows)
            if (rank := int(directions.any(1).sum())) < size:
                break
        # One to spare, for a unit that is saturated here and not elsewhere.
        return random[: min(rank + 1, width)], directions[-max(rank, 1) :]


def _shapes_at_once(shapes: Tensor) -> int:
    return batch_size(shapes.device, BYTES_PER_VERTEX * shapes.shape[1], 2**29)


def _orthonormal(rows: Tensor) -> Tensor:
    jacobian = Jacobian.of(rows[None])
    return (jacobian.rows[0] / jacobian.gains[0, :, None].sqrt()).float()


def _metric_root(metric: Tensor) -> Tensor:
    """The Cholesky factor, in float32, of Gram matrices that may be singular."""
    metric.diagonal(dim1=-2, dim2=-1).mul_(1 + 1e-9).add_(1e-100)
    return torch.linalg.cholesky_ex(metric)[0].float()
