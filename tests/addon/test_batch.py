"""The batch script: in this process for its behaviour, and as a process of its own for its exit code."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from saga_blender.engine.runner import Call

ROOT = Path(__file__).resolve().parents[2]
SCRIPT, FROZEN = ROOT / "scripts" / "batch.py", ROOT / "tests" / "frozen"
SLOW_VICTIM = """
import os, pathlib, time, torch

class Slow(torch.nn.Module):
    def forward(self, shapes):
        pathlib.Path(f"{os.getpid()}.pid").touch()
        time.sleep(600)

def load():
    return Slow()
"""


@pytest.fixture(scope="module")
def files(blender_module, tmp_path_factory):
    from saga_blender.engine import session

    folder = tmp_path_factory.mktemp("meshes")

    def write():
        classes = (yield Call("victim", {"victim": "heads"}))["classes"]
        for name, class_name in zip(("a.obj", "b.ply", ".b.obj"), classes, strict=False):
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


def test_the_documented_commands_run_in_the_real_executable(bpy, blender, files, tmp_path):
    page = (ROOT / "docs" / "blender.md").read_text("utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {"bpy": bpy})
    assert any(obj.name.endswith("adversarial") for obj in bpy.data.objects)
    # The executable may be older than the module, so it saves the scene itself.
    scene = (
        "import bpy\nfor name, file in ('Head', 'a.obj'), ('Other', 'b.obj'):\n"
        "    bpy.ops.wm.obj_import(filepath=file); bpy.context.object.name = name\n"
        f"bpy.ops.wm.save_as_mainfile(filepath={str(tmp_path / 'scene.blend')!r})"
    )
    shutil.copy(files / "a.obj", tmp_path)
    shutil.copy(files / ".b.obj", tmp_path / "b.obj")
    (tmp_path / "pairs.csv").write_text("source,target\na.obj,b.obj\n")
    subprocess.run([blender, "--background", "--python-expr", scene], cwd=tmp_path, check=True)
    given = set(tmp_path.iterdir())
    for line in re.findall(r"^blender (.*)", page, re.MULTILINE):
        command = [blender, *(SCRIPT if word == "scripts/batch.py" else word for word in shlex.split(line))]
        subprocess.run(command, cwd=tmp_path, check=True)
    written = {path.relative_to(tmp_path).as_posix() for path in set(tmp_path.rglob("*")) - given}
    many = {f"results/{name}" for name in ("a-to-b.blend", "a-to-b.png", "saga-batch.json")}
    assert written == {"out.blend", "scene-attacked.blend", "results", *many}
    again = subprocess.run([*command, "--strength", "0.5"], cwd=tmp_path, capture_output=True, text=True)
    assert again.returncode == 2
    assert "a-to-b.blend: exists already" in again.stderr


@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_an_ended_blender_leaves_no_engine_and_no_temporary_files(blender, files, tmp_path, wait_until, is_alive, name):
    (temporary := tmp_path / "temp").mkdir()
    (tmp_path / "slow.py").write_text(SLOW_VICTIM)
    arguments = ["--source", files, "--mode", "untargeted", "--victim", "slow.py:load", "--out", "out"]
    command = [blender, "--background", "--python", SCRIPT, "--", "attack", *arguments]
    options = {"cwd": tmp_path, "env": os.environ | {"TMPDIR": str(temporary)}, "start_new_session": True}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            wait_until(lambda: process.poll() is not None or list(tmp_path.glob("*.pid")))
            assert list(temporary.glob("saga-*/*/source.npz"))
            # As a terminal does, to the whole group.
            os.killpg(process.pid, getattr(signal, name))
            told = process.communicate(timeout=30)[1]
        finally:
            process.kill()
    if name == "SIGINT":
        assert (process.returncode, told.splitlines()[-1]) == (1, "Interrupted")
    [engine] = tmp_path.glob("*.pid")
    wait_until(lambda: not is_alive(int(engine.stem)) and not list(temporary.glob("saga-*")), seconds=20)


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
    assert "late.obj" in json.loads((out / "saga-batch.json").read_text())["pairs"]["late-to-b"]["error"]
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


def test_a_finished_file_is_not_replaced_when_its_picture_is_missing(batch, tmp_path):
    (tmp_path / "in").mkdir()
    shutil.copy(FROZEN / "source.ply", tmp_path / "in" / "AUX.ply")
    victim = ["--victim", FROZEN / "victim-1.safetensors", "--target-class", "cube"]
    arguments = ["--source", tmp_path / "in", *victim, "--render", "--out", tmp_path / "out"]
    assert batch(*arguments)[0] == 0
    (tmp_path / "out" / "AUX_.blend").write_text("worked on")
    (tmp_path / "out" / "AUX_.png").unlink()
    for _ in range(2):
        assert batch(*arguments)[0] == 2
    assert (tmp_path / "out" / "AUX_.blend").read_text() == "worked on"


def test_a_record_of_format_one_opens_and_a_damaged_one_is_named(bpy, tmp_path):
    from saga_blender.batch import record
    from saga_blender.errors import InputError

    entry = record.read(FROZEN / "batch-1.json")["source"]
    assert entry["done"] and entry["verdict"].startswith("Reached")
    whole, path = (FROZEN / "batch-1.json").read_bytes().rstrip(), tmp_path / record.NAME
    for data in (b"[]", b"\xff" + whole, whole.replace(b"1", b"2", 1), *(whole[:size] for size in range(len(whole)))):
        path.write_bytes(data)
        with pytest.raises(InputError, match=record.NAME):
            record.read(path)
