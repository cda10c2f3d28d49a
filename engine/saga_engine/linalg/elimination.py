"""The inverse of a sparse Cholesky factor, as stacks of dense panels."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from saga_engine.arrays import Array
from saga_engine.linalg.dissection import Part, dissect

LEAF_UNKNOWNS = 96


@dataclass(frozen=True)
class _Panel:
    """One part's columns of the inverse factor: the rows of its `own` unknowns, then those of its `border`."""

    own: Array
    border: Array
    values: Tensor


def eliminate(matrix: sp.csr_matrix, points: Array, dtype: torch.dtype) -> dict[str, Array]:
    """`slot_of` each unknown, and for each stage k its `panels-k` (count, rows, width) with their rows' `slots-k`.

    A stage's panels are independent and of like size. Their own unknowns fill the next count x width slots.
    """
    planes = matrix.shape[0] // len(points)
    merge = sp.vstack([sp.identity(len(points), format="csr")] * planes)
    tree = dissect(sp.csr_matrix(merge.T @ (matrix != 0) @ merge), points, LEAF_UNKNOWNS // planes)
    groups: dict[tuple[int, int], list[_Panel]] = defaultdict(list)
    _Elimination(matrix, len(points), dtype, groups).run(tree)

    slot_of, size, layout = np.empty(matrix.shape[0], np.int64), 0, []
    for key in sorted(groups):
        width = max(len(panel.own) for panel in groups[key])
        layout.append((key, size, width))
        for panel in groups[key]:
            slot_of[panel.own] = size + np.arange(len(panel.own))
            size += width
    arrays = {"slot_of": slot_of}
    for stage, (key, start, width) in enumerate(layout):
        arrays[f"panels-{stage}"], arrays[f"slots-{stage}"] = _stack(groups.pop(key), start, width, slot_of)
    return arrays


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


def _stack(panels: list[_Panel], start: int, width: int, slot_of: Array) -> tuple[Array, Array]:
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
    return values.numpy(), slots.ravel()
