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
        return lambda sources, targets: FoldedFit.of(model, basis, gram, sources, targets)
    goal, probes = make_goal(model, mode), _Probes()
    return lambda sources, targets: AutogradFit(goal, space, probes, sources, goal.reference(targets))


@dataclass(frozen=True)
class FoldedFit:
    """An MLP's first layer folded into the space as `basis`, and its last into a small frame.

    The residual is taken from the target's own reconstruction, where it is small, so that nothing cancels.
    """

    steps_per_jacobian: ClassVar[int] = 3
    model: MlpAutoencoder
    basis: Tensor
    gram: Tensor
    source_features: Tensor
    target_outputs: Tensor
    target_residuals: Tensor
    out_of_reach: Tensor

    @classmethod
    def of(cls, model: MlpAutoencoder, basis: Tensor, gram: Tensor, sources: Tensor, targets: Tensor) -> Self:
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
        return error.detach() + self.out_of_reach, gradient @ self.basis

    def linearise(self, point: Tensor) -> Jacobian:
        rows, tangents = self.model.core_jacobians(self._features(point))
        tangents = self._in_frame(tangents).double()
        metric = tangents @ tangents.mT
        metric.diagonal(dim1=1, dim2=2).mul_(1 + 1e-9).add_(1e-100)
        return Jacobian.of(torch.linalg.cholesky_ex(metric)[0].mT.float() @ rows, self.basis, self.gram)

    def held_at(self, point: Tensor) -> Self:
        outputs = self.model.decoder(self.model.encoder(self._features(point)))
        zeros = {name: torch.zeros_like(getattr(self, name)) for name in ("target_residuals", "out_of_reach")}
        return replace(self, target_outputs=outputs, **zeros)

    def take(self, indices: Tensor) -> Self:
        names = ("source_features", "target_outputs", "target_residuals", "out_of_reach")
        return replace(self, **{name: getattr(self, name)[indices] for name in names})

    def _features(self, point: Tensor) -> Tensor:
        return torch.addmm(self.source_features, point, self.basis.T)

    def _in_frame(self, outputs: Tensor) -> Tensor:
        columns, frame = self.model.output_frame
        return outputs @ frame.T / (len(columns) / 3) ** 0.5


class _Probes:
    """Directions (r, R) that span what the residual can do. The first pair finds them, and all pairs use them."""

    def __init__(self) -> None:
        self.directions: Tensor | None = None
        self.lock = threading.Lock()


@dataclass(frozen=True)
class AutogradFit:
    """Any differentiable victim. Its Jacobian has the rank of its bottleneck, so a few gradients give all of it."""

    steps_per_jacobian: ClassVar[int] = 12
    goal: Goal
    space: Space
    probes: _Probes
    sources: Tensor
    references: Tensor

    def evaluate(self, point: Tensor) -> tuple[Tensor, Tensor]:
        residual, gradient = self._backward(self._shapes(point), self.references, None)
        return residual.square().sum(1), gradient

    def linearise(self, point: Tensor) -> Jacobian:
        shapes = self._shapes(point)
        with self.probes.lock:
            if self.probes.directions is None:
                self.probes.directions = self._find_probes(shapes[0], self.references[0])
        rows = [self._rows(*pair, self.probes.directions) for pair in zip(shapes, self.references, strict=True)]
        return Jacobian.of(torch.stack(rows))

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
        size = batch_size(shapes.device, BYTES_PER_VERTEX * shapes.shape[1], 2**29)
        residuals, gradients = [], []
        for start in range(0, len(shapes), size):
            part = slice(start, start + size)
            with torch.enable_grad():
                inputs = shapes[part].detach().requires_grad_()
                residual = self.goal.residual(inputs, references[part])
                gradients += torch.autograd.grad(residual, inputs, residual if probes is None else probes[part])
            residuals.append(residual.detach())
        return torch.cat(residuals), self.space.pull(to_planes(torch.cat(gradients)))

    def _find_probes(self, shape: Tensor, reference: Tensor) -> Tensor:
        """Sketch the Jacobian's rows until they run out, and see how the residual answers to a step along each."""
        centre = self.goal.residual(shape[None], reference[None])
        width = centre.shape[1]
        if width <= SKETCH_SIZES[-1]:
            return torch.eye(width, device=shape.device)
        random = torch.as_tensor(np.random.default_rng(0).standard_normal((SKETCH_SIZES[-1], width))).to(centre)
        rows = centre.new_empty(0, self.space.size)
        for size in SKETCH_SIZES:
            rows = torch.cat([rows, self._rows(shape, reference, random[len(rows) : size])])
            rotated = Jacobian.of(rows[None]).rows[0]
            strong = rotated.any(1)
            if strong.sum() < size:
                break
        if not strong.any():
            return random[:1] / random[0].norm()
        steps = from_planes(self.space.expand(rotated[strong]))
        steps *= (FINITE_STEP * rms_radius(shape) / rms_distance(steps, 0 * steps))[:, None, None]
        answers = self.goal.residual(shape + steps, reference.expand(len(steps), *reference.shape)) - centre
        return torch.linalg.qr(answers.flip(0).T)[0].T.contiguous()
