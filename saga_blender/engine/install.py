"""The private environment: a venv with torch and the engine, which takes over only once it is complete."""

import functools
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from .child import Child, python_command, start_process
from .pip_output import Downloads, pip_failure
from .runner import Progress, Task
from .scratch import scratch_folder

TORCH = "torch==2.13.0"
TORCH_INDEX = "https://download.pytorch.org/whl/"
OWN_PACKAGE_SOURCES = ("PIP_INDEX_URL", "PIP_FIND_LINKS", "PIP_NO_INDEX")
CHECKOUT = Path(__file__).resolve().parents[2]
WHEELS = Path(__file__).parent / "wheel"

# Runs a module until the end of its input, so that it cannot outlive Blender. The module gets no input of its own.
TETHERED = """
import os, runpy, sys, threading
tether = os.dup(0)
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
threading.Thread(target=lambda: (os.read(tether, 1), os._exit(1)), daemon=True).start()
del sys.argv[0]
runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
"""
REMOVE = "import shutil, sys; [shutil.rmtree(folder, ignore_errors=True) for folder in sys.argv[1:]]"
SUITABLE = "import sys, venv, ensurepip; sys.exit(0 if (3, 11) <= sys.version_info < (3, 14) else 'not 3.11 to 3.13')"


def venv_python(folder: Path) -> Path:
    return folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")


@functools.cache
def bundled_engine() -> tuple[Path, str]:
    """What pip installs, and its digest: the wheel that the extension carries, or else the checkout."""
    wheel = next(WHEELS.glob("*.whl"), None)
    return (wheel, hashlib.sha256(wheel.read_bytes()).hexdigest()) if wheel else (CHECKOUT, "checkout")


@dataclass(frozen=True)
class Installed:
    python: Path
    stale: bool


def installed(home: Path) -> Installed | None:
    """An engine is stale if another add-on version installed it, or if the Python that it builds on is gone."""
    try:
        stamp = json.loads((home / "engine.json").read_text(encoding="utf-8"))
        python, base, digest = venv_python(home / stamp["folder"]), Path(stamp["base"]), stamp["digest"]
    except (OSError, ValueError, KeyError, TypeError):
        return None
    # On Windows a venv's interpreter is a launcher, not a link, and stays when its base is gone.
    return Installed(python, digest != bundled_engine()[1] or not (python.exists() and base.exists()))


@functools.cache
def nvidia_tool() -> str | None:
    return shutil.which("nvidia-smi")


def download_size(use_gpu: bool) -> str:
    return "about 3 GB" if use_gpu and nvidia_tool() else "about 300 MB"


def torch_source(driver_report: str) -> list[str]:
    """pip's options for the torch build that suits what `nvidia-smi` has printed. A user's own mirror comes first."""
    if sys.platform == "darwin" or any(os.environ.get(name) for name in OWN_PACKAGE_SOURCES):
        return []
    cuda = int(found[1]) if (found := re.search(r"CUDA Version: *(\d+)", driver_report)) else 0
    return ["--index-url", TORCH_INDEX + ("cu130" if cuda >= 13 else "cu126" if cuda == 12 else "cpu")]


def install(home: Path, base_pythons: Sequence[Path], use_gpu: bool, vision: bool) -> Task[Path]:
    """Make a new environment in `home` from the first suitable Python, and return its interpreter."""
    base = yield from _first_suitable(base_pythons)
    driver_report: list[str] = []
    if use_gpu and (tool := nvidia_tool()):
        try:
            yield from _run([tool], Progress("Looking for a GPU"), driver_report.append)
        except InputError:
            driver_report.clear()
    folder = home / f"engine-{uuid.uuid4().hex[:8]}"
    python, (engine, digest), downloads = venv_python(folder), bundled_engine(), Downloads()
    pip = python_command(python, "-c", TETHERED, "pip", "install", "--no-input", "--disable-pip-version-check")
    # Wheels only: nothing is compiled, so no compiler is needed and pip starts no process of its own.
    fetch = [*pip, "--only-binary", ":all:", "--no-compile", "--progress-bar", "raw"]
    torch = [TORCH, *(["torchvision"] if vision else [])]
    requirement = f"saga-engine{'[vision]' if vision else ''} @ {engine.as_uri()}"
    steps = [
        (Progress("Making the environment", 0.02), python_command(base, "-m", "venv", str(folder))),
        (Progress("Updating pip", 0.08), [*pip, "pip>=24.1"]),
        (Progress("PyTorch", 0.15), [*fetch, *torch, *torch_source("\n".join(driver_report))]),
        (Progress("Engine", 0.65), [*fetch, *torch, requirement]),
        (Progress("First start", 0.9), python_command(python, "-c", "import torch, scipy, igl, saga_engine.worker")),
    ]
    unwanted = [folder]
    try:
        for progress, command in steps:
            yield from _run(command, progress, downloads.describe)
        staged = folder / "engine.json"
        stamp = {"folder": folder.name, "base": str(shutil.which(str(base)) or base), "digest": digest}
        staged.write_text(json.dumps(stamp), encoding="utf-8")
        staged.replace(home / staged.name)
        unwanted = [other for other in home.glob("engine-*") if other != folder]
    finally:
        if unwanted:
            # Removing gigabytes would freeze Blender, so a short-lived process does it.
            command = python_command(base, "-c", REMOVE, *map(str, unwanted))
            start_process(command, subprocess.DEVNULL, subprocess.DEVNULL).stdin.close()
    return python


def _first_suitable(pythons: Sequence[Path]) -> Task[Path]:
    refusals = []
    for python in pythons:
        try:
            yield from _run(python_command(python, "-c", SUITABLE), Progress(str(python)), shown=False)
        except InputError as error:
            refusals.append(str(error))
        else:
            return python
    raise InputError(f"Found no Python 3.11 to 3.13 with venv; name one as Base Python. {'; '.join(refusals)}")


def _run(
    command: Sequence[str],
    progress: Progress,
    describe: Callable[[str], str | None] = lambda line: None,
    shown: bool = True,
) -> Task[None]:
    with scratch_folder() as folder:
        try:
            child = Child(command, folder)
        except OSError as error:
            raise InputError(f"{command[0]}: {error.strerror}") from error
        try:
            stage, running = progress.stage, True
            while running:
                running = child.running
                for line in child.new_lines():
                    if detail := describe(line):
                        stage = f"{progress.stage}: {detail}"
                yield Progress(stage, progress.fraction) if shown else None
            if child.process.returncode:
                cause = pip_failure(child.log()) or child.last_words()
                raise InputError(f"{progress.stage} failed: {cause}", child.log())
        finally:
            child.stop()
