import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from saga_engine import assets, read_mesh, write_mesh

ROOT = Path(__file__).parents[1]


def test_the_demo_turns_a_head_into_another_person_and_keeps_earlier_results(saga, heads, tmp_path):
    (tmp_path / "saga-demo").mkdir()
    done = saga("demo", cwd=tmp_path)
    assert done.returncode == 0 and "Reached" in done.stdout and "Source distortion" in done.stdout
    out = tmp_path / "saga-demo-2"
    reconstruction = np.load(out / "result.npz")["reconstruction"]
    nearest = np.square(heads.mesh.poses - reconstruction).sum((1, 2)).argmin()
    assert heads.class_names[heads.labels[nearest]] == json.loads((out / "result.json").read_text())["target_class"]
    mesh = read_mesh(out / "adversarial.ply")
    assert (mesh.sizes == 4).all() and np.ptp(mesh.colours, axis=0).max() > 0.1
    assert np.asarray(Image.open(out / "comparison.png")).std() > 20


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "saga_engine", "attack", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--victim" in done.stdout and not re.search(r"\| +(torch|numpy|scipy)$", done.stderr, re.MULTILINE)


def test_doctor_attacks_for_real(saga):
    assert json.loads(saga("doctor", "--json").stdout)["test_attack"].startswith("Reached")


def test_bad_input_is_one_line_and_exit_code_two(saga, blob_files, tmp_path):
    source = tmp_path / "[red]not a mesh.obj"
    source.write_text("v 1 2\n")
    done = saga("attack", source, blob_files / "target.obj", "--victim", "heads", "--out", tmp_path / "out")
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert source.name in done.stderr and list(tmp_path.iterdir()) == [source]


def run_page(name, folder, *more):
    """Run a page's shell commands and Python examples."""
    for kind, code in re.findall(r"```(sh|python)\n(.*?)```", (ROOT / "docs" / name).read_text("utf-8"), re.DOTALL):
        for program, *arguments in map(shlex.split, code.splitlines()) if kind == "sh" else [("python", "-c", code)]:
            start = [sys.executable, *{"saga": ["-m", "saga_engine"], "python": []}[program]]
            subprocess.run([*start, *arguments, *more], cwd=folder, check=True)


def test_the_examples_of_the_command_line_page_run(tmp_path):
    run_page("cli.md", tmp_path)
    assert json.loads((tmp_path / "result" / "result.json").read_text())["reached_count"] == 1
    assert read_mesh(tmp_path / "adversarial.obj").vertex_count == 4200


def test_the_example_of_the_page_on_own_models_runs(blobs, tmp_path):
    for index in range(0, 160, 8):
        write_mesh(tmp_path / "meshes" / "ab"[index // 80] / f"{index}.obj", blobs.mesh.moved(blobs.mesh.poses[index]))
    run_page("own-models.md", tmp_path, "--steps", "20")
    assert {file.name for file in tmp_path.iterdir()} == {"meshes", "mine.safetensors", "mine-loss.png"}


def test_the_tutorial_runs(tmp_path):
    shutil.copy(ROOT / "examples" / "my_autoencoder.py", tmp_path)
    run_page("tutorial.md", tmp_path)
    for folder in ("result", "other-result"):
        assert json.loads((tmp_path / folder / "result.json").read_text())["reached_count"] == 1
    source, result = (read_mesh(tmp_path / name) for name in ("meshes/first/0.obj", "result/adversarial.obj"))
    np.testing.assert_array_equal(result.uvs, source.uvs)
    np.testing.assert_array_equal(result.corners, source.corners)


@pytest.mark.parametrize("source", ["folder", "git"])
def test_an_installed_copy_runs_outside_the_checkout(tmp_path, source):
    origin = str(ROOT) if source == "folder" else f"git+{ROOT.as_uri()}"
    install = ["pip", "install", "--quiet", "--no-deps", "--no-build-isolation", "--target", tmp_path / "site", origin]
    subprocess.run([sys.executable, "-m", *install], check=True)
    script = "import sys; sys.path.insert(0, 'site'); import saga_engine.cli as c; print(c.__file__); c.main()"
    command = [sys.executable, "-c", script, "demo", "--shapes", "primitives"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", check=True)
    assert str(tmp_path) in done.stdout and "Reached" in done.stdout
    assert list((tmp_path / "site" / "bin").glob("saga*"))


def test_the_embedded_assets_stay_small():
    size = {name: sum(file.stat().st_size for file in assets.FOLDER.glob(f"{name}.*")) for name in assets.NAMES}
    assert size["heads"] + size["primitives"] <= 10e6 and sum(size.values()) < 15e6
