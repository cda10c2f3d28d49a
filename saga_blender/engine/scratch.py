"""Temporary folders, all under one root that does not outlast Blender, however Blender ends."""

import atexit
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .child import python_command, start_process

# Its input ends when Blender does. The engine may go on writing, or hold its log open, for two seconds more.
SWEEPER = """
import shutil, sys, time
sys.stdin.buffer.read()
for pause in (0, 1, 3):
    time.sleep(pause)
    shutil.rmtree(sys.argv[1], ignore_errors=True)
"""

_root: "tuple[Path, subprocess.Popen[bytes]] | None" = None


def new_folder() -> Path:
    """It stays until its owner removes it, or `clear_scratch` does."""
    global _root
    # The system may have cleared its temporary files while Blender was open.
    if _root is None or not _root[0].exists():
        clear_scratch()
        root = Path(tempfile.mkdtemp(prefix="saga-"))
        command = python_command(Path(sys.executable), "-c", SWEEPER, str(root))
        _root = root, start_process(command, subprocess.DEVNULL, subprocess.DEVNULL)
        atexit.register(clear_scratch)
    return Path(tempfile.mkdtemp(dir=_root[0]))


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A folder for the files that a task exchanges with the engine."""
    folder = new_folder()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def clear_scratch() -> None:
    """Also takes what a cancelled job has written after its task ended."""
    global _root
    if _root is None:
        return
    (root, sweeper), _root = _root, None
    atexit.unregister(clear_scratch)
    shutil.rmtree(root, ignore_errors=True)
    sweeper.stdin.close()
    # On Windows, files that are still open are left for the sweeper.
    if not root.exists():
        sweeper.kill()
        sweeper.wait()
