"""Nearest neighbours among a few thousand points, by matrix products."""

import numpy as np
import torch
from torch import Tensor

from saga_engine.device import batch_size
from saga_engine.linalg.dense_map import linear

CPU_ROWS = 256


def nearest_points(queries: Tensor, points: Tensor, allowed: Tensor | None = None) -> Tensor:
    """For `queries` (P, k, d), the nearest of the `points` (P, n, d) that are `allowed` (P, n): (P, k)."""
    reach = points.square().sum(2) / -2
    if allowed is not None:
        reach.masked_fill_(~allowed, -torch.inf)
    if queries.is_cpu:
        # A few rows of scores stay in the cache, and numpy's argmax is vectorised where torch's is not.
        found = [
            linear(rows, among, offsets).numpy().argmax(1)
            for asked, among, offsets in zip(queries, points, reach, strict=True)
            for rows in asked.split(CPU_ROWS)
        ]
        return torch.from_numpy(np.concatenate(found)).view(len(queries), -1)
    size = batch_size(queries.device, 4 * queries.shape[1] * points.shape[1], 0)
    parts = zip(reach[:, None].split(size), queries.split(size), points.mT.split(size), strict=True)
    return torch.cat([torch.baddbmm(*part).argmax(2) for part in parts])
