"""Time the loading of a folder of meshes, and measure its peak memory. Runs on Linux and macOS."""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from saga_engine.files.datasets import read_dataset
from saga_engine.files.meshes import write_mesh
from saga_engine.geometry.mesh import Mesh

ROWS, COLUMNS = 50, 80
CLASSES = 10


def write_meshes(folder: Path, count: int, suffix: str) -> None:
    """Tori of 4,000 vertices and 8,000 triangles, each with positions of its own."""
    grid = np.arange(ROWS * COLUMNS).reshape(ROWS, COLUMNS)
    quads = np.stack([np.roll(grid, shift, (0, 1)) for shift in ((0, 0), (1, 0), (1, 1), (0, 1))], -1).reshape(-1, 4)
    tube, ring = np.indices(grid.shape).reshape(2, -1) * 2 * np.pi / [[ROWS], [COLUMNS]]
    torus = np.stack([(3 + np.cos(tube)) * np.cos(ring), (3 + np.cos(tube)) * np.sin(ring), np.sin(tube)], axis=1)
    mesh, random = Mesh.from_faces(torus, Mesh.from_faces(torus, quads).faces), np.random.default_rng(0)
    for index in range(count):
        path = folder / f"class {index % CLASSES}" / f"{index:06}{suffix}"
        path.parent.mkdir(exist_ok=True)
        write_mesh(path, mesh.moved(torus + 0.01 * random.random(torus.shape)))


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def load(folder: Path) -> str:
    start = time.perf_counter()
    vertices = read_dataset(folder).mesh.vertices
    seconds, peak = time.perf_counter() - start, peak_bytes()
    return (
        f"{len(vertices):,} meshes of {vertices.shape[1]:,} vertices in {seconds:.1f} s; the process peaks at "
        f"{peak / 1e6:.0f} MB, {peak / vertices.nbytes:.2f} times their float32 size"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=20_000, help="20,000 take 3 GB of disk as PLY, 6 GB as OBJ")
    parser.add_argument("--obj", action="store_true", help="time OBJ too, after binary PLY")
    options = parser.parse_args()
    for suffix in (".ply", ".obj") if options.obj else (".ply",):
        with tempfile.TemporaryDirectory() as folder:
            write_meshes(Path(folder), options.count, suffix)
            # In a new process, so that the peak is that of loading alone.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                print(suffix, pool.submit(load, Path(folder)).result(), flush=True)


if __name__ == "__main__":
    main()
