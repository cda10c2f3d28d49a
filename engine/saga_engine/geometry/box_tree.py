"""A tree of bounding boxes that finds the faces that lie close together, in a whole batch of poses at once."""

import numpy as np
import torch
from torch import Tensor

from saga_engine.arrays import Array
from saga_engine.device import batch_size


class BoxTree:
    """Faces (m, 3), grouped by their places in one pose (n, 3). It is right for any pose, and fast for similar ones."""

    def __init__(self, faces: Array, pose: Array) -> None:
        self._order = _halving_order(pose[faces].mean(1))
        self._faces = faces[self._order].T.astype(np.int32, order="C")

    def close_pairs(self, corners: Tensor) -> Tensor:
        """The pairs of faces (k, 2) that share no vertex, and whose boxes meet in any of the poses.

        `corners` is (m, corner, axis, P).
        """
        order, faces = (torch.as_tensor(one, device=corners.device) for one in (self._order, self._faces))
        a, b, c = corners.flatten(2).unbind(1)
        levels = [(a.minimum(b).minimum(c).index_select(0, order), a.maximum(b).maximum(c).index_select(0, order))]
        while len(levels[-1][0]) > 2:
            low, high = (_in_twos(bound) for bound in levels[-1])
            levels.append((low[:, 0].minimum(low[:, 1]), high[:, 0].maximum(high[:, 1])))

        first = second = faces.new_empty(0)
        for depth, (low, high) in enumerate(reversed(levels), 1):
            left = torch.arange(0, len(low), 2, dtype=faces.dtype, device=faces.device)
            first = torch.cat([left, 2 * first, 2 * first, 2 * first + 1, 2 * first + 1])
            second = torch.cat([left + 1, 2 * second, 2 * second + 1, 2 * second, 2 * second + 1])
            first, second = _keep(second < len(low), first, second)
            if depth == len(levels):
                first, second = _keep(_share_no_vertex(faces, first, second), first, second)
            size = batch_size(low.device, 12 * low.shape[1], 2**20)
            parts = zip(first.split(size), second.split(size), strict=True)
            first, second = _keep(torch.cat([_meet(low, high, *part) for part in parts]), first, second)
        return order[torch.stack([first, second], dim=1)]


def _halving_order(points: Array) -> Array:
    """An order in which each aligned run of 2, 4, 8... points is compact."""
    order, run = np.arange(len(points)), 1 << len(points).bit_length()
    while run > 2:
        starts, group = np.arange(0, len(order), run), np.arange(len(order)) // run
        placed = points[order]
        spread = np.maximum.reduceat(placed, starts) - np.minimum.reduceat(placed, starts)
        along = np.pad(placed[np.arange(len(order)), spread.argmax(1)[group]], (0, -len(order) % run), "maximum")
        order = order[(along.reshape(-1, run).argsort(1, kind="stable") + starts[:, None]).ravel()[: len(order)]]
        run //= 2
    return order


def _in_twos(rows: Tensor) -> Tensor:
    """An odd row out is paired with itself."""
    return (torch.cat([rows, rows[-1:]]) if len(rows) % 2 else rows).view(-1, 2, rows.shape[1])


def _keep(wanted: Tensor, first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    places = wanted.nonzero()[:, 0]
    return first.index_select(0, places), second.index_select(0, places)


def _share_no_vertex(faces: Tensor, first: Tensor, second: Tensor) -> Tensor:
    ours, theirs = (torch.stack([corner.index_select(0, side) for corner in faces]) for side in (first, second))
    return (ours[:, None] - theirs).abs_().flatten(0, 1).amin(0) > 0


def _meet(low: Tensor, high: Tensor, first: Tensor, second: Tensor) -> Tensor:
    room = high.index_select(0, first).sub_(low.index_select(0, second))
    room = room.clamp_max_(high.index_select(0, second).sub_(low.index_select(0, first)))
    x, y, z = room.view(len(room), 3, low.shape[1] // 3).unbind(1)
    return x.minimum(y).clamp_max_(z).amax(1) >= 0
