"""A sparse Cholesky factor stored as dense panels, so that solving is a few batched matrix products."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from saga_engine.arrays import Array
from saga_engine.linalg.dense_map import BlockMap
from saga_engine.linalg.dissection import Part, dissect

LEAF_UNKNOWNS = 96


@dataclass(frozen=True)
class _Panel:
    """One part's columns of the inverse factor: the rows of its `own` unknowns, then those of its `border`."""

    own: Array
    border: Array
    values: Tensor


@dataclass(frozen=True)
class _Stage:
    """Independent panels of like size, padded and stacked. They map the `own` slots to the `slots`."""

    panels: BlockMap
    own: slice
    slots: Tensor


class SparseCholesky:
    """The factor L of a positive definite matrix A = L L', applied as its inverse.

    The matrix has one or more planes of unknowns, each with an unknown per row of `points`.
    Results of `solve_lower` live in `size` slots, a few of which are padding and stay zero.
    """

    def __init__(self, matrix: sp.spmatrix, points: Array, dtype: torch.dtype, device: torch.device) -> None:
        matrix, count = sp.csr_matrix(matrix), len(points)
        planes = matrix.shape[0] // count
        merge = sp.vstack([sp.identity(count, format="csr")] * planes)
        tree = dissect(sp.csr_matrix(merge.T @ (matrix != 0) @ merge), points, LEAF_UNKNOWNS // planes)
        groups: dict[tuple[int, int], list[_Panel]] = defaultdict(list)
        _Elimination(matrix, count, dtype, groups).run(tree)

        slot_of = np.empty(matrix.shape[0], np.int64)
        self.size = 0
        layout = []
        for key in sorted(groups):
            width = max(len(panel.own) for panel in groups[key])
            layout.append((key, self.size, width))
            for panel in groups[key]:
                slot_of[panel.own] = self.size + np.arange(len(panel.own))
                self.size += width
        self._slot_of = torch.as_tensor(slot_of, device=device)
        self._stages = [_stack(groups.pop(key), start, width, slot_of, device) for key, start, width in layout]

    def solve_lower(self, rows: Tensor) -> Tensor:
        """L^-1 of each row: (k, unknowns) -> (k, size)."""
        work = rows.new_zeros(len(rows), self.size).scatter_(1, self._slot_of.expand_as(rows), rows)
        for stage in self._stages:
            product = stage.panels(work[:, stage.own])
            work[:, stage.own] = 0
            work.scatter_add_(1, stage.slots.expand_as(product), product)
        return work

    def solve_upper(self, rows: Tensor) -> Tensor:
        """L'^-1 of each row: (k, size) -> (k, unknowns)."""
        work = rows.clone(memory_format=torch.contiguous_format)
        for stage in reversed(self._stages):
            work[:, stage.own] = stage.panels.transposed(work.index_select(1, stage.slots))
        return work.index_select(1, self._slot_of)

    def solve(self, columns: Tensor) -> Tensor:
        """A^-1 columns: (unknowns, k) -> (unknowns, k)."""
        return self.solve_upper(self.solve_lower(columns.T)).T


class _Elimination:
    """The multifrontal method, in float64 on the CPU. It files each part's panel by height and size."""

    def __init__(
        self, matrix: sp.csr_matrix, count: int, dtype: torch.dtype, groups: dict[tuple[int, int], list[_Panel]]
    ) -> None:
        self.matrix, self.dtype, self.groups = matrix, dtype, groups
        self.plane_starts = np.arange(0, matrix.shape[0], count)
        self.pending = np.ones(matrix.shape[0], bool)
        self.place = np.empty(matrix.shape[0], np.int64)

    def run(self, part: Part) -> tuple[Array, Tensor, int]:
        """Eliminate a subtree. Returns its border, its Schur complement there, and its height."""
        children = [self.run(child) for child in part.children]
        own = (part.nodes[:, None] + self.plane_starts).ravel()
        rows = self.matrix[own].tocoo()
        live = self.pending[rows.col]
        self.pending[own] = False
        touched = np.unique(np.concatenate([rows.col, *(child[0] for child in children)]))
        border, width = touched[self.pending[touched]], len(own)
        self.place[np.concatenate([own, border])] = np.arange(width + len(border))

        entries = np.zeros((width + len(border),) * 2)
        entries[rows.row[live], self.place[rows.col[live]]] = rows.data[live]
        front = torch.from_numpy(entries)
        for unknowns, complement, _ in children:
            places = torch.from_numpy(self.place[unknowns])
            front.index_add_(0, places, front.new_zeros(len(places), len(front)).index_add_(1, places, complement))

        lower = torch.linalg.cholesky(front[:width, :width])
        inverse = torch.linalg.solve_triangular(lower, torch.eye(width, dtype=lower.dtype, device="cpu"), upper=False)
        coupling = inverse @ front[:width, width:]
        height = 1 + max((child[2] for child in children), default=0)
        if width:
            values = torch.cat([inverse, -coupling.T @ inverse]).to(self.dtype)
            self.groups[height, round(math.log2(values.numel()))].append(_Panel(own, border, values))
        return border, torch.addmm(front[width:, width:], coupling.T, coupling, alpha=-1), height


def _stack(panels: list[_Panel], start: int, width: int, slot_of: Array, device: torch.device) -> _Stage:
    depth = max(len(panel.border) for panel in panels)
    values = panels[0].values.new_zeros(len(panels), width + depth, width)
    # Padded rows are zero, so any slot will do for them.
    slots = np.zeros((len(panels), width + depth), np.int64)
    slots[:, :width] = start + np.arange(len(panels) * width).reshape(-1, width)
    for index, panel in enumerate(panels):
        own, border = len(panel.own), len(panel.border)
        values[index, :own, :own] = panel.values[:own]
        values[index, width : width + border, :own] = panel.values[own:]
        slots[index, width : width + border] = slot_of[panel.border]
    filled = slice(start, start + len(panels) * width)
    return _Stage(BlockMap(values.to(device)), filled, torch.as_tensor(slots, device=device).flatten())
