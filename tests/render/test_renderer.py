from dataclasses import replace

import pytest
import torch

from saga_engine.render.colour import displayed, to_linear, to_srgb
from saga_engine.render.renderer import render, render_layers
from saga_engine.render.scene import Light, Paint, ViewTransform

GLOSS = torch.tensor([[0.04], [0.35], [0.0]])


def test_a_matte_floor_follows_lamberts_law_and_the_inverse_square(floor, lit, orbit):
    lamp = Light("point", torch.tensor([0.0, 0, 1]), torch.full((3,), 1.2), shadows=False)
    scene = lit(floor)
    scene = replace(scene, lights=(*scene.lights, lamp))
    middle = render_layers(scene, orbit(elevation=90, size=33))[0, :3, 16, 16]
    assert middle == pytest.approx([0.5 * (0.2 + 0.6 * 0.8 / 1.25**0.5 + 1.2 / 4)] * 3, rel=1e-3)


@pytest.mark.parametrize("light", [("sun", (0.0, 0, 1)), ("point", (0.0, 0, 4))])
def test_a_shadow_leaves_only_the_ambient_light(ball, floor, lit, orbit, light):
    lamp = Light(light[0], torch.tensor(light[1]), torch.ones(3))
    small = replace(ball, vertices=0.4 * ball.vertices + torch.tensor([0, 0, 0.3]))
    camera = orbit(elevation=15)
    x, y, w, _ = camera.project(torch.tensor([[0.0], [0], [-1]]))[0, :, 0]
    shaded, plain = (
        render_layers(replace(lit(small, floor), lights=(replace(lamp, shadows=on),)), camera)[0, 0]
        for on in (True, False)
    )
    assert shaded[int(y / w), int(x / w)] == pytest.approx(0.5 * 0.2, rel=1e-3)
    assert plain[int(y / w), int(x / w)] > 0.115
    assert (shaded - plain)[:48].abs().max() < 0.03, "the ball shades itself"


def test_a_batch_is_its_views_one_by_one(ball, floor, lit, orbit):
    scene, cameras = lit(replace(ball, finish=GLOSS), floor, shadows=True), orbit((0.0, 70.0, 200.0))
    assert torch.allclose(render(scene, cameras), torch.cat([render(scene, view) for view in cameras]), atol=2e-3)


def test_the_photograph_shows_unchanged_where_no_body_is(ball, lit, orbit):
    photograph = torch.rand(3, 96, 96, generator=torch.Generator().manual_seed(0))
    scene = replace(lit(ball), background=to_linear(photograph))
    assert torch.allclose(render(scene, orbit())[0, :, :10], photograph[:, :10], atol=1e-5)
    far_aside = replace(orbit(), position=torch.tensor([[50.0, 0, 0]]))
    assert torch.allclose(render(scene, far_aside)[0], photograph, atol=1e-5)


def test_winding_does_not_matter(ball, lit, orbit):
    flat = replace(ball, smoothing=None, paint=Paint(torch.full((1, 3), 0.6)))
    inside_out = replace(flat, corners=flat.corners.flip(0))
    assert torch.allclose(render(lit(flat), orbit()), render(lit(inside_out), orbit()), atol=1e-3)


def test_an_image_lies_on_its_uvs_with_v_upward(floor, lit, orbit):
    image = torch.tensor([[[1.0, 0, 0], [0, 1, 0]], [[0, 0, 1], [1, 1, 1]]])
    tile = replace(floor, vertices=floor.vertices / torch.tensor([45, 45, 1]))
    uvs = tile.vertices[tile.corners.flatten(), :2].T.contiguous() / 4 + 0.5
    scene = replace(lit(replace(tile, paint=Paint(image, uvs=uvs))), lights=(), ambient=torch.ones(3))
    picture = render(scene, orbit((0.0,), elevation=90))[0]
    assert torch.allclose(picture[:, 5::85, 5::85].permute(1, 2, 0), image, atol=1e-4)


def test_a_table_of_srgb_values_shows_srgb():
    levels = to_srgb(0.01 * (101 ** torch.linspace(0, 1, 33) - 1))
    table = torch.stack(torch.meshgrid(levels, levels, levels, indexing="ij")).flip(0)
    linear = torch.rand(2, 3, 8, 8, generator=torch.Generator().manual_seed(0))
    assert torch.allclose(displayed(linear, ViewTransform(table, 0.01, 1)), to_srgb(linear), atol=2e-3)


