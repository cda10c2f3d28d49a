"""A new user's first hour, in a real window with an empty profile. `window_story.py` is the user.

Set SAGA_SCREENSHOTS to a folder to keep the pictures, which takes xwd and ImageMagick.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

STORY = Path(__file__).with_name("window_story.py")


@pytest.fixture
def display():
    if missing := [tool for tool in ("Xvfb", "xdotool") if not shutil.which(tool)]:
        pytest.skip(f"needs {missing[0]}")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1280x800x24", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        yield f":{server.stdout.readline().strip()}"
        server.terminate()


def torch_is_on_disk():
    """Otherwise Set Up Engine would download it, and the user of the story names an interpreter instead."""
    from saga_blender.engine.install import TORCH

    wheel = f"{TORCH.replace('==', '-')}*-cp3{sys.version_info.minor}-*.whl"
    return any(any(Path(folder).glob(wheel)) for folder in os.environ.get("PIP_FIND_LINKS", "").split())


def test_a_new_user(blender, display, extension_zip, engine_python, tmp_path, wait_until, is_alive):
    for name in ("profile", "temp"):
        (tmp_path / name).mkdir()
    environment = {name: value for name, value in os.environ.items() if name not in ("SAGA_PYTHON", "WAYLAND_DISPLAY")}
    environment |= {"DISPLAY": display, "LIBGL_ALWAYS_SOFTWARE": "1", "TMPDIR": str(tmp_path / "temp")}
    environment["BLENDER_USER_RESOURCES"] = str(tmp_path / "profile")
    set_up = torch_is_on_disk() and not os.environ.get("SAGA_SKIP_SET_UP")
    engine = ["base_python", sys.executable] if set_up else ["interpreter", engine_python]
    command = [blender, "--window-geometry", "0", "0", "1280", "800", "--python", STORY, "--"]
    command += [extension_zip, tmp_path, *engine]
    done = subprocess.run(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=900
    )
    print(done.stdout)
    assert "story: quits mid-run" in done.stdout
    assert "Traceback" not in done.stdout
    assert done.returncode == 0
    wait_until(lambda: not is_alive(int((tmp_path / "engine.pid").read_text())), seconds=10)
    assert not list((tmp_path / "temp").glob("saga-*"))
