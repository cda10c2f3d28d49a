"""A fixed sparse matrix, applied to batches of tensors."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor


class SparseMap:
    """Maps (..., columns, P) to (..., rows, P) on the input's device, in its type."""

    def __init__(self, matrix: sp.spmatrix) -> None:
        self.matrix = sp.csr_matrix(matrix)
        self._placed: dict[tuple[int, torch.dtype, torch.device], tuple[Tensor, Tensor, Tensor]] = {}

    @cached_property
    def transposed(self) -> "SparseMap":
        return SparseMap(self.matrix.T)

    def __call__(self, dense: Tensor) -> Tensor:
        if dense.requires_grad and torch.is_grad_enabled():
            return _Product.apply(dense, self)
        planes = dense.shape[:-2].numel()
        columns, starts, weights = self._place(planes, dense.dtype, dense.device)
        # A weighted bag sum is a CSR product, twice as fast as torch.sparse and free of its beta status.
        product = torch.nn.functional.embedding_bag(
            columns, dense.flatten(0, -2).contiguous(), starts, mode="sum", per_sample_weights=weights,
            include_last_offset=True,
        )  # fmt: skip
        return product.view(*dense.shape[:-2], self.matrix.shape[0], dense.shape[-1])

    def _place(self, planes: int, dtype: torch.dtype, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
        """The matrix repeated along the diagonal, once per plane."""
        if (planes, dtype, device) not in self._placed:
            matrix, plane = self.matrix, np.arange(planes)[:, None]
            starts = np.append(matrix.indptr[:-1] + plane * matrix.nnz, planes * matrix.nnz)
            self._placed[planes, dtype, device] = (
                torch.as_tensor((matrix.indices + plane * matrix.shape[1]).ravel(), dtype=torch.int32, device=device),
                torch.as_tensor(starts, dtype=torch.int32, device=device),
                torch.as_tensor(np.tile(matrix.data, planes), dtype=dtype, device=device),
            )
        return self._placed[planes, dtype, device]


class _Product(torch.autograd.Function):
    """Goes backward by the transposed map, which is far faster than the bag sum's own way."""

    @staticmethod
    def forward(ctx: Any, dense: Tensor, sparse: SparseMap) -> Tensor:
        ctx.sparse = sparse
        return sparse(dense).detach()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.sparse.transposed(gradient), None
