"""One pair of heads at any resolution, from a cold cache, as a whole process.

usage: python -m benchmarks.scaling [VERTICES ...]
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import igl
import numpy as np

from benchmarks.processes import timed_saga
from saga_engine import assets
from saga_engine.arrays import Array


def resampled(shapes: Array, faces: Array, count: int) -> tuple[Array, Array]:
    """About `count` vertices: decimated so far that Loop subdivision then gives that many."""
    levels = max(0, int(np.ceil(np.log(count / shapes.shape[1]) / np.log(4))))
    _, faces, _, kept = igl.qslim(shapes[0].astype(np.float64), faces.astype(np.int32), 2 * count // 4**levels)
    columns = shapes[:, kept].transpose(1, 0, 2).reshape(len(kept), -1)
    for _ in range(levels):
        subdivide, faces = igl.loop_matrix(faces.astype(np.int64), len(columns))
        columns = (subdivide @ columns).astype(np.float32)
    return columns.reshape(len(columns), -1, 3).transpose(1, 0, 2), faces


def main() -> None:
    heads = assets.embedded_dataset("heads")
    chosen = heads.mesh.poses[::65]
    for count in map(int, sys.argv[1:] or (4_000, 40_000, 50_000, 400_000)):
        shapes, faces = resampled(chosen, heads.mesh.faces, count)
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            for name, vertices in (("data", shapes), ("source", shapes[4]), ("target", shapes[8])):
                np.savez(folder / f"{name}.npz", vertices=vertices, faces=faces)
            os.environ["SAGA_CACHE"] = str(folder / "training")
            timed_saga("train", folder / "data.npz", "--steps", 2000, "--out", folder / "victim.safetensors")
            os.environ["SAGA_CACHE"] = str(folder / "cold")
            pair = (folder / "source.npz", folder / "target.npz")
            seconds, peak = timed_saga(
                "attack", *pair, "--victim", folder / "victim.safetensors", "--out", folder / "out"
            )
            found = json.loads((folder / "out" / "result.json").read_text(encoding="utf-8"))["mean"]
        print(
            f"{shapes.shape[1]:,} vertices: {seconds:.1f} s, {peak:.2f} GB, {found['progress']:.0%} of the way, "
            f"source distortion {found['source_distortion']:.2f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
