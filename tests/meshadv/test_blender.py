import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from saga_engine.jobs.caller import Caller
from saga_engine.jobs.meshadv.caller_scene import CallerScene
from saga_engine.jobs.requests.meshadv import MeshAdvRequest
from saga_engine.render.renderer import render

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def bpy(monkeypatch):
    module = pytest.importorskip("bpy")
    from saga_blender.engine import session

    monkeypatch.setenv("SAGA_PYTHON", sys.executable)
    module.ops.wm.read_homefile(use_empty=True)
    yield module
    session.stop()


@pytest.fixture
def obj(bpy, pebble_file, pebble, tmp_path):
    from benchmarks import meshadv_scenes

    pebble.export(tmp_path / "pebble.obj")
    built = meshadv_scenes.build(tmp_path / "pebble.obj", glossy=True, size=64, view=(35, 18, 3.9))
    bpy.context.scene.cycles.samples = 16
    return built


def attack(obj, **options):
    from saga_blender.engine import session
    from saga_blender.meshadv.task import attack_object

    return session.run(attack_object(obj, options))


def plain_render(bpy, path):
    scene = bpy.context.scene
    scene.render.image_settings.file_format = "PNG"
    scene.render.filepath, scene.cycles.seed = str(path), 4321
    bpy.ops.render.render(write_still=True)
    return np.asarray(Image.open(path).convert("RGB")).astype(float)


def state(bpy):
    scene = bpy.context.scene
    owners = (scene, scene.render, scene.render.image_settings, scene.cycles, scene.view_settings)
    plain = (bool, int, float, str)
    settings = [
        {key: value for key in dir(owner) if isinstance(value := getattr(owner, key, None), plain)} for owner in owners
    ]
    kinds = ("scenes", "objects", "meshes", "materials", "cameras")
    return settings, {kind: sorted(getattr(bpy.data, kind).keys()) for kind in kinds}


@pytest.mark.parametrize("variant", ["sun", "point", "orthographic"])
def test_our_picture_of_the_exported_scene_is_near_that_of_cycles(bpy, obj, tmp_path, variant, monkeypatch):
    from saga_blender.meshadv.export import export_scene

    scene, seen = bpy.context.scene, {}
    scene.render.resolution_x, scene.view_settings.exposure = 96, 0.5
    scene.camera.data.shift_x, scene.camera.data.shift_y = 0.1, -0.05
    obj.scale, obj.location = (-0.6, 0.5, 0.7), (0.2, 0, -0.2)
    if variant == "point":
        scene.objects["Sun"].data.type = "POINT"
        scene.objects["Sun"].data.energy = 900
    if variant == "orthographic":
        scene.camera.data.type, scene.camera.data.ortho_scale = "ORTHO", 2.5
    bpy.context.view_layer.update()
    export_scene(scene, obj, None, tmp_path / "a.scene.npz")
    expected = plain_render(bpy, tmp_path / "cycles.png")
    # Without the fit of the lights, which would hide a wrong unit.
    monkeypatch.setattr("saga_engine.jobs.meshadv.caller_scene.fit_lights", lambda scene, *_, **__: scene)
    caller = Caller(ask=lambda question: seen.update(question) or {"picture": tmp_path / "cycles.png"})
    source = CallerScene(MeshAdvRequest(mesh=tmp_path / "a.scene.npz", out=tmp_path), caller, torch.device("cpu"))
    victim = type("Aim", (), {"victim": type("Victim", (), {"preprocessing": type("Sizes", (), {"short_side": 64})})})
    ours = 255 * render(*source.set_up(victim)[:2])[0].permute(1, 2, 0).numpy()
    assert seen["size"] == [96, 64]
    assert np.abs(ours - expected).mean() < 6
    assert np.corrcoef(ours.ravel(), expected.ravel())[0, 1] > 0.93


@pytest.mark.parametrize("material", ["plain", "textured", "none"])
def test_a_coloured_copy_takes_the_place_and_the_scene_stays_as_it_was(bpy, obj, small, tmp_path, material):
    scene, original = bpy.context.scene, obj.data.materials[0]
    scene.render.image_settings.file_format, scene.use_nodes = "OPEN_EXR", True
    writer = scene.node_tree.nodes.new("CompositorNodeOutputFile")
    writer.base_path = str(tmp_path / "users-frames")
    scene.node_tree.links.new(scene.node_tree.nodes["Render Layers"].outputs[0], writer.inputs[0])
    obj.modifiers.new("Smooth", "SMOOTH")
    if material == "textured":
        checker = original.node_tree.nodes.new("ShaderNodeTexChecker")
        original.node_tree.links.new(checker.outputs["Color"], original.node_tree.nodes["Principled BSDF"].inputs[0])
    if material == "none":
        obj.data.materials.clear()
    (settings, names), nodes = state(bpy), len(original.node_tree.nodes)
    result = attack(obj, model=small(), target="red", perturb="texture")
    assert result["success"]
    assert state(bpy)[0] == settings
    added = {kind: set(now) - set(names[kind]) for kind, now in state(bpy)[1].items()}
    assert [len(new) for new in added.values()] == [0, 1, 1, 1, 0]
    assert added["objects"] == {result["object"]} == {"pebble adversarial"}
    assert (obj.hide_render, len(obj.modifiers), len(original.node_tree.nodes)) == (True, 1, nodes)
    assert not (tmp_path / "users-frames").exists()
    red, green, _ = plain_render(bpy, tmp_path / "after.png").mean((0, 1))
    assert 500 * (red - green) / 255 > 12


