"""Nested dissection: an elimination order that keeps a mesh matrix's factor sparse."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from saga_engine.arrays import Array

_CUTS = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, -1, 0], [0, 1, 1], [0, 1, -1], [1, 0, 1], [1, 0, -1]])


@dataclass(frozen=True)
class Part:
    """Nodes that are eliminated together, after their children, which they separate."""

    nodes: Array
    children: tuple["Part", ...] = ()


def dissect(graph: sp.csr_matrix, points: Array, leaf_size: int) -> Part:
    """Cut a symmetric graph by planes through its nodes' `points` until the pieces are small."""
    return _split(graph.astype(np.float32), points @ _CUTS.T, np.arange(len(points)), leaf_size)


def _split(graph: sp.csr_matrix, heights: Array, nodes: Array, leaf_size: int) -> Part:
    if len(nodes) <= leaf_size:
        return Part(nodes)
    # Ranks, unlike a threshold, halve the nodes even where many lie in one plane.
    lower = np.zeros(heights.shape, bool)
    np.put_along_axis(lower, np.argpartition(heights, len(nodes) // 2, axis=0)[: len(nodes) // 2], True, axis=0)
    sides = np.hstack([lower, ~lower])
    separators = sides & (graph @ (~sides).astype(np.float32) > 0)
    best = separators.sum(0).argmin()
    separator, side = separators[:, best], sides[:, best]
    halves = [np.flatnonzero(half) for half in (side & ~separator, ~side)]
    children = [_split(graph[half][:, half], heights[half], nodes[half], leaf_size) for half in halves if len(half)]
    return Part(nodes[separator], tuple(children))
