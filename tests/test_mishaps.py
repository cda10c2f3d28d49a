"""The `saga` command as a real process, while things go wrong around it."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

FROZEN = Path(__file__).parent / "frozen"
ATTACK = ["attack", FROZEN / "source.ply", "--no-picture"]
# The frozen victim, which tells when the attack is under way and then waits to be let go.
HELD_VICTIM = """
import pathlib, time, torch
from saga_engine.jobs.inputs import load_victim

class Held(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.net = load_victim({victim!r}, torch.device("cpu")).model
        print("loaded")

    def forward(self, shapes):
        pathlib.Path("running").touch()
        while not pathlib.Path("go").exists():
            time.sleep(0.01)
        return self.net(shapes)

def load():
    return Held()
"""
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and resource limits")


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.fixture
def held_attack(tmp_path):
    started = []

    def start(*options):
        (tmp_path / "held.py").write_text(HELD_VICTIM.format(victim=str(FROZEN / "victim-1.safetensors")), "utf-8")
        arguments = [*ATTACK, "--mode", "untargeted", "--victim", "held.py:load", "--out", "out", *options]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        # A shell's background job would inherit an ignored Ctrl-C.
        handler = signal.signal(signal.SIGINT, signal.default_int_handler)
        started.append(subprocess.Popen([sys.executable, "-m", "saga_engine", *arguments], cwd=tmp_path, **pipes))
        signal.signal(signal.SIGINT, handler)
        while not (tmp_path / "running").exists():
            assert started[0].poll() is None, started[0].stderr.read()
            time.sleep(0.01)
        return started[0]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_an_interruption_is_one_line_and_leaves_the_earlier_result(held_attack, tmp_path, name):
    shutil.copytree(FROZEN / "result-1", tmp_path / "out")
    process = held_attack("--overwrite")
    process.send_signal(getattr(signal, name))
    assert process.communicate() == ("", "loaded\nerror: interrupted\n") and process.returncode == 1
    assert contents(tmp_path / "out") == contents(FROZEN / "result-1")


def test_a_result_that_another_run_finishes_first_is_not_replaced(held_attack, tmp_path):
    process = held_attack("--json")
    shutil.copytree(FROZEN / "result-1", tmp_path / "out")
    (tmp_path / "go").touch()
    printed, told = process.communicate()
    assert (printed, process.returncode) == ("", 2) and "holds result.npz already" in told
    assert contents(tmp_path / "out") == contents(FROZEN / "result-1")


@posix
def test_a_full_disk_is_one_line_and_leaves_the_earlier_result(saga, tmp_path):
    import resource

    shutil.copytree(FROZEN / "result-1", tmp_path / "out")
    done = saga(
        *ATTACK, "--target-class", "cube", "--victim", FROZEN / "victim-1.safetensors", "--out", "out", "--overwrite",
        cwd=tmp_path, env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000)),
    )  # fmt: skip
    assert (done.returncode, done.stderr) == (1, "error: out: File too large\n")
    assert contents(tmp_path / "out") == contents(FROZEN / "result-1")


def test_names_stay_text_in_any_terminal(saga, tmp_path):
    windows_pipe = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = saga("convert", FROZEN / "source.ply", "--out", "形.obj", cwd=tmp_path, env=windows_pipe)
    assert done.returncode == 0 and "\\u5f62.obj" in done.stdout
    assert json.loads(saga("inspect", tmp_path / "形.obj", "--json", env=windows_pipe).stdout)["vertices"] > 0
    np.savez(tmp_path / "a.npz", name="\x1b[2Jmesh", vertices=np.eye(3), faces=[[0, 1, 5]])
    assert saga("inspect", tmp_path / "a.npz").stderr.startswith("error: \\x1b[2Jmesh: ")
