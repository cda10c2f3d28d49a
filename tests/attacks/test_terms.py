from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.plain_loop import plain_terms
from saga_engine import read_mesh
from saga_engine.attacks.contacts import Contacts, Separation
from saga_engine.attacks.paper import regularisers
from saga_engine.attacks.presets import PRESETS
from saga_engine.attacks.terms import Leash
from saga_engine.attacks.visibility import Visibility
from saga_engine.geometry.cleaning import clean_mesh
from saga_engine.geometry.measures import curvature_distortion
from saga_engine.geometry.planes import from_planes, to_planes
from saga_engine.geometry.surface import Surface

NAMES = ("laplacian", "edge", "normal", "area")


def paper_term(name, sources, faces):
    settings = replace(PRESETS["paper-faces"], **{f"{other}_weight": float(other == name) for other in NAMES})
    (term,) = regularisers(settings, Surface(faces, sources.shape[-2]), to_planes(sources))
    return term


def test_known_values_on_spot(test_data):
    mesh = read_mesh(test_data / "meshes" / "spot_triangulated.obj")
    source = torch.from_numpy(mesh.vertices)
    shift = 0.02 * torch.sin(5 * source[:, [1, 2, 0]])
    values = [float(paper_term(name, source, mesh.faces)(to_planes(shift))[0]) for name in NAMES]
    assert values == pytest.approx([1.78348e-7, 1.13841e-6, 1.33426e-3, 1.01789e-6], rel=2e-5)
    assert curvature_distortion(source + shift, source, mesh.faces) == pytest.approx(0.499780, rel=2e-5)


@pytest.fixture
def moved(blobs):
    torch.manual_seed(0)
    sources = torch.from_numpy(blobs.mesh.poses[[0, 70]]).double()
    return sources, 1e-3 * torch.randn_like(sources)


@pytest.mark.parametrize("name", NAMES)
def test_a_paper_term_and_its_gradient_equal_the_naive_ones_under_autograd(blobs, moved, name):
    (sources, shifts), faces = moved, blobs.mesh.faces
    values, gradients = paper_term(name, sources, faces)(to_planes(shifts))
    for source, shift, value, gradient in zip(sources, shifts, values, from_planes(gradients), strict=True):
        shape = (source + shift).requires_grad_()
        naive = plain_terms(source, torch.from_numpy(faces))[name](shape)
        torch.testing.assert_close(value, naive.detach(), rtol=1e-9, atol=0)
        torch.testing.assert_close(gradient, torch.autograd.grad(naive, shape)[0], rtol=1e-6, atol=1e-16)


def stealth_terms(sources, faces):
    return Visibility(clean_mesh(sources, faces), sources[0], None).terms(sources, sources.new_ones(len(sources)))


def test_the_curvature_gradient_equals_autograd(blobs, moved):
    (sources, shifts), faces = moved, torch.from_numpy(blobs.mesh.faces)
    term = replace(stealth_terms(sources, blobs.mesh.faces)[0], normal_weights=torch.zeros(1, 1))

    def curvature_and_areas(shapes):
        corners = shapes[:, faces]
        areas = (
            torch.linalg.cross(corners[:, :, 1] - corners[:, :, 0], corners[:, :, 2] - corners[:, :, 0]).norm(dim=2) / 2
        )
        around = shapes.new_zeros(shapes.shape[:2]).index_add(1, faces.flatten(), areas.repeat_interleave(3, 1) / 3)
        return torch.autograd.grad(areas.sum(), shapes, create_graph=True)[0].norm(dim=2) / around, around

    shapes, knee = (sources + shifts).requires_grad_(), term.knee[:, None]
    clean, areas = (part.detach() for part in curvature_and_areas(sources.clone().requires_grad_()))
    naive = (areas * knee * ((curvature_and_areas(shapes)[0] - clean).hypot(knee) - knee)).sum(1)
    value, gradient = term(to_planes(shifts))
    torch.testing.assert_close(value, naive.detach())
    torch.testing.assert_close(from_planes(gradient), torch.autograd.grad(naive.sum(), shapes)[0])


def test_the_one_sided_terms_have_the_gradients_of_their_values(blobs, moved):
    sources, shifts = moved
    contacts = [Contacts(), Contacts()]
    contacts[1].add(np.array([[0, 3], [0, 1], [40, 91]]))
    shift, direction = to_planes(10 * shifts), 1e-9 * torch.randn(3, sources.shape[1], 2).double()
    for term in (Separation(contacts, sources, blobs.mesh.faces), Leash(sources.new_ones(1, 1), 0.01)):
        change = (term(shift + direction)[0] - term(shift - direction)[0]) / 2
        assert change[1] != 0
        torch.testing.assert_close(change, (term(shift)[1] * direction).sum((0, 1)), rtol=1e-5, atol=1e-20)


def test_rows_give_each_terms_value_near_zero(blobs, moved):
    source, shift = moved[0][:1], to_planes(1e-5 * moved[1][:1])
    faces = blobs.mesh.faces
    for term in (*stealth_terms(source, faces), *(paper_term(name, source, faces) for name in NAMES)):
        quadratic = sum(np.square(rows @ shift.flatten().numpy()).sum() / 2 for rows in term.rows())
        assert quadratic == pytest.approx(float(term(shift)[0]), rel=1e-3, abs=0)
