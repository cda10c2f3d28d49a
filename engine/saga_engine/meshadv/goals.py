"""What counts as fooling a model. Each function gives one value per picture."""

import math
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from saga_engine.meshadv.places import Silhouettes, overlapping
from saga_engine.models.vision.victim import Outputs


class Goal(Protocol):
    def margin(self, outputs: Outputs) -> Tensor:
        """Above zero where the goal is met, in logits."""

    def loss(self, outputs: Outputs) -> Tensor:
        """A smooth stand-in for minus the margin, whose gradient does not fade."""

    def paper_loss(self, outputs: Outputs) -> Tensor:
        """The loss that the paper minimises."""


@dataclass(frozen=True)
class Relabel:
    """The classifier's first choice is `label` or, unless `targeted`, anything else."""

    label: int
    targeted: bool

    def margin(self, outputs: Outputs) -> Tensor:
        own, others = self._split(outputs)
        return self._sign * (own - others.amax(1))

    def loss(self, outputs: Outputs) -> Tensor:
        own, others = self._split(outputs)
        return self._sign * (others.logsumexp(1) - own)

    def paper_loss(self, outputs: Outputs) -> Tensor:
        own, others = self._split(outputs)
        return self._sign * torch.nn.functional.softplus(others.logsumexp(1) - own)

    @property
    def _sign(self) -> int:
        return 1 if self.targeted else -1

    def _split(self, logits: Outputs) -> tuple[Tensor, Tensor]:
        assert isinstance(logits, Tensor)
        return logits[:, self.label], torch.cat([logits[:, : self.label], logits[:, self.label + 1 :]], 1)


@dataclass(frozen=True)
class Hide:
    """The detector scores no candidate as high as `threshold` for one of the `classes`, a mask over all of them.

    Nor for any other class, if the candidate lies on the `subject` or on one of the `boxes` (P, 4).
    """

    classes: Tensor
    threshold: float
    subject: Silhouettes | None = None
    boxes: Tensor | None = None

    def margin(self, outputs: Outputs) -> Tensor:
        return math.log(self.threshold / (1 - self.threshold)) - self._scores(outputs).amax(1).logit(1e-7)

    def loss(self, outputs: Outputs) -> Tensor:
        # Clamping would stop the gradient of just those candidates that are surest.
        scores = self._scores(outputs)
        return ((scores + 1e-7) / (1 - scores + 1e-7)).sum(1).log()

    def paper_loss(self, outputs: Outputs) -> Tensor:
        return self._scores(outputs).amax(1)

    def _scores(self, outputs: Outputs) -> Tensor:
        assert not isinstance(outputs, Tensor)
        counted, boxes = self.classes, outputs.boxes.detach()
        if self.subject is not None:
            counted = counted | self.subject.under(boxes)[..., None]
        if self.boxes is not None:
            counted = counted | overlapping(boxes, self.boxes)[..., None]
        return (outputs.scores * counted).flatten(1)
