"""A goal as a function of a space's points, for any differentiable victim."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from saga_engine.attacks.goals import Goal
from saga_engine.attacks.spaces import Space
from saga_engine.device import batch_size
from saga_engine.geometry.measures import rms_distance, rms_radius
from saga_engine.geometry.planes import from_planes, to_planes
from saga_engine.solvers.jacobian import Jacobian, metric_root

SKETCH_SIZES = (12, 36, 72)
FINITE_STEP = 1e-3
# A rough allowance for the activations that an unknown network keeps per vertex.
BYTES_PER_VERTEX = 4000


@dataclass
class Probes:
    """Random directions (r, R) in the residual, as many as its rank. The first pair finds out how many that is."""

    directions: Tensor | None = None


@dataclass(frozen=True)
class AutogradFit:
    """The victim's Jacobian has the rank of its bottleneck, so a few gradients give all of it."""

    steps_per_jacobian: ClassVar[int] = 16
    goal: Goal
    space: Space
    probes: Probes
    sources: Tensor
    references: Tensor

    def evaluate(self, point: Tensor) -> tuple[Tensor, Tensor]:
        residual, gradient = self._backward(self._shapes(point), self.references, None)
        return residual.square().sum(1), gradient

    def linearise(self, point: Tensor) -> Jacobian:
        """Gradients along the probes give the Jacobian's row space, and a step along each row its size there."""
        all_shapes, rows = self._shapes(point), []
        if self.probes.directions is None:
            self.probes.directions = self._find_probes(all_shapes[:1], self.references[:1])
        size = max(1, _shapes_at_once(all_shapes) // len(self.probes.directions))
        for shapes, references in zip(all_shapes.split(size), self.references.split(size), strict=True):
            directions = _orthonormal(self._rows(shapes, references, self.probes.directions))
            answers = self._answers(shapes, references, directions).double()
            rows.append(metric_root(answers @ answers.mT).mT @ directions)
        return Jacobian.of(torch.cat(rows))

    def held_at(self, point: Tensor) -> Self:
        return replace(self, references=self.goal.hold(self._shapes(point), self.references))

    def take(self, indices: Tensor) -> Self:
        return replace(self, sources=self.sources[indices], references=self.references[indices])

    def _shapes(self, point: Tensor) -> Tensor:
        return from_planes(self.space.expand(point)).add_(self.sources)

    def _rows(self, shapes: Tensor, references: Tensor, probes: Tensor) -> Tensor:
        """The gradient of each shape's residual along each probe: (P, r, N)."""
        count, rank = len(shapes), len(probes)
        shapes, references = _each_repeated(shapes, rank), _each_repeated(references, rank)
        return self._backward(shapes, references, probes.repeat(count, 1))[1].view(count, rank, -1)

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

    def _answers(self, shapes: Tensor, references: Tensor, directions: Tensor) -> Tensor:
        """How the residuals change along their directions (P, r, N), by finite differences: (P, r, R)."""
        count, rank = directions.shape[:2]
        shifts = from_planes(self.space.expand(directions.flatten(0, 1)))
        lengths = rms_distance(shifts, 0 * shifts).view(count, rank)
        steps = (FINITE_STEP * rms_radius(shapes)[:, None] / lengths).nan_to_num(posinf=1)[..., None]
        moved = shapes[:, None] + steps[..., None] * shifts.view(count, rank, -1, 3)
        inputs, size = torch.cat([shapes[:, None], moved], dim=1).flatten(0, 1), _shapes_at_once(shapes)
        parts = map(self.goal.residual, inputs.split(size), _each_repeated(references, rank + 1).split(size))
        residuals = torch.cat(list(parts)).view(count, rank + 1, -1)
        return (residuals[:, 1:] - residuals[:, :1]) / steps

    def _find_probes(self, shapes: Tensor, references: Tensor) -> Tensor:
        """Try more and more random probes on one shape until the rows run out. Returns as many as suffice."""
        width = self.goal.residual(shapes, references).shape[1]
        random = torch.from_numpy(np.random.default_rng(0).standard_normal((SKETCH_SIZES[-1], width))).to(shapes)
        rows = shapes.new_empty(1, 0, self.space.size)
        for size in SKETCH_SIZES:
            rows = torch.cat([rows, self._rows(shapes, references, random[rows.shape[1] : size])], dim=1)
            if (rank := int(_orthonormal(rows).any(2).sum())) < size:
                break
        # One to spare, for a unit that is saturated here and not elsewhere.
        return random[: min(rank + 1, width)]


def _shapes_at_once(shapes: Tensor) -> int:
    return batch_size(shapes.device, BYTES_PER_VERTEX * shapes.shape[1], 2**29)


def _each_repeated(batch: Tensor, times: int) -> Tensor:
    return batch[:, None].expand(-1, times, *batch.shape[1:]).flatten(0, 1)


def _orthonormal(rows: Tensor) -> Tensor:
    """Rows (P, r, N) with the same span, of which those that the victim ignores are zero."""
    jacobian = Jacobian.of(rows)
    return (jacobian.rows / jacobian.gains[..., None].sqrt()).float()
