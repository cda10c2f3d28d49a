from dataclasses import replace

import numpy as np
import pytest
import torch
import trimesh

from saga_engine.geometry.crossings import count_crossing_faces
from saga_engine.geometry.mesh import Mesh
from saga_engine.meshadv.estimation import coverage, fit_camera, fit_lights
from saga_engine.meshadv.places import Silhouettes, overlapping
from saga_engine.meshadv.shape import ShapeChange
from saga_engine.meshadv.studio import CLAY, Viewpoint, framed, studio
from saga_engine.meshadv.subject import smooth_between_creases, subdivided
from saga_engine.meshadv.texture import TextureChange
from saga_engine.meshadv.views import training_views, unseen_views
from saga_engine.models.vision.preprocessing import Preprocessing
from saga_engine.render.camera import Lens
from saga_engine.render.renderer import render
from saga_engine.render.scene import Body, Paint


def body_of(vertices, faces):
    vertices, corners = torch.tensor(vertices, dtype=torch.float32), torch.tensor(faces.T.copy())
    return Body(vertices, corners, Paint(torch.tensor([CLAY])), smooth_between_creases(vertices, corners))


@pytest.mark.parametrize("seed", range(3))
def test_no_steps_fold_a_face_open_a_seam_or_pass_the_limit(pebble, seed):
    soup = pebble.triangles.reshape(-1, 3)
    faces = np.arange(len(soup)).reshape(-1, 3)
    changes = ShapeChange(body_of(soup, faces), pixel=4.0, limit=6.0)
    change, random = changes.none, torch.Generator().manual_seed(seed)
    spikes = torch.randn(change.shape, generator=random) ** 5
    for _ in range(15):
        change = changes.stepped(change, spikes, 3.0)
    moved = trimesh.Trimesh(changes.body(change).vertices.numpy(), faces, process=False)
    turns = np.degrees(np.arccos((moved.face_normals * pebble.face_normals).sum(1).clip(-1, 1)))
    assert 40 < turns.max() < 51
    assert 4 < turns.mean() <= 6.01
    assert len(np.unique(moved.vertices, axis=0)) == len(pebble.vertices)


@pytest.mark.parametrize("seed", range(3))
def test_parts_that_nearly_touch_are_taken_out_of_each_other(seed):
    ball = trimesh.creation.icosphere(3)
    two = ball + ball.copy().apply_translation([2.01, 0, 0])
    changes = ShapeChange(body_of(two.vertices, two.faces), pixel=0.05, limit=8.0)
    towards = torch.tensor(np.sign(1 - two.vertices[:, :1]) * [1, 0, 0]).float()
    change = 0.02 * towards + 0.001 * torch.randn(towards.shape, generator=torch.Generator().manual_seed(seed))
    untangled = changes.untangled(change)
    counts = [count_crossing_faces(changes.body(one).vertices.numpy(), two.faces) for one in (change, untangled)]
    assert counts == [changes.measures(one)["crossing_faces"] for one in (change, untangled)]
    assert counts[0] > counts[1] == changes.measures(untangled)["folded_faces"] == 0
    assert (untangled == change).all(1).float().mean() > 0.8


def test_parts_that_cross_in_the_clean_mesh_may_still_move():
    ball = trimesh.creation.icosphere(3)
    two = ball + ball.copy().apply_translation([1.5, 0.1, 0.2])
    changes = ShapeChange(body_of(two.vertices, two.faces), pixel=0.05, limit=8.0)
    change = 0.003 * torch.randn(changes.none.shape, generator=torch.Generator().manual_seed(0))
    assert torch.equal(changes.untangled(change), change)


def test_the_papers_smoothness_losses():
    triangle = body_of(np.array([[-1.0, 0, 0], [1, 0, 0], [0, 0.5, 0]]), np.array([[0, 1, 2]]))
    shift, image = torch.tensor([[0.0, 0, 3], [0, 0, 1], [0, 0, 0]]), torch.zeros(1, 3, 3, 3)
    image[0, 0, 1, 1] = 0.5
    assert ShapeChange(triangle, 0.1, 8).paper_penalty(shift, image) == 4 + 1 + 9
    assert TextureChange(triangle, 0.1, 1, "faces").paper_penalty(shift, image) == pytest.approx(4 * 0.25 / 9)


