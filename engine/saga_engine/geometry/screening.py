"""The crossing faces of a batch of poses. Most faces are cleared on the device, and the rest get the exact test."""

import math

import numpy as np
import torch
from torch import Tensor

from saga_engine.arrays import Array
from saga_engine.device import batch_size
from saga_engine.geometry.box_tree import BoxTree
from saga_engine.geometry.crossings import crossing_pairs
from saga_engine.geometry.planes import cross, dot, length
from saga_engine.geometry.surface import Surface

# A proof must hold by this share of the lengths or angles in it, which is far above float32's rounding.
MARGIN = 1e-4
# Poses share their list of close faces, which grows with their number.
CPU_POSES_AT_ONCE, GPU_POSES_AT_ONCE = 32, 512


class Screen:
    """For a surface in poses that are somewhat like `pose` (n, 3)."""

    def __init__(self, surface: Surface, pose: Tensor) -> None:
        self._surface, self._pose, self._tree = surface, pose, BoxTree(surface.faces, pose.cpu().numpy())
        self._full_turns = _full_turns(surface)

    def crossing_pairs(self, poses: Tensor) -> list[Array]:
        """The pairs of faces (k, 2) that intersect in each pose (P, n, 3). One that is not finite has none."""
        finite = poses.isfinite().flatten(1).all(1)
        size = CPU_POSES_AT_ONCE if poses.is_cpu else GPU_POSES_AT_ONCE
        parts = torch.where(finite[:, None, None], poses, self._pose).split(size)
        suspects = torch.cat([self._suspects(part) for part in parts]) & finite[:, None]
        found = []
        for pose, marked in zip(poses.cpu().numpy(), suspects.cpu().numpy(), strict=True):
            chosen = np.flatnonzero(marked)
            found.append(chosen[crossing_pairs(pose, self._surface.faces[chosen])])
        return found

    def _suspects(self, poses: Tensor) -> Tensor:
        """Of poses (P, n, 3), the faces (P, m) among which all crossings are."""
        rows = poses.flatten(1).T.reshape(poses.shape[1], -1)
        corners = self._surface.corners(rows).view(-1, 3, 3, len(poses))
        suspects = self._surface.face_sum.transposed(self._crumpled(corners).to(poses.dtype)) > 0
        pairs = self._tree.close_pairs(corners)
        parts = pairs.split(batch_size(poses.device, 100 * len(poses), 2**21))
        pair, pose = torch.cat([_in_doubt(corners, part) for part in parts]).nonzero().T
        for faces, pose_of in zip(*(one.split(2**15) for one in (pairs[pair], pose)), strict=True):
            close = _inseparable(*(corners[side, :, :, pose_of].permute(2, 1, 0).contiguous() for side in faces.T))
            suspects[faces[close], pose_of[close, None]] = True
        return suspects.T

    def _crumpled(self, corners: Tensor) -> Tensor:
        """The vertices (n, P) whose faces, seen along the normal, do not lie side by side within one turn."""
        count = corners.shape[3]
        points = corners.permute(2, 0, 1, 3)
        ahead = (points.roll(-1, 2) - points).contiguous()
        behind, normals = ahead.roll(1, 2), cross(ahead[:, :, 0], ahead[:, :, 1])
        around = self._surface.face_sum(normals / length(normals))
        axis = self._surface.corners(around / length(around)).view(3, -1, 3, count)
        sine, cosine = dot(axis, normals[:, :, None]), dot(ahead, axis) * dot(behind, axis) - dot(ahead, behind)
        upright = sine > MARGIN * dot(ahead, ahead).amax(1, keepdim=True)
        turns = self._surface.corners.transposed(
            torch.where(upright, torch.atan2(sine, cosine), 4 * math.pi).view(-1, count)
        )
        return turns >= torch.from_numpy(self._full_turns[:, None]).to(turns)


def _full_turns(surface: Surface) -> Array:
    """The angle that a vertex's faces must stay below. It is zero where they are not one fan, wound one way."""
    tails, heads, count = surface.faces.ravel(), np.roll(surface.faces, -1, axis=1).ravel(), surface.vertex_count
    keys, uses = np.unique(tails * count + heads, return_counts=True)
    open_edges = np.bincount(surface.edges[surface.edge_uses == 1].ravel(), minlength=count)
    turns = np.select([open_edges == 0, open_edges == 2], [3 * math.pi, 2 * math.pi * (1 - MARGIN)])
    turns[np.concatenate(np.divmod(keys[uses > 1], count))] = 0
    return turns


def _in_doubt(corners: Tensor, pairs: Tensor) -> Tensor:
    """Where (k, P) no gap along the line between their centres parts two faces."""
    first, second = (corners.index_select(0, side) for side in pairs.T.contiguous())
    origin = first[:, :1].clone()
    first, second = first.sub_(origin).permute(2, 1, 0, 3), second.sub_(origin).permute(2, 1, 0, 3)
    axis = (second[:, 0] + second[:, 1]).add_(second[:, 2]).sub_(first[:, 1]).sub_(first[:, 2])[:, None]
    return dot(second, axis).amin(0) - dot(first, axis).amax(0) <= MARGIN * dot(axis, axis)[0]


def _inseparable(first: Tensor, second: Tensor) -> Tensor:
    """Of triangles (axis, corner, k): those that are parted neither along a normal nor across a side."""
    first, second = first - first[:, :1], second - first[:, :1]
    axes = []
    for triangle in (first, second):
        sides = triangle.roll(-1, 1) - triangle
        normal = cross(sides[:, :1], sides[:, 1:2])
        axes += [normal, cross(sides, normal / length(normal))]
    along = torch.cat(axes, dim=1)[:, None]
    ours, theirs = (dot(triangle[:, :, None], along) for triangle in (first, second))
    gap = (theirs.amin(0) - ours.amax(0)).maximum(ours.amin(0) - theirs.amax(0))
    size = length(first).maximum(length(second)).amax(0)
    return (gap - MARGIN * size * length(along[:, 0])).amax(0) <= 0
