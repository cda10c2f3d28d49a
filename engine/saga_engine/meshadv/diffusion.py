"""Smoothing over a surface, by a set distance rather than a set number of edges."""

import numpy as np
import scipy.sparse as sp
import torch

from saga_engine.arrays import Array
from saga_engine.geometry.surface import differences
from saga_engine.linalg.cholesky import SparseCholesky

STRONGEST_LINK = 300.0


def diffusion(points: Array, edges: Array, reach: float, device: torch.device) -> SparseCholesky:
    """The factor of I + L, whose solves spread a value at one of the `points` (n, 3) about as far as `reach`."""
    along = differences(edges, len(points)).matrix
    links = 1 / (np.square(along @ points.astype(np.float64) / reach).sum(1) + 1 / STRONGEST_LINK)
    return SparseCholesky(sp.identity(len(points)) + along.T @ sp.diags(links) @ along, points, torch.float32, device)