def test_creases_stay_sharp_and_curves_smooth(pebble):
    cube = trimesh.creation.box()
    assert body_of(cube.vertices, cube.faces).smoothing.count == 24
    assert body_of(pebble.vertices, pebble.faces).smoothing.count == len(pebble.vertices)


def test_subdivision_keeps_the_surface_its_uvs_and_its_colours():
    cube = trimesh.creation.box()
    mesh = Mesh.from_faces(cube.vertices, cube.faces)
    fine = subdivided(replace(mesh, uvs=mesh.vertices[mesh.corners, :2], colours=mesh.vertices + 0.5))
    solid = trimesh.Trimesh(fine.vertices, fine.faces, process=False)
    assert (len(fine.faces), solid.is_watertight, solid.volume) == (48, True, pytest.approx(1))
    assert np.array_equal(fine.uvs, fine.vertices[fine.corners, :2])
    assert np.array_equal(fine.colours, fine.vertices + 0.5)


def test_boxes_on_the_subject_or_a_part_of_it_are_told_from_others(pebble):
    body, view = body_of(pebble.vertices, pebble.faces), Viewpoint(50, 20)
    scene, camera = studio(body, view), framed(body, view, Lens(200, 100), 0.4)
    # The model sees the middle square only.
    subject = Silhouettes.of(scene, camera, Preprocessing(100, (100, 100)))
    whole, part, beside, far_larger = (
        [0.5, 0.5, 0.4, 0.4],
        [0.55, 0.5, 0.1, 0.1],
        [0.9, 0.5, 0.2, 0.4],
        [0.5, 0.5, 1, 1],
    )
    boxes = torch.tensor([whole, part, beside, far_larger, [torch.nan] * 4, [5, 5, 1, 1]])
    assert subject.under(boxes).tolist() == [True, True, False, False, False, False]
    assert overlapping(boxes, torch.tensor([[0.52, 0.5, 0.4, 0.4]])).tolist() == [True] + [False] * 5


def test_framing_is_centred_and_tight(pebble):
    body = body_of(pebble.vertices, pebble.faces)
    x, y, w, _ = framed(body, Viewpoint(50, 20), Lens(300, 100), 0.8).project(body.vertices.T)[0]
    assert [float(end) for end in (y / w).aminmax()] == pytest.approx([10, 90], abs=0.01)
    assert float((x / w).min() + (x / w).max()) / 2 == pytest.approx(150, abs=4)


def test_unseen_views_lie_in_the_arc_and_are_not_trained_on(pebble):
    body, centre = body_of(pebble.vertices, pebble.faces), torch.tensor([300.0, 20, -50])
    camera = framed(body, Viewpoint(0, 20), Lens(64, 64))

    def azimuths(views):
        return torch.stack([torch.atan2(-view.axes[0, 2, 0], view.axes[0, 2, 1]).rad2deg() for view in views])

    trained, unseen = azimuths(training_views(camera, centre, 5, 60)), azimuths(unseen_views(camera, centre, 20, 60, 0))
    assert trained.tolist() == pytest.approx([0, -15, 15, -30, 30], abs=1e-3)
    assert azimuths(training_views(camera, centre, 4, 60)).tolist() == pytest.approx([0, 10, -30, 30], abs=1e-3)
    assert 15 < unseen.abs().max() <= 30
    assert (unseen[:, None] - trained).abs().min() > 0.01


def test_camera_and_light_are_recovered(pebble):
    body, lens = body_of(pebble.vertices, pebble.faces), Lens(96, 80)
    camera, scene = framed(body, Viewpoint(113, 33), lens, 0.7), studio(body, Viewpoint(160, 20))
    found = fit_camera(body, coverage(body, camera).round(), lens)
    assert (found.axes - camera.axes).abs().max() < 0.03
    fitted = fit_lights(studio(body, Viewpoint(113, 33)), found, render(scene, camera), directions=True)
    assert torch.cosine_similarity(fitted.lights[0].vector, scene.lights[0].vector, 0) > 0.99
