"""Exact nearest neighbours between a fixed point cloud and one that moves in small steps."""

import numpy as np
from scipy.spatial import KDTree

from saga_engine.arrays import Array


class Matcher:
    """Searches only for the points whose match the triangle inequality does not prove."""

    def __init__(self, fixed: Array) -> None:
        self._fixed, self._tree = fixed, KDTree(fixed)
        # Whatever lies within this of a fixed point is nearer to it than to any other.
        self._reach = self._tree.query(fixed, 2)[0][:, 1] / 2
        # Of each moving point: its match, where it was last searched from, and how far the runner-up was then.
        self._match, self._searched_at, self._runner_up = np.arange(len(fixed)), fixed.copy(), 2 * self._reach

    def __call__(self, moving: Array) -> tuple[Array, Array]:
        """For as many `moving` points: the nearest fixed point of each, and the nearest of them to each fixed one."""
        distance = _lengths(moving - self._fixed.take(self._match, 0))
        proved = distance < np.maximum(self._reach[self._match], self._runner_up - _lengths(moving - self._searched_at))
        unsure = np.flatnonzero(~proved)
        self._searched_at[unsure] = points = moving.take(unsure, 0)
        distances, matches = self._tree.query(points, 2)
        (distance[unsure], self._runner_up[unsure]), self._match[unsure] = distances.T, matches[:, 0]

        within = np.flatnonzero(distance < self._reach[self._match])
        within, back = within[distance[within].argsort()[::-1]], np.full(len(moving), -1)
        # Where several are within reach of one fixed point, the last assignment holds.
        back[self._match[within]] = within
        if len(lonely := np.flatnonzero(back < 0)):
            tree = KDTree(moving, 32, compact_nodes=False, balanced_tree=False)
            back[lonely] = tree.query(self._fixed.take(lonely, 0))[1]
        return self._match.copy(), back


def _lengths(vectors: Array) -> Array:
    return np.sqrt(np.square(vectors) @ np.ones(3, vectors.dtype))
