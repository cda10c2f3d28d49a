"""A differentiable renderer: gradients reach vertices, colours, cameras and lights."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from saga_engine.render.camera import Camera
from saga_engine.render.colour import displayed
from saga_engine.render.motion import Anchors, follow_surface
from saga_engine.render.pixel_filter import filtered
from saga_engine.render.raster import barycentric, rasterise, take
from saga_engine.render.scene import Scene
from saga_engine.render.shading import Samples, shade
from saga_engine.render.shadows import shadow_maps


def render(scene: Scene, camera: Camera) -> Tensor:
    """Pictures in display colours from 0 to 1: (B, 3, H, W)."""
    layers = render_layers(scene, camera)
    return displayed(layers[:, :3] + (1 - layers[:, 3:]) * scene.background, scene.view_transform)


def render_layers(scene: Scene, camera: Camera) -> Tensor:
    """The bodies alone: linear colours times coverage, then the coverage. (B, 4, H, W)."""
    fine, views = camera.enlarged(2), len(camera)
    points, corners = scene.joined()
    projected = fine.project(points)
    raster = rasterise(projected, corners, fine.lens)
    top, bottom, left, right = _occupied(raster.face)
    seen, nearness = (layer[:, top:bottom, left:right].contiguous() for layer in (raster.face, raster.nearness))
    projected = projected.transpose(0, 1).flatten(1)
    shadows = shadow_maps(scene, points, corners)

    image = points.new_zeros(4, seen.numel())
    moving, first = [], 0
    for body in scene.bodies:
        mine = (seen >= first) & (seen < first + body.corners.shape[1])
        view, row, column = mine.nonzero(as_tuple=True)
        pixel = (view * seen.shape[1] + row) * seen.shape[2] + column
        face = take(seen.flatten(), pixel).long()
        vertex = take(corners, face).add_(view * points.shape[1])
        weights, side = barycentric(projected, vertex, (column + left).float(), (row + top).float())
        eye = (-camera.axes[:, 2] if camera.lens.orthographic else camera.position).T
        samples = Samples(face - first, weights, side, take(eye, view) if views > 1 else eye, camera.lens.orthographic)
        colours = pad(shade(body, samples, scene, shadows), (0, 0, 0, 1), value=1)
        image.scatter_add_(1, pixel.expand(4, -1), colours)
        if body.vertices.requires_grad or camera.position.requires_grad or camera.axes.requires_grad:
            moving.append((pixel, vertex, weights))
        first += body.corners.shape[1]

    image = image.view(4, *seen.shape)
    if moving:
        anchors = Anchors(*(torch.cat(parts, -1) for parts in zip(*moving, strict=True)))
        image = follow_surface(image, nearness, projected, anchors, (top, left))
    margins = (left // 2, camera.lens.width - right // 2, top // 2, camera.lens.height - bottom // 2)
    return pad(filtered(image), margins).transpose(0, 1)


def _occupied(face: Tensor) -> tuple[int, ...]:
    """Top, bottom, left and right of a box of whole pixels round the covered samples, with an empty margin."""
    box: list[int] = []
    for covered in (torch.cat([face.amax((0, 2)), face.amax((0, 1))]).cpu() >= 0).split(list(face.shape[1:])):
        places = covered.nonzero()[:, 0].tolist() or [0]
        box += [max(0, places[0] // 2 * 2 - 2), min(len(covered), places[-1] // 2 * 2 + 4)]
    return tuple(box)