def test_quads_are_painted_whole_and_fool_from_several_views(bpy, obj, small, tmp_path):
    from benchmarks import meshadv_scenes
    from saga_blender.meshadv.materials import COLOUR
    from saga_blender.meshadv.task import verdict

    obj.hide_render = True
    bpy.ops.mesh.primitive_monkey_add(size=1.6)
    options = {"perturb": "texture", "colours": "faces", "views": 3, "view_range": 120, "unseen": 2, "subdivide": 0}
    result = attack(bpy.context.object, model=small(), target="red", **options)
    assert {"Training views fooled: 3 of 3.", "Unseen views fooled: 2 of 2."} <= set(verdict(result))
    mesh = bpy.data.objects[result["object"]].data
    colours = np.array([corner.color for corner in mesh.attributes[COLOUR].data])
    assert max(np.ptp(colours[face.loop_indices], axis=0).max() for face in mesh.polygons) == 0
    assert np.ptp(colours, axis=0).max() > 0.01
    side = meshadv_scenes.render(tmp_path / "side.png", 1, (95, 18, 3.9))
    red, green, _ = np.asarray(Image.open(side).convert("RGB")).mean((0, 1))
    assert 500 * (red - green) / 255 > 12


def test_bad_input_and_cancelling_leave_nothing_behind(bpy, obj, small):
    from saga_blender.engine import session
    from saga_blender.errors import InputError
    from saga_blender.meshadv.task import attack_object

    before = state(bpy)
    runner = session.start(attack_object(obj, {"model": small(), "target": "top-heavy"}))
    while runner.progress.fraction < 0.02:
        assert not runner.step()
    runner.close()
    with pytest.raises(InputError, match="no such class"):
        attack(obj, model=small(), target="blue")
    obj.location.x = 50
    with pytest.raises(InputError, match="outside the camera's view"):
        attack(obj, model=small())
    assert (state(bpy), obj.hide_render) == (before, False)
    bpy.context.scene.camera = None
    with pytest.raises(InputError, match="has no camera"):
        attack(obj, model=small())


def test_the_batch_script_saves_a_file_that_fools_a_real_classifier(bpy, obj, resnet, classify, tmp_path):
    if not (blender := os.environ.get("SAGA_BLENDER")):
        pytest.skip("no Blender executable: set SAGA_BLENDER")
    bpy.context.scene.render.resolution_percentage, obj.scale = 350, (1.1, 0.9, 1)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "scene.blend"))
    command = [blender, "--background", tmp_path / "scene.blend", "--python", ROOT / "scripts" / "batch.py", "--"]
    command += [
        "meshadv",
        "--object",
        "pebble",
        "--model",
        resnet,
        "--target",
        "teapot",
        "--out",
        tmp_path / "out.blend",
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    assert "Fooled in a fresh Cycles render" in done.stdout
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "out.blend"))
    plain_render(bpy, tmp_path / "after.png")
    assert classify(resnet, tmp_path / "after.png") == 849


@pytest.mark.usefixtures("bpy")
def test_the_button_works_on_the_start_up_scene_and_no_file_keeps_the_model(small, tmp_path):
    script = f"""
import bpy, saga_blender
saga_blender.register()
try:
    scene = bpy.context.scene
    scene.render.resolution_percentage, scene.cycles.use_denoising, scene.cycles.samples = 5, False, 8
    scene.camera.data.lens = 120
    settings = scene.saga_meshadv
    settings.model, settings.wanted, settings.perturb = {small()!r}, "red", "texture"
    assert bpy.ops.saga.meshadv() == {{"FINISHED"}}
    assert bpy.context.object.name == "Cube adversarial" and len(bpy.context.object.data.polygons) == 1536
    bpy.ops.wm.save_as_mainfile(filepath={str(tmp_path / "a.blend")!r}, compress=False)
finally:
    saga_blender.unregister()
"""
    environment = os.environ | {"BLENDER_USER_RESOURCES": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Fooled in a fresh Cycles render" in done.stdout
    assert b"small_models.py:" not in (tmp_path / "a.blend").read_bytes()
