"""Whether an adversarial shape keeps the promises of the stealth attack."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from saga_engine.arrays import Array
from saga_engine.cache import Recent, fingerprint
from saga_engine.geometry.planes import dot, to_planes
from saga_engine.geometry.screening import Screen
from saga_engine.geometry.surface import Surface
from saga_engine.geometry.triangles import Triangles, distortion

# A limit must also hold for someone who measures in another precision.
LIMIT_MARGIN = 1e-3
MIN_COSINE = 1e-3

# A slider attacks the same source again and again.
_source_crossings: Recent[list[Array]] = Recent(1)


@dataclass(frozen=True)
class Inspection:
    """Each use (P,) is above 1 past its limit. `new_crossings` has the pairs of faces that are to blame, if any."""

    valid: Tensor
    cosines: Tensor
    distortion: Tensor
    shift_use: Tensor
    distortion_use: Tensor
    new_crossings: list[Array]


@dataclass(frozen=True)
class Validity:
    """No folded face, no more crossing faces than in the `sources` (P, n, 3), and no limit passed."""

    surface: Surface
    screen: Screen
    sources: Tensor
    max_shift: float | None
    max_distortion: float | None

    @property
    def has_limit(self) -> bool:
        return self.max_shift is not None or self.max_distortion is not None

    def inspect(self, indices: Tensor, shapes: Tensor) -> Inspection:
        """Of shapes that were made from the sources with these `indices`."""
        sources = self.sources[indices]
        clean, moved = (Triangles.of(self.surface, to_planes(poses)) for poses in (sources, shapes))
        cosines, change = dot(clean.normals, moved.normals), distortion(moved, clean)
        shift_use = distortion_use = sources.new_zeros(len(sources))
        if self.max_shift is not None:
            shift_use = shift_use.fmax((shapes - sources).norm(dim=2).amax(1) / self.max_shift)
        if self.max_distortion is not None:
            distortion_use = distortion_use.fmax(change / self.max_distortion)
        found = list(map(self._new_crossings, indices.tolist(), self.screen.crossing_pairs(shapes)))
        uncrossed = torch.tensor([not len(pairs) for pairs in found], device=sources.device)
        valid = uncrossed & (cosines.amin(0) > MIN_COSINE) & (shift_use.maximum(distortion_use) < 1 - LIMIT_MARGIN)
        return Inspection(valid, cosines, change, shift_use, distortion_use, found)

    def _new_crossings(self, index: int, after: Array) -> Array:
        if not len(after):
            return after
        before = self._crossing_at_rest[index]
        return after[~np.isin(after, before).all(1)] if len(np.unique(after)) > len(before) else after[:0]

    @cached_property
    def _crossing_at_rest(self) -> list[Array]:
        return _source_crossings.get(
            (self.screen, fingerprint(self.sources.cpu().numpy())),
            lambda: list(map(np.unique, self.screen.crossing_pairs(self.sources))),
        )
