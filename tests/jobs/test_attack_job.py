import gc
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors
import torch

from saga_engine import InputError, Mesh, jobs, read_mesh, write_mesh
from saga_engine.jobs.inputs import load_victim
from saga_engine.jobs.requests import AttackRequest, InspectRequest
from saga_engine.models.training import reconstruction_error

FROZEN = Path(__file__).parents[1] / "frozen"


@pytest.fixture
def attack(blob_files, tmp_path):
    def run(**options):
        files = {"source": blob_files / "source.obj", "target": blob_files / "target.obj", "out": tmp_path / "out"}
        request = files | {"victim": blob_files / "victim.safetensors", "picture": False} | options
        return jobs.run(AttackRequest(**request)), dict(np.load(request["out"] / "result.npz"))

    return run


def test_many_pairs_give_arrays_and_a_row_each(attack, blob_pairs, tmp_path):
    write_mesh(tmp_path / "sources.npz", blob_pairs[0])
    summary, arrays = attack(source=tmp_path / "sources.npz", target=None, target_class="c", preset="paper-faces")
    assert arrays["adversarial"].shape == arrays["reconstruction"].shape == (5, 432, 3)
    assert sorted(file.name for file in (tmp_path / "out").iterdir()) == ["result.json", "result.npz"]
    assert json.loads((tmp_path / "out" / "result.json").read_text())["pairs"] == summary["pairs"]
    shifts = np.sqrt(np.square(arrays["adversarial"] - blob_pairs[0].vertices).sum(2).mean(1))
    assert [pair["shift"] for pair in summary["pairs"]] == pytest.approx(shifts, rel=1e-4)


@pytest.mark.parametrize("name", ["a.PLY", "é.off", "a.stl", "a.glb", "a.npz", "other diagonal.obj"])
def test_a_resaved_source_gives_the_same_result_in_its_own_format(attack, blob_files, tmp_path, name):
    mesh = read_mesh(blob_files / "source.obj")
    if name.endswith("obj"):
        mesh = Mesh.from_faces(mesh.vertices, mesh.corners.reshape(-1, 4)[:, [1, 2, 3, 1, 3, 0]].reshape(-1, 3))
    write_mesh(tmp_path / name, mesh)
    expected = attack(out=tmp_path / "clean")[1]["adversarial"]
    np.testing.assert_array_equal(attack(source=tmp_path / name, format="source")[1]["adversarial"], expected)
    written = read_mesh(tmp_path / "out" / f"adversarial{Path(name).suffix.lower()}")
    np.testing.assert_array_equal(written.vertices[written.faces], expected[0][mesh.faces])


def test_a_mask_follows_its_vertices_when_the_source_is_renumbered(attack, blob_files, tmp_path):
    write_mesh(tmp_path / "source.stl", clean := read_mesh(blob_files / "source.obj"))
    np.savetxt(tmp_path / "mask.txt", read_mesh(tmp_path / "source.stl").vertices[:, 0] > 0.085)
    shift = attack(source=tmp_path / "source.stl", mask=tmp_path / "mask.txt")[1]["adversarial"][0] - clean.vertices
    np.testing.assert_array_equal(~shift.any(1), clean.vertices[:, 0] > 0.085)


def spoiled(mesh, fault):
    order = np.random.default_rng(0).permutation(mesh.vertex_count)
    return {
        "NaN": mesh.moved(np.where(order[:, None] == 0, np.nan, mesh.vertices)),
        "433 vertices": mesh.moved(np.r_[mesh.vertices, [[0, 0, 0]]]),
        "correspond": replace(mesh, vertices=mesh.vertices[order], corners=np.argsort(order)[mesh.corners]),
        "same units": mesh.moved(100 * mesh.vertices),
    }[fault]


@pytest.mark.parametrize("victim", ["victim.safetensors", "AE_1999.h5"])
@pytest.mark.parametrize("role", ["source", "target"])
@pytest.mark.parametrize("fault", ["NaN", "433 vertices", "correspond", "same units"])
def test_bad_input_names_the_file_and_the_cause_and_writes_nothing(attack, blob_files, tmp_path, victim, role, fault):
    write_mesh(tmp_path / "bad.npz", spoiled(read_mesh(blob_files / f"{role}.obj"), fault))
    with pytest.raises(InputError, match=fault.replace("NaN", "finite|NaN")) as caught:
        attack(**{role: tmp_path / "bad.npz"}, victim=blob_files / victim)
    assert "bad.npz" in str(caught.value)
    assert [file.name for file in tmp_path.iterdir()] == ["bad.npz"]


def test_a_result_is_replaced_only_when_asked_and_other_files_stay(attack, tmp_path):
    attack(evolution=True)
    (tmp_path / "out" / "adversarial.blend").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        attack()
    with pytest.raises(InputError, match="would replace this input"):
        attack(source=tmp_path / "out" / "adversarial.ply", overwrite=True)
    attack(overwrite=True, format="none")
    assert {file.name for file in (tmp_path / "out").iterdir()} == {
        "adversarial.blend",
        "result.json",
        "result.npz",
        "details.npz",
    }


def test_the_evolution_runs_from_the_source_to_the_result(attack, blob_files, tmp_path):
    final = attack(evolution=True)[1]
    steps = np.load(tmp_path / "out" / "evolution.npz")
    np.testing.assert_array_equal(steps["adversarial"][0], read_mesh(blob_files / "source.obj").vertices)
    np.testing.assert_array_equal(steps["adversarial"][-1], final["adversarial"][0])
    assert 5 < len(steps["reconstruction"]) <= 24


def test_a_warm_start_arrives_where_a_cold_one_does(attack, tmp_path):
    attack(out=tmp_path / "earlier", strength=0.8)
    cold, warm = attack(out=tmp_path / "cold")[0]["mean"], attack(warm_start=tmp_path / "earlier")[0]["mean"]
    assert warm["progress"] > 0.97 and warm["source_distortion"] < 1.2 * cold["source_distortion"]


def test_a_failed_attack_says_so(attack):
    summary = attack(max_shift=1e-4)[0]
    assert summary["reached_count"] == 0 and summary["verdict"].startswith("Not reached")


def test_a_coma_victim_of_format_one_still_answers_as_it_did():
    victim = load_victim(FROZEN / "victim-1-coma.safetensors", torch.device("cpu"))
    shape = torch.from_numpy(victim.shapes_of("cube"))
    with safetensors.safe_open(FROZEN / "victim-1-coma.safetensors", "np") as file:
        recorded = json.loads(file.metadata()["saga"])["training"]["validation_error"]
    assert reconstruction_error(victim.model, shape) == pytest.approx(recorded, rel=1e-3)


def test_files_of_format_one_still_open(attack):
    summary = attack(
        source=FROZEN / "source.ply", target=None, target_class="cube",
        victim=FROZEN / "victim-1.safetensors", warm_start=FROZEN / "result-1",
    )[0]  # fmt: skip
    stored = json.loads((FROZEN / "result-1" / "result.json").read_text())
    assert stored.keys() <= summary.keys()
    assert summary["mean"]["own_error"] == pytest.approx(stored["mean"]["own_error"], rel=1e-3)


def test_a_job_leaves_its_hosts_garbage_collector_alone(blob_files):
    jobs.run(InspectRequest(file=blob_files / "source.obj"))
    assert gc.isenabled() and not gc.get_freeze_count()
