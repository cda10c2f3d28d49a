"""Which face each pixel sees: a scanline z-buffer, without gradients."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from saga_engine.render.camera import Lens

# Faces are drawn in batches whose boxes hold about this many pixels, which bounds the memory.
BATCH_PIXELS = 1 << 24
FAR = -1e30


@dataclass(frozen=True)
class Raster:
    """Per pixel (B, H, W): the `face` seen or -1, and its `nearness`, 1 / depth or, if orthographic, -depth."""

    face: Tensor
    nearness: Tensor


@torch.no_grad()
def rasterise(projected: Tensor, corners: Tensor, lens: Lens) -> Raster:
    """Draw both sides of the triangles `corners` (3, m) over the vertices from `Camera.project` (B, 4, n)."""
    views, _, count = projected.shape
    face_count, device = corners.shape[1], corners.device
    points = projected.transpose(0, 1).reshape(4, -1).float()
    if views > 1:
        corners = (corners[:, None] + count * torch.arange(views, device=device)[:, None]).flatten(1)
    source = torch.arange(corners.shape[1], device=device)
    if lens.near > -math.inf and points[3].amin() < lens.near:
        points, corners, source = _clipped(points, corners, lens.near)

    w = points[2].clamp(min=min(lens.near, 1))
    floor = -points[3].amax() if lens.orthographic else 0
    # Less a half, pixel centres lie at whole numbers.
    x, y, nearness = points[0] / w - 0.5, points[1] / w - 0.5, -points[3] - floor if lens.orthographic else 1 / w
    columns, rows = take(x.ceil().clamp_(0, lens.width), corners), take(y.ceil().clamp_(0, lens.height), corners)
    top = rows.amin(0)
    heights = rows.amax(0) - top
    boxes = heights * (columns.amax(0) - columns.amin(0))
    drawn = boxes.nonzero()[:, 0]

    keys = torch.full((views * lens.height * lens.width,), -1, dtype=torch.int64, device=device)
    for batch in drawn.chunk(1 + int(boxes.sum()) // BATCH_PIXELS) if len(drawn) else ():
        owner, row = _ranges(take(top, batch), take(heights, batch))
        batch = take(batch, owner)
        first, length, start, slope = _spans(x, y, nearness, take(corners, batch), row, lens.width)
        face = take(source, batch)
        view = face // face_count if views > 1 else 0
        span, step = _ranges(torch.zeros_like(first), length)
        near = take(start, span).addcmul_(take(slope, span), step).clamp_(min=0)
        # Floats that are not negative sort as their bits do, so one maximum finds the nearest face and names it.
        key = near.view(torch.int32).long().bitwise_left_shift_(32).add_(take(face - view * face_count, span))
        pixel = take((view * lens.height + row.long()) * lens.width + first.long(), span).add_(step.long())
        keys.scatter_reduce_(0, pixel, key, "amax")
    halves = keys.view(torch.int32).view(views, lens.height, lens.width, 2)
    return Raster(halves[..., 0].contiguous(), (halves[..., 1].view(torch.float32) + floor).nan_to_num_(FAR))


def take(values: Tensor, index: Tensor) -> Tensor:
    """`values[..., index]`, by the kernel that is fastest forward and backward."""
    flat = index.reshape(-1)
    taken = values.index_select(0, flat) if values.ndim == 1 else values.gather(-1, flat.expand(*values.shape[:-1], -1))
    return taken.view(*values.shape[:-1], *index.shape)


@torch.no_grad()
def barycentric(projected: Tensor, vertex: Tensor, column: Tensor, row: Tensor) -> tuple[Tensor, Tensor]:
    """Perspective-correct weights (3, N) of the vertices `vertex` (3, N) of `projected` (4, n) at N pixel centres.

    Also returns 1 where the face shows its front and -1 where it shows its back.
    """
    x, y, w = take(projected[:3], vertex)
    x, y = x.addcmul_(w, column + 0.5, value=-1), y.addcmul_(w, row + 0.5, value=-1)
    areas = torch.stack([x[j] * y[k] - x[k] * y[j] for j, k in ((1, 2), (2, 0), (0, 1))])
    side = -areas.sum(0).sign_()
    # Inside a face the three areas share a sign. Without it, a face seen edge-on still gets weights that are in it.
    areas = areas.abs_().add_(1e-30)
    return areas.div_(areas.sum(0)), side


def _ranges(starts: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """Lay ranges of whole numbers, given as floats, end to end. Returns each member's range and its value."""
    lengths = lengths.long()
    owner = torch.repeat_interleave(lengths)
    offset = take(starts.long() + lengths - lengths.cumsum(0), owner)
    return owner, offset.add_(torch.arange(len(owner), device=owner.device)).float()


def _spans(x: Tensor, y: Tensor, z: Tensor, corners: Tensor, row: Tensor, width: int) -> tuple[Tensor, ...]:
    """Where each triangle meets its row: the first column, the number of columns, z there, and z's slope."""
    x, y, z = take(x, corners), take(y, corners).sub_(row), take(z, corners)
    next_x, next_y, next_z = x.roll(1, 0), y.roll(1, 0), z.roll(1, 0)
    below = y.sign().clamp_(min=0)
    # One edge crosses the row upward and one downward. The formula is the same from both ends, so no cracks open.
    crossing = below.roll(1, 0) - below
    scale = (next_y - y).abs_().clamp_(min=1e-20).reciprocal_().mul_(crossing)
    at_x, at_z = (x * next_y).sub_(next_x * y).mul_(scale), (z * next_y).sub_(next_z * y).mul_(scale)
    downward = crossing.clamp(min=0)
    upward = downward - crossing
    x0, x1, z0, z1 = ((at * edge).sum(0) for at in (at_x, at_z) for edge in (downward, upward))
    first, last = torch.minimum(x0, x1).ceil_().clamp_(0, width), torch.maximum(x0, x1).ceil_().clamp_(0, width)
    slope = ((z1 - z0) / (x1 - x0)).nan_to_num_(0, 0, 0)
    return first, last - first, z0.addcmul_(slope, first - x0), slope


def _clipped(points: Tensor, corners: Tensor, near: float) -> tuple[Tensor, Tensor, Tensor]:
    """Cut away what lies before the near plane. Returns points, triangles, and the face that each is a part of."""
    inside = take(points[3], corners) >= near
    kept = inside.sum(0)
    whole, cut = (kept == 3).nonzero()[:, 0], ((kept == 1) | (kept == 2)).nonzero()[:, 0]
    tip_inside = kept[cut] == 1
    tip_place = (inside[:, cut] == tip_inside).int().argmax(0)
    tip, left, right = corners[:, cut].gather(0, (tip_place + torch.arange(3, device=cut.device)[:, None]) % 3)
    start, ends = points[:, tip.repeat(2)], points[:, torch.cat([left, right])]
    on_plane = torch.lerp(start, ends, (near - start[3]) / (ends[3] - start[3]))
    new_left, new_right = points.shape[1] + torch.arange(2 * len(cut), device=cut.device).view(2, -1)
    parts = (
        corners[:, whole],
        torch.stack([torch.where(tip_inside, tip, left), new_left, new_right]),
        torch.stack([left, right, new_right])[:, ~tip_inside],
    )
    return torch.cat([points, on_plane], 1), torch.cat(parts, 1), torch.cat([whole, cut, cut[~tip_inside]])
