"""The zip, and Set Up Engine short of a whole installation, which the window test makes."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from saga_blender.engine import install, pip_output
from saga_blender.engine.runner import Runner
from saga_blender.errors import InputError

INSTALL_AND_UNINSTALL = """
import sys, bpy
bpy.ops.extensions.package_install_files(filepath=sys.argv[1], repo="user_default", enable_on_install=True)
assert bpy.context.scene.saga.victim == "heads"
engine = sys.modules["bl_ext.user_default.saga.engine.install"].bundled_engine()[0]
bpy.ops.preferences.addon_disable(module="bl_ext.user_default.saga")
assert not hasattr(bpy.context.scene, "saga")
print(engine.name)
"""


def installing(home, *pythons):
    return Runner(install.install(home, pythons or [Path(sys.executable)], use_gpu=False, vision=False), engine=None)


def test_the_zip_validates_and_installs(bpy, extension_zip, tmp_path):
    [tool] = Path(bpy.utils.resource_path("LOCAL")).glob("scripts/addons_core/bl_pkg/cli/blender_ext.py")
    subprocess.run([sys.executable, tool, "validate", extension_zip], check=True)
    assert {"__init__.py", "LICENSE"} <= set(zipfile.ZipFile(extension_zip).namelist())
    environment = os.environ | {"BLENDER_USER_RESOURCES": str(tmp_path)}
    command = [sys.executable, "-c", INSTALL_AND_UNINSTALL, extension_zip]
    done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert "saga_engine-" in done.stdout, done.stderr


def test_nothing_is_downloaded_without_online_access(bpy):
    from saga_blender.engine import session

    assert not bpy.app.online_access
    with pytest.raises(RuntimeError, match="Online access is off"):
        bpy.ops.saga.set_up_engine()
    assert not list(session.user_folder().glob("engine*"))


def test_a_cancelled_and_a_failed_set_up_leave_the_old_engine(tmp_path, monkeypatch, wait_until):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setattr(install, "TORCH", "torch==0.0.0")
    (tmp_path / "engine-old").mkdir()
    (tmp_path / "engine.json").write_text(json.dumps({"folder": "engine-old", "digest": "of an older add-on"}))
    before = sorted(tmp_path.iterdir())
    runner = installing(tmp_path)
    wait_until(lambda: runner.step() or len(list(tmp_path.iterdir())) > len(before))
    runner.close()
    wait_until(lambda: sorted(tmp_path.iterdir()) == before)
    with pytest.raises(InputError, match=r"failed: .*(pip>=|torch==)"):
        installing(tmp_path, tmp_path / "no python", Path(sys.executable)).finish()
    wait_until(lambda: sorted(tmp_path.iterdir()) == before)


def test_pip_would_not_outlive_blender():
    command = [sys.executable, "-c", install.TETHERED, "timeit", "import time; time.sleep(600)"]
    ended = subprocess.run(command, input=b"", capture_output=True, timeout=30)
    assert (ended.returncode, ended.stderr) == (1, b"")


def test_an_engine_from_another_version_is_stale(tmp_path):
    assert install.installed(tmp_path) is None
    python = install.venv_python(tmp_path / "engine-a")
    python.parent.mkdir(parents=True)
    python.touch()
    ours, gone = install.bundled_engine()[1], str(tmp_path / "gone")
    for base, digest, stale in ((sys.executable, ours, False), (sys.executable, "older", True), (gone, ours, True)):
        (tmp_path / "engine.json").write_text(json.dumps({"folder": "engine-a", "base": base, "digest": digest}))
        assert install.installed(tmp_path) == install.Installed(python, stale)
    for damaged in ("", "[]", '{"folder": 1}'):
        (tmp_path / "engine.json").write_text(damaged)
        assert install.installed(tmp_path) is None


def test_pytorchs_longest_path_fits_on_windows(bpy, monkeypatch):
    from saga_blender.engine import session

    with monkeypatch.context() as patch:
        patch.setenv("LOCALAPPDATA", "C:/Users/twenty-letters-long/AppData/Local")
        patch.setattr(sys, "platform", "win32")
        folder = session.user_folder()
    assert len(str(folder / "engine-01234567" / "Lib" / "site-packages" / ("x" * 171))) <= 259


@pytest.mark.parametrize(
    ("report", "build"), [("", "cpu"), ("CUDA Version: 12.4 |", "cu126"), ("CUDA Version: 13.1", "cu130")]
)
def test_torch_suits_the_driver_unless_the_user_has_a_mirror(monkeypatch, report, build):
    monkeypatch.setattr(sys, "platform", "linux")
    for name in install.OWN_PACKAGE_SOURCES:
        monkeypatch.delenv(name, raising=False)
    assert install.torch_source(report)[-1].endswith(f"/{build}")
    monkeypatch.setenv("PIP_FIND_LINKS", "wheels")
    assert install.torch_source(report) == []


def test_downloads_add_up():
    downloads = pip_output.Downloads()
    lines = [
        "Downloading a.whl (2 MB)",
        "Progress 2000000 of 2000000",
        "  Downloading b.whl",
        "Progress 1000000 of 5000000",
    ]
    assert [downloads.describe(line) for line in lines] == [None, "2 of 2 MB", None, "3 of 7 MB"]


def test_a_lost_connection_is_named_as_the_cause():
    log = (
        "WARNING: Retrying (Retry(total=0)) after connection broken by 'NewConnectionError('<HTTPSConnection object>: "
        "Failed to establish a new connection: Network is unreachable')': /simple/torch/\n"
        "ERROR: Could not find a version that satisfies the requirement torch (from versions: none)\n"
        "ERROR: No matching distribution found for torch"
    )
    assert "cannot be reached" in pip_output.pip_failure(log)
    assert "Network is unreachable" in pip_output.pip_failure(log)
