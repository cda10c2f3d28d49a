import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import trimesh
from PIL import Image

from saga_engine.errors import InputError
from saga_engine.files.meshes import read_mesh, write_mesh
from saga_engine.render.path_tracer import PathTracer

TEAPOT = 849


def pixels(path):
    return np.asarray(Image.open(path)).astype(int)


def test_a_shape_fools_a_real_classifier(saga, pebble, pebble_file, resnet, classify, attack, tmp_path):
    out = tmp_path / "real"
    done = saga("meshadv", pebble_file, "--model", resnet, "--target", "teapot", "--label", "banana", "--out", out)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("The model does not recognise the clean mesh as banana")
    assert "Fooled" in done.stdout
    assert classify(resnet, out / "before.png") != classify(resnet, out / "after.png") == TEAPOT
    result, moved = json.loads((out / "result.json").read_text()), trimesh.load(out / "adversarial.ply", process=False)
    turns = np.degrees(np.arccos((moved.face_normals * pebble.face_normals).sum(1).clip(-1, 1)))
    assert turns.max() < 51
    assert turns.mean() <= result["normal_change"] + 0.01 <= 8.01
    assert np.linalg.norm(moved.vertices - pebble.vertices, axis=1).max() == pytest.approx(
        result["max_shift"], rel=1e-3
    )
    assert {"flow.png", "comparison.png"} <= {file.name for file in out.iterdir()}
    again = attack(mesh=out / "adversarial.ply", model=resnet, azimuth=result["azimuth"], steps=1)
    assert again["before"][0]["index"] == TEAPOT


@pytest.mark.parametrize("perturb", ["shape", "texture"])
def test_the_paper_preset_fools_a_real_classifier(attack, resnet, classify, tmp_path, perturb):
    assert attack(model=resnet, target="teapot", preset="paper", perturb=perturb, azimuth=35)["success"]
    assert classify(resnet, tmp_path / "out" / "after.png") == TEAPOT


@pytest.mark.parametrize("colours", ["vertices", "faces", "image"])
def test_the_written_colours_give_the_picture_that_fooled(attack, pebble_file, tmp_path, colours):
    mesh, first = read_mesh(pebble_file), tmp_path / "first"
    write_mesh(tmp_path / "uv.obj", replace(mesh, uvs=(mesh.vertices[mesh.corners, :2] - [300, 20]) / 140 + 0.5))
    result = attack(mesh=tmp_path / "uv.obj", perturb="texture", colours=colours, target="red", out=first)
    assert result["success"]
    assert 0 < result["colour_change"] <= 0.15
    again = attack(mesh=result["mesh"], target="red")
    assert (again["steps"], again["before"][0]["label"]) == (0, "red")
    assert np.abs(pixels(tmp_path / "out" / "before.png") - pixels(first / "after.png")).max() <= 2


def test_untargeted_from_many_views(attack):
    result = attack(perturb="texture", views=3)
    assert (result["goal"], result["views"]) == ("not be seen as plain", {"count": 3, "fooled": 3})
    assert result["unseen_views"] == {"count": 20, "fooled": 20}


def test_failure_is_reported_and_a_seed_repeats(attack, tmp_path):
    results = [attack(target="top-heavy", steps=3, out=tmp_path / name) for name in "ab"]
    assert not results[0]["success"]
    assert results[0]["margin"] == results[1]["margin"] < 0


@pytest.mark.parametrize("hide", [None, "ball", "all"])
def test_an_object_vanishes_over_a_photograph(attack, small, tmp_path, hide):
    Image.new("RGB", (300, 200), (90, 90, 200)).save(tmp_path / "sky.jpg")
    result = attack(model=small("Detector"), hide=hide, perturb="texture", background=tmp_path / "sky.jpg")
    assert ([seen["label"] for seen in result["before"]], result["after"], result["success"]) == (["ball"], [], True)
    assert pixels(tmp_path / "out" / "after.png")[0, 0] == pytest.approx([90, 90, 200], abs=2)


@pytest.mark.parametrize("hide", [None, "ball"])
def test_an_object_under_another_name_is_not_hidden(attack, small, hide):
    options = {"model": small("Renamer"), "hide": hide, "perturb": "texture", "overwrite": True}
    renamed, hidden = attack(max_colour_change=0.025, steps=12, **options), attack(**options)
    assert ({seen["label"] for seen in renamed["after"]}, renamed["success"]) == ({"kite", "bird"}, False)
    assert ({seen["label"] for seen in hidden["after"]}, hidden["success"]) == ({"bird"}, True)


def test_a_detector_that_mistakes_the_clean_mesh_is_reported(attack, small):
    result = attack(model=small("Renamer"), label="bird", azimuth=35, steps=1)
    assert result["warning"] == "The model does not recognise the clean mesh as bird: it finds ball, bird."


