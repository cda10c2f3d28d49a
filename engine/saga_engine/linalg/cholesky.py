"""A sparse Cholesky factor stored as dense panels, so that solving is a few batched matrix products."""

from dataclasses import dataclass
from functools import partial

import scipy.sparse as sp
import torch
from torch import Tensor

from saga_engine.arrays import Array
from saga_engine.cache import cached_arrays
from saga_engine.linalg.dense_map import BlockMap
from saga_engine.linalg.elimination import eliminate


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

    def __init__(
        self, matrix: sp.spmatrix, points: Array, dtype: torch.dtype, device: torch.device, cached: bool = False
    ) -> None:
        matrix = sp.csr_matrix(matrix)
        compute, content = (
            partial(eliminate, matrix, points, dtype),
            (matrix.data, matrix.indices, matrix.indptr, dtype),
        )
        arrays = cached_arrays("cholesky", content, compute) if cached else compute()
        placed = {name: torch.as_tensor(values, device=device) for name, values in arrays.items()}
        self._slot_of, self.size = placed.pop("slot_of"), 0
        self._stages: list[_Stage] = []
        for stage in range(len(placed) // 2):
            panels, start = placed[f"panels-{stage}"], self.size
            self.size += len(panels) * panels.shape[2]
            self._stages.append(_Stage(BlockMap(panels), slice(start, self.size), placed[f"slots-{stage}"]))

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
