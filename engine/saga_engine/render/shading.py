"""The light that leaves points of a body: Lambert's law, and a GGX highlight."""

from dataclasses import dataclass

import torch
from torch import Tensor

from saga_engine.render.raster import take
from saga_engine.render.scene import Body, Paint, Scene
from saga_engine.render.shadows import ShadowMap
from saga_engine.render.vectors import dot, face_vectors, interpolate, unit

# A sharper highlight would fall between the samples.
LEAST_ROUGHNESS = 0.15


@dataclass(frozen=True)
class Samples:
    """N points of one body: each one's `face`, and the `weights` (3, N) of that face's corners.

    `side` is 1 where the camera sees the face's front and -1 where it sees its back.
    `eye` (3, N) or (3, 1) is the camera's position or, if `parallel`, the direction to it.
    """

    face: Tensor
    weights: Tensor
    side: Tensor
    eye: Tensor
    parallel: bool


def shade(body: Body, samples: Samples, scene: Scene, shadows: list[ShadowMap | None]) -> Tensor:
    """Linear colours: (3, N)."""
    normals, albedo = _normals(body, samples), _albedo(body.paint, samples)
    points = normals
    if body.finish is not None or any(light.shadows or light.kind == "point" for light in scene.lights):
        points = interpolate(body.vertices.T.contiguous(), take(body.corners, samples.face), samples.weights)
    gloss = None if body.finish is None else _Gloss(body.finish, samples, points, normals, albedo)

    received = scene.ambient[:, None] if scene.sky is None else (scene.ambient[:, None] + scene.sky @ normals).relu()
    reflected = None if gloss is None else gloss.of_surroundings(scene)
    for light, shadow in zip(scene.lights, shadows, strict=True):
        if light.kind == "sun":
            towards = unit(light.vector)[:, None]
            strength = (towards.T @ normals)[0].relu()
        else:
            offset = light.vector[:, None] - points
            towards = unit(offset)
            strength = dot(towards, normals).relu() / (dot(offset, offset) + 1e-12)
        if shadow is not None:
            strength = strength * shadow.lit(points, normals)
        received = received.addcmul(light.colour[:, None], strength)
        if gloss is not None and reflected is not None:
            reflected = reflected.addcmul(light.colour[:, None] * gloss.head_on, strength * gloss.highlight(towards))
    if gloss is None or reflected is None:
        return (albedo * received).expand_as(normals)
    return reflected.addcmul(albedo * gloss.matte_share, received)


class _Gloss:
    """The mirror-like part of a finish, at some samples."""

    def __init__(self, finish: Tensor, samples: Samples, points: Tensor, normals: Tensor, albedo: Tensor) -> None:
        reflectance, roughness, metallic = finish if finish.shape[1] == 1 else take(finish, samples.face)
        self.normals, self.view = normals, samples.eye if samples.parallel else unit(samples.eye - points)
        self.facing = dot(normals, self.view).clamp(0.02, 1)
        self.width = roughness.clamp(min=LEAST_ROUGHNESS).square()
        self.head_on = reflectance * (1 - metallic) + albedo * metallic
        # Schlick's rise towards grazing angles, which roughness dampens and a matte face lacks.
        edge = 1 - self.facing
        self.grazing = edge.square().square() * edge * ((1 - roughness) * (50 * reflectance).clamp(max=1))
        self.matte_share = (1 - self.grazing) * ((1 - metallic) * (1 - reflectance))

    def of_surroundings(self, scene: Scene) -> Tensor:
        around = scene.ambient[:, None]
        if scene.sky is not None:
            around = (around + scene.sky @ (2 * self.facing * self.normals - self.view)).relu()
        return around * (self.head_on + (1 - self.head_on) * self.grazing)

    def highlight(self, towards: Tensor) -> Tensor:
        """Pi times the GGX reflection, with Hammon's approximation of masking."""
        squared, lit = self.width.square(), dot(self.normals, towards).clamp(min=0.02)
        spread = dot(self.normals, unit(self.view + towards)).square() * (squared - 1) + 1
        masking = 2 * torch.lerp(2 * lit * self.facing, lit + self.facing, self.width)
        return squared / (spread.square() * masking)


def corner_normals(body: Body) -> Tensor:
    """The normal that shades each corner: (3, m, 3)."""
    table = _normal_table(body).T
    return table.expand(3, -1, -1) if body.smoothing is None else table[body.smoothing.groups]


def _normal_table(body: Body) -> Tensor:
    """Unit normals (3, k): one per smoothing group or, without smoothing, per face."""
    vectors = face_vectors(body.vertices.T.contiguous(), body.corners)
    if body.smoothing is None:
        return unit(vectors)
    shared = vectors.new_zeros(3, body.smoothing.count)
    for groups, weights in zip(body.smoothing.groups, body.smoothing.weights, strict=True):
        shared = shared.scatter_add(1, groups.expand(3, -1), vectors * weights)
    return unit(shared)


def _normals(body: Body, samples: Samples) -> Tensor:
    table = _normal_table(body)
    if body.smoothing is None:
        return take(table, samples.face) * samples.side
    return unit(interpolate(table, take(body.smoothing.groups, samples.face), samples.weights * samples.side))


def _albedo(paint: Paint, samples: Samples) -> Tensor:
    if paint.uvs is not None:
        u, v = (take(paint.uvs.view(2, 3, -1), samples.face) * samples.weights).sum(1).remainder(1)
        grid = torch.stack([2 * u - 1, 1 - 2 * v], 1)[None, None]
        image = paint.colours.permute(2, 0, 1)[None]
        return torch.nn.functional.grid_sample(image, grid, padding_mode="border", align_corners=False)[0, :, 0]
    if paint.index is None:
        return paint.colours[0, :, None]
    return interpolate(paint.colours.T.contiguous(), take(paint.index, samples.face), samples.weights)
