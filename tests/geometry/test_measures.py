import igl
import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from benchmarks import scoring
from saga_engine.geometry import measures
from saga_engine.geometry.crossings import separating_directions
from saga_engine.geometry.laplacian import cotangent_laplacian
from saga_engine.geometry.surface import Surface
from saga_engine.geometry.surface_distance import surface_distance


def test_one_triangle_by_hand():
    corners, faces = torch.tensor([[0.0, 0, 0], [3, 0, 0], [0, 4, 0]]), np.array([[0, 1, 2]])
    assert measures.vertex_areas(corners, faces).tolist() == pytest.approx([2, 2, 2])
    assert measures.face_normals(corners, faces).tolist() == [[0, 0, 1]]
    assert measures.edge_lengths(corners, faces).tolist() == [3, 4, 5]
    # Moving a corner away from its opposite side adds half that side's length to the area.
    assert measures.mean_curvature(corners, faces).tolist() == pytest.approx([2.5 / 2, 2 / 2, 1.5 / 2])


@pytest.mark.parametrize("radius", [1e-3, 1, 250])
def test_a_sphere_has_curvature_two_over_its_radius(radius):
    points, faces = igl.upsample(*igl.icosahedron(), 4)
    sphere = torch.from_numpy(radius * points / np.linalg.norm(points, axis=1, keepdims=True)).float()
    assert measures.mean_curvature(sphere, faces).median() == pytest.approx(2 / radius, rel=5e-3)


def test_a_batch_of_heads_agrees_with_libigl(heads):
    shapes, faces = heads.mesh.poses[[0, 300, 900, 2000]], heads.mesh.faces
    found = measures.mean_curvature(torch.from_numpy(shapes).view(2, 2, -1, 3), faces).flatten(0, 1)
    for shape, curvature in zip(shapes, found, strict=True):
        np.testing.assert_allclose(curvature, scoring.curvature_and_areas(shape, faces)[0], rtol=1e-4, atol=1e-2)
    delta = measures.curvature_distortion(*torch.from_numpy(shapes[:2]), faces)
    assert delta == pytest.approx(scoring.distortion(shapes[0], shapes[1], faces), rel=1e-5)
    stiffness = cotangent_laplacian(torch.from_numpy(shapes[0]), Surface(faces, shapes.shape[1]))[0]
    assert abs(stiffness + igl.cotmatrix(shapes[0].astype(float), faces)).max() < 1e-10


@pytest.mark.parametrize("seed", range(4))
def test_rigid_motion_leaves_the_distortion_and_scale_divides_it(blobs, seed):
    rng = np.random.default_rng(seed)
    pair, scale = blobs.mesh.poses[rng.choice(160, 2, replace=False)].astype(float), 10 ** rng.uniform(-3, 3)
    moved = scale * pair @ Rotation.random(2, seed).as_matrix() + scale * rng.normal(size=(2, 1, 3))
    before, after = (measures.curvature_distortion(*torch.from_numpy(one), blobs.mesh.faces) for one in (pair, moved))
    assert float(after) * scale == pytest.approx(float(before), rel=1e-9)


def test_surface_distance_ignores_rigid_motion_and_estimates_the_exact_mean(heads):
    faces, (clean, other) = heads.mesh.faces, heads.mesh.poses[[0, 300]].astype(float)
    areas = scoring.curvature_and_areas(clean, faces)[1]

    def distance(moved):
        tensors = (torch.from_numpy(one[None]) for one in (moved, clean, areas))
        return float(surface_distance(*tensors, Surface(faces, len(clean))))

    assert distance(Rotation.random(None, 0).apply(clean) + 3) < 1e-9
    clean, other = (one - np.average(one, 0, areas) for one in (clean, other))
    aligned = Rotation.align_vectors(clean, other, areas)[0].apply(other)
    exact = np.average(np.sqrt(igl.point_mesh_squared_distance(aligned, clean, faces)[0]), weights=areas)
    assert distance(other) == pytest.approx(exact, rel=0.08)


def test_separating_directions_part_triangles_that_do_not_touch():
    rng = np.random.default_rng(0)
    first, second = rng.normal(size=(2, 200, 3, 3))
    apart = [not igl.tri_tri_overlap_test_3d(*a[:, None], *b[:, None]) for a, b in zip(first, second, strict=True)]
    directions = separating_directions(first, second)[..., None]
    assert ((second @ directions).min((1, 2)) > (first @ directions).max((1, 2))).tolist() == apart
