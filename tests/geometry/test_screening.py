"""The batched search for crossing faces finds exactly what libigl finds on the whole mesh."""

import numpy as np
import pytest
import torch

from saga_engine.assets import embedded_dataset
from saga_engine.geometry.crossings import crossing_pairs
from saga_engine.geometry.screening import Screen
from saga_engine.geometry.surface import Surface


def as_set(pairs):
    return set(map(frozenset, pairs.tolist()))


def crossings_found(poses, faces):
    shapes = torch.from_numpy(poses.astype(np.float32))
    found = Screen(Surface(faces, poses.shape[1]), shapes[0]).crossing_pairs(shapes)
    assert list(map(as_set, found)) == [as_set(crossing_pairs(pose, faces)) for pose in shapes.numpy()]
    return list(map(len, found))


def sheet(size):
    points = np.stack([*np.meshgrid(np.arange(size), np.arange(size)), np.zeros((size, size))], axis=2).reshape(-1, 3)
    corner = (np.arange(size - 1) + size * np.arange(size - 1)[:, None]).reshape(-1, 1)
    return points, np.concatenate([corner + np.array([0, 1, size]), corner + np.array([1, size + 1, size])])


@pytest.mark.parametrize("seed", range(6))
def test_crumpled_sheets_with_flipped_missing_and_stray_faces(seed):
    rng, (points, faces) = np.random.default_rng(seed), sheet(9 + seed)
    stray = np.stack([rng.choice(len(points), 3, replace=False) for _ in range(seed)] or [faces[0]])[:seed]
    faces = np.where(rng.random((len(faces), 1)) < 0.02 * seed, faces[:, ::-1], faces)
    faces = np.concatenate([faces[rng.random(len(faces)) > 0.03 * seed], stray])
    poses = points + np.geomspace(0.01, 1, 40)[:, None, None] * rng.standard_normal((40, *points.shape))
    assert crossings_found((poses + 50 * seed) * 10.0 ** (seed - 3), faces)[-1] > 0


def test_a_fan_that_winds_twice_though_no_face_is_upside_down():
    turns = np.arange(7) * 4 * np.pi / 7
    rim = np.stack([np.cos(turns), np.sin(turns), 0.05 * np.sin(turns / 2 + 0.3)], axis=1)
    faces = np.array([[7, corner, (corner + 1) % 7] for corner in range(7)])
    assert crossings_found(np.concatenate([rim, np.zeros((1, 3))])[None], faces)[0] > 0


def test_heads_whose_lips_cross():
    mesh = embedded_dataset("heads").mesh
    counts = crossings_found(mesh.poses[::150], mesh.faces.astype(np.int64))
    assert min(counts) == 0 < max(counts)


def test_a_pose_that_is_not_finite_hides_no_crossing_of_the_others():
    points, faces = sheet(6)
    poses = torch.from_numpy(points + np.random.default_rng(0).standard_normal((2, *points.shape))).float()
    poses[0, 3] = torch.nan
    broken, whole = Screen(Surface(faces, len(points)), poses[1]).crossing_pairs(poses)
    assert not len(broken) and as_set(whole) == as_set(crossing_pairs(poses[1].numpy(), faces)) != set()


@pytest.mark.parametrize("count", [1, 2, 3])
def test_the_fewest_faces(count):
    poses = np.random.default_rng(0).standard_normal((20, 3 * count, 3))
    assert any(crossings_found(poses, np.arange(3 * count).reshape(-1, 3))) == (count > 1)
