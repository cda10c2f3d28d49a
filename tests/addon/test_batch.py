"""The batch script: in this process for its behaviour, and as a process of its own for its exit code."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from saga_blender.engine.runner import Call

SCRIPT = Path(__file__).resolve().parents[2] / "scripts" / "batch.py"


@pytest.fixture(scope="module")
def files(blender_module, tmp_path_factory):
    from saga_blender.engine import session

    folder = tmp_path_factory.mktemp("meshes")

    def write():
        classes = (yield Call("victim", {"victim": "heads"}))["classes"]
        for name, class_name in zip(("a.obj", "b.ply"), classes, strict=False):
            yield Call("sample", {"victim": "heads", "class_name": class_name, "out": folder / name})

    session.run(write())
    return folder


@pytest.fixture
def batch(bpy, monkeypatch, capsys):
    """Returns the exit code and what was printed, and keeps the engine warm."""
    from saga_blender import batch

    monkeypatch.setattr(batch.session, "stop", lambda: None)

    def run(*arguments):
        code = batch.main(["attack", "--victim", "heads", *map(str, arguments)])
        return code, "".join(capsys.readouterr())

    return run


def test_the_real_executable_writes_the_results(bpy, blender, files, tmp_path):
    arguments = ["--source", files / "a.obj", "--target", files / "b.ply", "--victim", "heads", "--render"]
    command = [blender, "--background", "--python", SCRIPT, "--", "attack", *arguments, "--out", "out.blend"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.blend", "out.png"]
    again = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert again.returncode == 2
    assert "out.blend: exists already" in again.stderr


def test_a_missing_engine_is_one_message_and_exit_code_2(bpy, files, tmp_path, monkeypatch):
    monkeypatch.setenv("SAGA_PYTHON", str(tmp_path / "python"))
    arguments = ["--source", files / "a.obj", "--target", files / "b.ply", "--victim", "heads", "--out", "out.blend"]
    done = subprocess.run([sys.executable, SCRIPT, "--", "attack", *arguments], cwd=tmp_path, capture_output=True)
    assert done.returncode == 2
    assert b"python: cannot start" in done.stderr
    assert b"Traceback" not in done.stderr
    assert not list(tmp_path.iterdir())


def test_one_pair_keeps_the_files_vertex_order(bpy, batch, files, tmp_path):
    from saga_blender.scene.shapes import positions

    assert batch("--source", files / "a.obj", "--target", files / "b.ply", "--out", tmp_path / "out.blend")[0] == 0
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "out.blend"))
    meshes = {obj.name: obj.data for obj in bpy.data.objects if obj.type == "MESH"}
    assert sorted(meshes) == ["a", "a adversarial", "a reconstruction"]
    rows = [line.split()[1:4] for line in (files / "a.obj").read_text().splitlines() if line.startswith("v ")]
    np.testing.assert_allclose(positions(meshes["a"]), np.array(rows, float), atol=1e-6)
    assert "curvature_distortion" in meshes["a adversarial"].color_attributes


def shuffled(lines):
    return [
        line
        if line[0] != "f"
        else "f " + " ".join(f"{int(c.split('/')[0]) % 50 + 1 + 50 * i}" for i, c in enumerate(line.split()[1:]))
        for line in lines
    ]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda lines: ["not a mesh"],
        lambda lines: ["v nan 0 0" if number == 9 else line for number, line in enumerate(lines)],
        lambda lines: ["v 0 0 0", "v 1 0 0", "v 0 1 0", "f 1 2 3"],
        shuffled,
    ],
    ids=["unreadable", "nan", "count", "connectivity"],
)
@pytest.mark.parametrize("role", ["--source", "--target"])
def test_a_bad_file_is_named_and_nothing_is_written(batch, files, tmp_path, spoil, role):
    bad = tmp_path / "bad.obj"
    bad.write_text("\n".join(spoil((files / "a.obj").read_text().splitlines())))
    other = "--target" if role == "--source" else "--source"
    code, printed = batch(role, bad, other, files / "b.ply", "--out", tmp_path / "new" / "out.blend")
    assert code == 2
    [message] = printed.splitlines()
    assert str(bad) in message
    assert list(tmp_path.iterdir()) == [bad]


def test_a_list_carries_on_past_bad_rows_and_resumes(batch, files, tmp_path):
    late, listed, out = tmp_path / "late.obj", tmp_path / "pairs.csv", tmp_path / "out"
    rows = ["Source, Target", f"late.obj,{files / 'b.ply'}", "", f"{files / 'b.ply'},{files / 'a.obj'}"]
    listed.write_text("\r\n".join(rows), encoding="utf-8-sig")
    code, printed = batch("--pairs", listed, "--out", out)
    assert (code, "1 done, 0 done earlier, 1 failed" in printed) == (2, True)
    assert "late.obj" in json.loads((out / "saga-batch.json").read_text())["late-to-b"]["error"]
    first = (out / "b-to-a.blend").stat().st_mtime_ns

    late.write_bytes((files / "a.obj").read_bytes())
    code, printed = batch("--pairs", listed, "--out", out)
    assert (code, "1 done, 1 done earlier, 0 failed" in printed) == (0, True)

    code, printed = batch("--pairs", listed, "--out", out, "--strength", 0.5)
    assert (code, printed.count("exists already")) == (2, 2)
    assert (out / "b-to-a.blend").stat().st_mtime_ns == first
    assert batch("--pairs", listed, "--out", out)[0] == 0


def test_a_folder_and_a_collection(bpy, batch, files, head, tmp_path):
    bpy.ops.saga.add_sample()
    target = bpy.context.object.name
    bpy.ops.mesh.primitive_cube_add()
    group = bpy.data.collections.new("All")
    bpy.context.scene.collection.children.link(group)
    for obj in bpy.data.objects:
        group.objects.link(obj)
    code, printed = batch("--collection", "All", "--target-object", target, "--out", tmp_path / "collection")
    assert (code, "Cube: failed" in printed, len(list(tmp_path.glob("collection/*.blend")))) == (2, True, 1)
    assert batch("--source", files, "--mode", "untargeted", "--out", tmp_path / "folder")[0] == 0
    assert sorted(path.name for path in tmp_path.glob("folder/*.blend")) == ["a.blend", "b.blend"]
