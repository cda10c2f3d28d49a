"""Dense matrices, applied to batches of rows.

On AMD processors oneDNN uses the wide registers and MKL, behind `@`, does not. So these call it where torch has it.
"""

from functools import cached_property

import torch
from torch import Tensor

_HAS_ONEDNN = all(
    hasattr(torch.ops.mkldnn, name)
    for name in ("_linear_pointwise", "_convolution_pointwise", "_reorder_convolution_weight")
)
# Blocks are copied into oneDNN's layout only where that pays: for this many rows, and up to this many entries.
MIN_PACKED_ROWS, MAX_PACKED_ENTRIES = 4, 2**23
# Rows go in runs of this many, so that one layout suits any number of them.
RUN = 8


def linear(rows: Tensor, matrix: Tensor, bias: Tensor | None = None) -> Tensor:
    """x -> x M' + bias."""
    # oneDNN's call has no derivative, so autograd and tracers must not meet it.
    if _onednn_takes(rows) and not torch.is_grad_enabled() and not torch.compiler.is_compiling():
        return torch.ops.mkldnn._linear_pointwise(rows.contiguous(), matrix, bias, "none", [], "")
    return torch.nn.functional.linear(rows, matrix, bias)


class DenseMap:
    """Maps rows (k, columns) to rows (k, rows)."""

    def __init__(self, matrix: Tensor) -> None:
        self.matrix = matrix

    @property
    def transposed(self) -> "DenseMap":
        return DenseMap(self.matrix.T)

    def __call__(self, rows: Tensor) -> Tensor:
        return linear(rows, self.matrix)


class BlockMap:
    """A block-diagonal matrix of `blocks` (b, r, c): it maps rows (k, b c) to rows (k, b r). It has no gradient."""

    def __init__(self, blocks: Tensor) -> None:
        self.blocks = blocks

    @cached_property
    def transposed(self) -> "BlockMap":
        return BlockMap(self.blocks.mT)

    def __call__(self, rows: Tensor) -> Tensor:
        count, groups = len(rows), len(self.blocks)
        if count < MIN_PACKED_ROWS or self.blocks.numel() > MAX_PACKED_ENTRIES or not _onednn_takes(rows):
            return (rows.view(count, groups, -1).transpose(0, 1) @ self.blocks.mT).transpose(0, 1).flatten(1)
        # This is a grouped convolution of size one, with a pixel for each row.
        padded = torch.cat([rows, rows.new_zeros(-count % RUN, rows.shape[1])]) if count % RUN else rows.contiguous()
        pixels = padded.view(-1, 1, RUN, rows.shape[1]).permute(0, 3, 1, 2)
        product = torch.ops.mkldnn._convolution_pointwise(
            pixels, self._packed, None, [0, 0], [1, 1], [1, 1], groups, "none", [], ""
        )
        return product.permute(0, 2, 3, 1).flatten(0, 2)[:count]

    @cached_property
    def _packed(self) -> Tensor:
        groups, _, width = self.blocks.shape
        return torch.ops.mkldnn._reorder_convolution_weight(
            self.blocks.reshape(-1, width, 1, 1), [0, 0], [1, 1], [1, 1], groups, [4, groups * width, 1, RUN]
        )


def _onednn_takes(rows: Tensor) -> bool:
    return _HAS_ONEDNN and rows.is_cpu and rows.dtype == torch.float32
