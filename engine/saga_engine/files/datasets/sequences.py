"""MATLAB and HDF5 files, read in a child process because their libraries crash or hang on damaged ones."""

import json
import os
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from saga_engine.files.limits import BadContent, check_positions_shape
from saga_engine.files.meshes.checks import checked_mesh, flatten_faces
from saga_engine.geometry.mesh import Mesh
from saga_engine.progress import Progress

PATIENCE_SECONDS = 20
SLOWEST_BYTES_PER_SECOND = 1e6


def read_sequences(path: Path, files: list[Path], progress: Progress) -> tuple[Mesh, list[tuple[str, int]]]:
    """All frames as poses of one mesh, and each sequence's name and length."""
    patience = PATIENCE_SECONDS + sum(file.stat().st_size for file in files) / SLOWEST_BYTES_PER_SECOND
    # The child imports from where this process does, and never from the working folder.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    command = [sys.executable, "-P", "-m", f"{__package__}.sequence_child", *map(str, files)]
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment
    ) as child:
        watchdog = threading.Timer(patience, child.kill)
        watchdog.start()
        try:
            mesh, sequences = _receive(child.stdout, progress)
        finally:
            watchdog.cancel()
            child.kill()
    return replace(mesh, name=str(path)), sequences


def _receive(stream: Any, progress: Progress) -> tuple[Mesh, list[tuple[str, int]]]:
    damaged = BadContent("is cut short or damaged")
    if not (line := stream.readline()).endswith(b"\n"):
        raise damaged
    header = json.loads(line)
    if "error" in header:
        raise BadContent(header["error"])
    shape = (sum(frames for _, frames in header["sequences"]), header["vertices"], 3)
    check_positions_shape(shape)
    vertices = np.empty(shape, np.float32)
    for index, frame in enumerate(vertices):
        if index % 256 == 0:
            progress("Reading the meshes", index / len(vertices))
        if stream.readinto(frame.data.cast("B")) != frame.nbytes:
            raise damaged
    progress("Reading the meshes", 1.0)
    return checked_mesh(vertices, *flatten_faces(np.array(header["faces"]))), header["sequences"]
