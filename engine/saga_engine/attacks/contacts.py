"""One-sided springs that keep apart the faces that an attack has been seen to push through each other."""

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from saga_engine.arrays import Array
from saga_engine.geometry.crossings import separating_directions

# In units of the faces' side length.
CLEARANCE = 0.2
STIFFNESS = 0.004
STIFFENING = 3.0


@dataclass
class Contacts:
    """Of one source: pairs of faces (k, 2), and how often each has been found crossing."""

    pairs: Array = field(default_factory=lambda: np.empty((0, 2), np.int64))
    times: Array = field(default_factory=lambda: np.empty(0))

    def add(self, pairs: Array) -> None:
        if not len(pairs):
            return
        self.pairs, place = np.unique(np.concatenate([self.pairs, pairs]), axis=0, return_inverse=True)
        self.times = np.bincount(place.ravel(), np.concatenate([self.times, np.ones(len(pairs))]))


class Separation:
    """The corners of a pair's second face must stay past its first's, along the axis that parts them at rest."""

    def __init__(self, contacts: list[Contacts], sources: Tensor, faces: Array) -> None:
        owner = np.repeat(np.arange(len(contacts)), [len(one.pairs) for one in contacts])
        corners = faces[np.concatenate([one.pairs for one in contacts])]
        triangles = sources.cpu().numpy()[owner[:, None, None], corners].astype(np.float64)
        directions = separating_directions(triangles[:, 0], triangles[:, 1])
        heights = np.einsum("kfci,ki->kfc", triangles, directions)
        side = np.linalg.norm(triangles - np.roll(triangles, 1, axis=2), axis=3).mean(2).min(1)[:, None, None]
        times = np.concatenate([one.times for one in contacts])[:, None, None]
        shared = corners[:, 1, :, None] == corners[:, 0, None]

        def place(values: Array) -> Tensor:
            return torch.from_numpy(values).to(sources)

        self._slack = place(heights[:, 1, :, None] - heights[:, 0, None] - CLEARANCE * side)
        self._weights = place(STIFFNESS * STIFFENING**times / side**2 * ~shared)
        self._directions = place(directions.T[..., None, None])
        self._owner = torch.as_tensor(owner, device=sources.device)
        self._places = torch.as_tensor(corners * len(contacts) + owner[:, None, None], device=sources.device)

    def __call__(self, shift: Tensor) -> tuple[Tensor, Tensor]:
        heights = (shift.flatten(1)[:, self._places] * self._directions).sum(0)
        overlap = (heights[:, 0, None] - heights[:, 1, :, None] - self._slack).clamp_min_(0)
        force = overlap * self._weights
        by_corner = torch.stack([force.sum(1), -force.sum(2)], dim=1) * self._directions
        gradient = torch.zeros_like(shift)
        gradient.view(3, -1).index_add_(1, self._places.flatten(), by_corner.flatten(1))
        return shift.new_zeros(shift.shape[2]).index_add_(0, self._owner, (force * overlap).sum((1, 2)) / 2), gradient
