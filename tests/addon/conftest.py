"""These tests import no torch, so that they run on every bpy wheel, with the engine named by SAGA_PYTHON."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def engine_python():
    return Path(os.environ.get("SAGA_PYTHON") or sys.executable)


@pytest.fixture(scope="module")
def blender_module(tmp_path_factory, engine_python):
    """bpy with the add-on enabled, in an empty profile."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BLENDER_USER_RESOURCES", str(tmp_path_factory.mktemp("profile")))
        patch.setenv("SAGA_PYTHON", str(engine_python))
        bpy = pytest.importorskip("bpy")
        import saga_blender

        entry = bpy.context.preferences.addons.new()
        entry.module = saga_blender.ADDON
        saga_blender.register()
        yield bpy
        saga_blender.unregister()
        bpy.context.preferences.addons.remove(entry)


@pytest.fixture
def bpy(blender_module):
    """An empty scene. The engine stays warm from test to test."""
    blender_module.ops.wm.read_homefile(use_empty=True)
    return blender_module


@pytest.fixture
def head(bpy):
    assert bpy.ops.saga.add_sample() == {"FINISHED"}
    return bpy.context.object


@pytest.fixture(scope="session")
def blender():
    """The executable."""
    if not (found := os.environ.get("SAGA_BLENDER") or shutil.which("blender")):
        pytest.skip("no Blender executable: set SAGA_BLENDER")
    return found


@pytest.fixture(scope="session")
def extension_zip(tmp_path_factory):
    out = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, ROOT / "scripts" / "build_extension.py", "--out", out], check=True)
    [archive] = out.iterdir()
    return archive


@pytest.fixture(scope="session")
def wait_until():
    def wait(condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "waited in vain"
            time.sleep(0.005)

    return wait


@pytest.fixture(scope="session")
def is_alive():
    def alive(pid):
        state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
        return bool(state) and not state.startswith("Z")

    if sys.platform == "win32":
        pytest.skip("needs ps")
    return alive
