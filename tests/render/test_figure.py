import numpy as np
import pytest
import trimesh
from PIL import Image

from saga_engine.render.figure import Panel, draw_figure
from saga_engine.render.palette import PALETTE, colourise


def test_the_palette_runs_from_zero_to_upper_and_stays_there():
    assert colourise(np.array([-1, 0, 1, 2, 9]), 2) == pytest.approx(PALETTE[[0, 0, 2, -1, -1]])
    assert colourise(np.zeros(2), 0) == pytest.approx(PALETTE[[0, 0]])


def figure(path, vertices, faces, **options):
    rows = [[Panel("A", vertices), Panel("B", 0.5 * vertices + 7, np.ones(len(vertices)))]]
    draw_figure(path, rows, faces, "Legend", 1.0, **options)
    return np.asarray(Image.open(path)).astype(int)


def test_panels_share_a_scale_and_values_are_coloured(tmp_path):
    sphere = trimesh.creation.icosphere(3)
    red, _, blue = np.moveaxis(figure(tmp_path / "a.png", sphere.vertices, sphere.faces)[45:-80], -1, 0)
    assert (blue > red + 10).sum() / (red > blue + 30).sum() == pytest.approx(4, rel=0.05)


def test_either_convention_and_any_unit_give_the_same_picture(tmp_path):
    cone = trimesh.creation.cone(0.3, 1)
    z_up = cone.vertices + [0, -0.2, 0] * cone.vertices[:, 2:]
    y_up = 1e-4 * z_up[:, [0, 2, 1]] * [1, 1, -1]
    pictures = [figure(tmp_path / "a.png", vertices, cone.faces)[:, :240] for vertices in (z_up, y_up)]
    assert np.abs(pictures[0] - pictures[1]).mean() < 0.1
    assert figure(tmp_path / "a.png", y_up, cone.faces, up="z").shape[0] != pictures[0].shape[0]
