import numpy as np
import pytest
import torch

from saga_engine import Mesh
from saga_engine.attacks.terms import total
from saga_engine.attacks.ties import Ties
from saga_engine.geometry.cleaning import clean_mesh
from saga_engine.geometry.planes import to_planes
from saga_engine.geometry.triangles import Triangles

ROWS, COLUMNS = 20, 80


def sheet(gap):
    """A unit square, folded over so that its halves are `gap` apart; or flat."""
    across, along = (a.ravel() for a in np.meshgrid(np.linspace(0, 1, ROWS), np.linspace(-0.5, 0.5, COLUMNS)))
    vertices = np.stack([across, along, 0 * along] if gap is None else [across, abs(along), gap * (along > 0)], axis=1)
    index = np.arange(ROWS * COLUMNS).reshape(COLUMNS, ROWS)
    quads = np.stack([index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]], axis=2).reshape(-1, 4)
    inner = (across > 0) & (across < 1) & (along > 0.1) & (along < 0.5)
    return Mesh.from_faces(vertices, quads), inner


def cost(mesh, shift, scale=1):
    shapes = scale * torch.from_numpy(mesh.poses)
    clean = clean_mesh(shapes, mesh.faces)
    springs = Ties(clean, shapes[0]).springs(rest := to_planes(shapes), Triangles.of(clean.surface, rest))
    return float(total(springs, to_planes(scale * torch.from_numpy(shift).float()[None]))[0])


@pytest.mark.parametrize(("gap", "held"), [(0.01, True), (-0.01, True), (0.1, False), (None, False)])
def test_only_a_narrow_gap_is_held_whichever_way_its_sides_face(gap, held):
    mesh, inner = sheet(gap)
    assert (cost(mesh, np.outer(inner, [0, 0, 0.02])) > 0) == held


def test_an_outline_may_move_but_not_stretch():
    mesh, _ = sheet(None)
    assert cost(mesh, np.ones_like(mesh.vertices)) == 0
    # Two sides of length 1 with a strain of a tenth each, at a weight of 5.
    assert cost(mesh, mesh.vertices * [0.1, 0, 0]) == pytest.approx(5 * 0.1**2, rel=1e-3)


@pytest.mark.parametrize("scale", [1e-3, 1e3])
def test_the_cost_has_no_units(scale):
    mesh, _ = sheet(0.01)
    shift = 0.01 * np.sin(mesh.vertices @ np.random.default_rng(0).normal(0, 30, (3, 3)))
    assert cost(mesh, shift, scale) == pytest.approx(cost(mesh, shift), rel=1e-3)