def test_detr_loses_sight_of_a_cat(attack, test_data):
    pytest.importorskip("transformers")
    options = {"model": "facebook/detr-resnet-50", "input_size": 224, "perturb": "texture"}
    result = attack(mesh=test_data / "objects" / "cat.obj", **options)
    assert result["before"]
    assert (result["goal"], result["success"], result["after"]) == ("hide the mesh", True, [])


def test_the_camera_comes_from_a_mask_and_mitsuba_checks(attack, tmp_path):
    pytest.importorskip("mitsuba")
    attack(azimuth=-70, elevation=30, fill=0.8, mitsuba="check", steps=1, out=tmp_path / "hidden")
    picture = pixels(tmp_path / "hidden" / "before.png")
    Image.fromarray(np.abs(picture - picture[0, 0]).max(2) > 3).save(tmp_path / "mask.png")
    options = {"background": tmp_path / "hidden" / "before.png", "mask": tmp_path / "mask.png", "mitsuba": "check"}
    result = attack(perturb="texture", target="red", **options)
    assert (result["azimuth"], result["elevation"]) == pytest.approx((-70, 30), abs=5)
    assert (result["renderer"], result["success"]) == ("Mitsuba", True)


def test_mitsuba_in_the_loop_corrects_the_attack_and_gives_the_verdict(attack, monkeypatch, tmp_path):
    pytest.importorskip("mitsuba")
    traced, drafts = PathTracer.__call__, []

    def greener(tracer, subject, camera, draft):
        drafts.append(draft)
        return traced(tracer, subject, camera, draft) + torch.tensor([0, 0.03, 0])[:, None, None]

    # With a tint that our renderer lacks, only an attack that sees the pictures goes far enough.
    monkeypatch.setattr(PathTracer, "__call__", greener)
    alone, result = (attack(perturb="texture", target="red", mitsuba=how, overwrite=True) for how in ("off", "loop"))
    assert (result["renderer"], result["success"]) == ("Mitsuba", True)
    assert sum(drafts) == -(-result["steps"] // 3)
    assert result["colour_change"] > alone["colour_change"]
    red, green, _ = pixels(tmp_path / "out" / "after.png").mean((0, 1))
    assert 500 * (red - green) / 255 > 12


@pytest.mark.parametrize("preset", ["robust", "paper"])
@pytest.mark.parametrize(("perturb", "model", "hide"), [("shape", "Classifier", None), ("texture", "Renamer", "ball")])
def test_nothing_is_made_on_the_default_device(attack, small, preset, perturb, model, hide):
    with torch.device("meta"):
        result = attack(model=small(model), hide=hide, preset=preset, perturb=perturb, views=2, unseen=1, steps=3)
    assert result["steps"] == 3


def test_a_coarse_mesh_is_subdivided_unless_told_otherwise(attack, tmp_path):
    trimesh.creation.box().export(tmp_path / "cube.stl")
    counts = [attack(mesh=tmp_path / "cube.stl", steps=2, subdivide=n, overwrite=True)["triangles"] for n in (None, 0)]
    assert counts == [3072, 12]


def test_bad_input_names_its_cause_and_writes_nothing(attack, small, pebble_file, tmp_path):
    Image.new("L", (8, 8)).save(black := tmp_path / "black.png")
    Image.new("L", (900, 2)).save(strip := tmp_path / "strip.png")
    for options, cause in (
        ({"background": strip}, "too narrow"),
        ({"target": "rde"}, "did you mean red|no such class"),
        ({"hide": "red"}, "is a classifier"),
        ({"model": small("Detector"), "target": "ball"}, "is a detector"),
        ({"model": small("Detector"), "hide": "kite"}, "finds no kite"),
        ({"label": "red"}, "does not recognise"),
        ({"perturb": "texture", "colours": "image"}, "no UVs"),
        ({"background": pebble_file}, "cannot be read as an image"),
        ({"background": black, "mask": black}, "is black"),
        ({"mask": black}, "needs --background"),
        ({"scheduler": "tcp://127.0.0.1:1"}, "needs a .csv list"),
        ({"subdivide": 8}, "the limit is"),
    ):
        with pytest.raises(InputError, match=cause):
            attack(**options)
    assert not (tmp_path / "out").exists()
    attack(steps=1)
    with pytest.raises(InputError, match="--overwrite"):
        attack(steps=1)


@pytest.mark.parametrize("options", [{"perturb": "shape"}, {"perturb": "texture", "preset": "paper", "views": 2}])
def test_it_keeps_to_the_gpu(attack, pretend_gpu, options):
    assert attack(target="red", steps=3, device="cuda", **options)["steps"] > 0
    assert pretend_gpu.waits > 0


def test_the_summary_keeps_the_keys_of_format_1(attack):
    frozen = json.loads((Path(__file__).parents[1] / "frozen" / "meshadv-1.json").read_text(encoding="utf-8"))
    summary = attack(target="red", steps=1)
    assert summary["format"] == frozen["format"] and frozen.keys() <= summary.keys()
    assert frozen["before"][0].keys() <= summary["before"][0].keys()
