"""Input that reads well, but whose result would mean nothing."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import saga_engine
from saga_engine import InputError, read_mesh, write_mesh
from saga_engine.jobs.inputs import load_dataset, load_victim
from saga_engine.jobs.placement import check_placement
from saga_engine.jobs.requests import AttackRequest
from saga_engine.progress import silent

CPU = torch.device("cpu")
MOVES = {
    "turned.*Y up": lambda vertices: vertices[:, [0, 2, 1]] * [1, 1, -1],
    "turned": lambda vertices: vertices @ np.array([[0.8, 0.6, 0], [-0.6, 0.8, 0], [0, 0, 1]]),
    "moved": lambda vertices: vertices + [0.1, 0, 0],
    "scaled": lambda vertices: vertices / 0.3048,
    "mirrored": lambda vertices: vertices * [-1, 1, 1],
}


@pytest.mark.parametrize("victim", ["victim.safetensors", "AE_1999.h5"])
@pytest.mark.parametrize("role", ["source", "target"])
@pytest.mark.parametrize("cause", MOVES)
def test_a_mesh_that_lies_otherwise_than_the_training_shapes_is_refused(blob_files, victim, role, cause):
    meshes = {name: read_mesh(blob_files / f"{name}.obj") for name in ("source", "target")}
    meshes[role] = meshes[role].moved(MOVES[cause](meshes[role].vertices))
    with pytest.raises(InputError, match=rf"{role}\.obj: .* {cause}"):
        saga_engine.attack(**meshes, victim=blob_files / victim)


def test_the_amount_is_named_where_there_is_a_template():
    head = saga_engine.sample("heads", "person-01")
    for move, words in (("turned.*Y up", r"turned by about (8[89]|9[012]) "), ("scaled", r"scaled by about 3\.[1-5];")):
        with pytest.raises(InputError, match=words):
            saga_engine.attack(head.moved(MOVES[move](head.vertices)), target_class="person-02", victim="heads")


def test_a_victim_without_a_template_notices_a_pair_in_another_order():
    head = saga_engine.sample("heads", "person-01")
    order = np.random.default_rng(0).permutation(head.vertex_count)
    shuffled = replace(head, vertices=head.vertices[order], corners=order.argsort()[head.corners])
    with pytest.raises(InputError, match="another order"):
        saga_engine.attack(shuffled, shuffled, victim=load_victim("heads", CPU).model)


@pytest.mark.parametrize("name", ["heads", "bodies", "primitives"])
def test_no_embedded_shape_is_refused(name):
    victim = load_victim(name, CPU)
    for class_name in victim.class_names:
        for shape in victim.shapes_of(class_name)[:5]:
            check_placement(victim.template.moved(shape), victim, CPU)


@pytest.mark.parametrize("seed", range(3))
def test_an_untrained_victim_is_attacked_and_the_verdict_says_that_it_misses_the_source(blob_files, seed):
    torch.manual_seed(seed)
    layers = torch.nn.Flatten(), torch.nn.Linear(1296, 8), torch.nn.Tanh(), torch.nn.Linear(8, 1296)
    pair = blob_files / "source.obj", blob_files / "target.obj"
    result = saga_engine.attack(*pair, victim=torch.nn.Sequential(*layers), preset="paper-faces", frequencies=10)
    assert "does not reconstruct even the clean source" in result.verdict


def test_a_users_folder_is_never_taken_for_the_embedded_set_of_its_name(blobs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "primitives").mkdir()
    assert load_dataset("primitives", None, silent).mesh.vertex_count == 602
    write_mesh("primitives/a/0.obj", blobs.mesh.moved(blobs.mesh.poses[0]))
    with pytest.raises(InputError, match=r"write \./primitives"):
        load_dataset("primitives", None, silent)
    assert load_dataset("./primitives", None, silent).mesh.vertex_count == 432


def test_a_running_engine_imports_each_victims_own_neighbours_as_they_are_now(tmp_path):
    for folder, width in (("one", 1), ("two", 20), ("two", 300)):
        (tmp_path / folder / "parts").mkdir(parents=True, exist_ok=True)
        (tmp_path / folder / "parts" / "sizes.py").write_text(f"WIDTH = {width}")
        (tmp_path / folder / "network.py").write_text("from parts.sizes import WIDTH")
        code = "import network, torch\ndef load():\n    return torch.nn.Linear(network.WIDTH, 1)"
        (tmp_path / folder / "victim.py").write_text(code)
        assert load_victim(f"{tmp_path / folder / 'victim.py'}:load", CPU).model.module.in_features == width


@pytest.mark.parametrize("options", [{"max_shift": float("inf")}, {"strength": float("nan")}, {"steps": True}])
def test_an_option_is_a_finite_number(options):
    with pytest.raises(InputError, match=next(iter(options)).replace("_", "-")):
        AttackRequest(source="a.obj", victim="heads", out="out", **options)


def test_numpys_numbers_are_options_too():
    request = AttackRequest(source="a.obj", victim="heads", out="out", strength=np.float32(0.5), steps=np.int64(3))
    assert (type(request.strength), type(request.steps)) == (float, int)
