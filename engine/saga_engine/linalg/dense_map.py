"""A fixed dense matrix, applied to batches of rows."""

from functools import cached_property

import torch
from torch import Tensor


class DenseMap:
    """Maps rows (k, columns) to rows (k, rows): x -> x M'. It is not differentiable."""

    def __init__(self, matrix: Tensor) -> None:
        self.matrix = matrix.contiguous()
        # On AMD processors oneDNN uses the wide registers and MKL, behind `@`, does not: twice the speed.
        self._onednn = (
            matrix.is_cpu and matrix.dtype == torch.float32 and hasattr(torch.ops.mkldnn, "_linear_pointwise")
        )

    @cached_property
    def transposed(self) -> "DenseMap":
        return DenseMap(self.matrix.T)

    def __call__(self, rows: Tensor) -> Tensor:
        if self._onednn:
            return torch.ops.mkldnn._linear_pointwise(rows.contiguous(), self.matrix, None, "none", [], "")
        return rows @ self.matrix.T