def changes(scene, camera):
    """Ways to change a picture by an amount t."""
    body, (sun,) = scene.subject, scene.lights
    wave = torch.sin(2 * body.vertices.roll(1, 1) + 1)

    def subject(**parts):
        return scene.with_subject(replace(body, **parts)), camera

    return {
        "translation": lambda t: subject(vertices=body.vertices + t * torch.tensor([1, 0.3, 0.5])),
        "growth": lambda t: subject(vertices=body.vertices * (1 + t)),
        "bending": lambda t: subject(vertices=body.vertices + t * wave),
        "colours": lambda t: subject(paint=replace(body.paint, colours=body.paint.colours + t * wave)),
        "camera": lambda t: (scene, replace(camera, position=camera.position + t * torch.tensor([1, 2, 0.5]))),
        "light": lambda t: (
            replace(scene, lights=(replace(sun, vector=sun.vector + t, colour=sun.colour + t),)),
            camera,
        ),
    }


@pytest.mark.parametrize("change", ["translation", "growth", "bending", "colours", "camera", "light"])
@pytest.mark.parametrize("look", ["smooth", "flat", "glossy", "occluded", "orthographic"])
def test_gradients_agree_with_finite_differences(ball, lit, orbit, change, look):
    body = replace(
        ball, smoothing=None if look == "flat" else ball.smoothing, finish=GLOSS if look == "glossy" else None
    )
    front = replace(ball, vertices=0.4 * ball.vertices + torch.tensor([1.0, -1.5, 0.6]))
    camera = orbit(size=160, orthographic=True, focal=0.3) if look == "orthographic" else orbit(size=160)
    changed = changes(lit(body, front) if look == "occluded" else lit(body), camera)[change]
    zero, step = torch.zeros((), requires_grad=True), 0.02
    ahead, behind = (render(*changed(torch.tensor(t))) for t in (step, -step))
    # A smooth loss under which the picture's changes add up, rather than cancel.
    weights = torch.nn.functional.avg_pool2d(ahead - behind, 25, 1, 12)
    (gradient,) = torch.autograd.grad((render(*changed(zero)) * weights).sum(), zero)
    assert float(gradient) == pytest.approx(float(((ahead - behind) * weights).sum()) / (2 * step), rel=0.05)


def test_silhouettes_alone_give_the_exact_growth_of_area(ball, lit, orbit):
    scale = torch.ones((), requires_grad=True)
    scene = lit(replace(ball, vertices=ball.vertices * scale))
    area = render_layers(scene, orbit(orthographic=True, focal=0.3))[:, 3].sum()
    assert float(torch.autograd.grad(area, scale)[0]) == pytest.approx(2 * float(area.detach()), rel=0.02)


def test_nothing_is_made_on_the_default_device(ball, floor, lit, orbit):
    vertices = ball.vertices.clone().requires_grad_()
    scene, camera = lit(replace(ball, vertices=vertices, finish=GLOSS), floor, shadows=True), orbit((0.0, 50.0))
    with torch.device("meta"):
        render(scene, camera).sum().backward()
    assert vertices.grad.abs().sum() > 0


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_cuda_draws_what_the_cpu_draws(ball, lit, orbit):
    plain, camera = replace(ball, smoothing=None, paint=Paint(torch.full((1, 3), 0.6))), orbit()
    moved = replace(
        plain, vertices=plain.vertices.cuda(), corners=plain.corners.cuda(), paint=Paint(plain.paint.colours.cuda())
    )
    expected = render(lit(plain, shadows=True), camera)
    with torch.device("cuda"):
        assert (render(lit(moved, shadows=True), orbit()).cpu() - expected).abs().mean() < 1e-3


@pytest.mark.parametrize("textured", [False, True])
def test_it_agrees_with_mitsuba(ball, lit, orbit, textured):
    pytest.importorskip("mitsuba")
    from saga_engine.render.path_tracer import PathTracer

    if textured:
        image = torch.rand(8, 8, 3, generator=torch.Generator().manual_seed(0))
        ball = replace(
            ball, paint=Paint(image, uvs=0.4 * ball.vertices[ball.corners.flatten()].T[::2].contiguous() + 0.5)
        )
    scene = lit(replace(ball, vertices=ball.vertices + 0.2), shadows=True)
    traced = PathTracer(scene, 0)(scene.subject, orbit(), False)
    assert (traced - render(scene, orbit())).abs().mean() < 0.005
