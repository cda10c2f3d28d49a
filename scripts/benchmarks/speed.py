"""The command line and the running engine against the plain loop, in one run.

usage: python -m benchmarks.speed [--dataset heads] [--victim FILE] [--seed N], from the scripts folder
"""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from benchmarks.cases import authors_state, draw_pairs, load_dataset
from benchmarks.plain_loop import PUBLISHED, plain_attack, plain_loss
from benchmarks.processes import running_engine, timed_saga
from saga_engine.arrays import Array
from saga_engine.geometry.cleaning import clean_mesh
from saga_engine.geometry.spectrum import eigenbasis
from saga_engine.jobs.inputs import load_victim
from saga_engine.models.mlp import MlpAutoencoder

BATCHES = {"paper-faces": 1100, "stealth": 110}
REPEATS = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="heads")
    parser.add_argument("--victim", help="default: the embedded victim as a state dict in the authors' layout")
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    dataset = load_dataset(options.dataset)
    sources, targets, _ = draw_pairs(dataset, max(BATCHES.values()), options.seed)
    faces = dataset.mesh.faces

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["SAGA_CACHE"] = str(folder / "cache")
        print(f"first saga demo: {timed_saga('demo', '--out', folder / 'demo')[0]:.1f} s")
        print(f"saga --help: {statistics.median(timed_saga('--help')[0] for _ in range(5)):.2f} s")
        victim = options.victim or folder / "victim.pt"
        if options.victim is None:
            embedded = load_victim(options.dataset, torch.device("cpu")).model
            assert isinstance(embedded, MlpAutoencoder)
            torch.save(authors_state(embedded), victim)
        plain = plain_seconds(victim, sources, targets, faces)
        print(f"plain loop: {plain:.2f} s a pair, {sources.shape[1]:,} vertices, {torch.get_num_threads()} threads")

        def files(chosen: slice) -> list[Path]:
            for name, shapes in (("source", sources), ("target", targets)):
                np.savez(folder / f"{name}.npz", vertices=shapes[chosen], faces=faces)
            return [folder / "source.npz", folder / "target.npz"]

        for preset, count in BATCHES.items():
            command = ["attack", *files(slice(count)), "--victim", victim, "--preset", preset]
            runs = [timed_saga(*command, "--out", folder / "out", "--overwrite") for _ in range(REPEATS)]
            seconds, peak = statistics.median(run[0] for run in runs), max(run[1] for run in runs)
            print(
                f"{preset}, {count:,} pairs: {seconds:.1f} s, {plain * count / seconds:.0f} times faster, {peak:.2f} GB"
            )

        with running_engine() as engine:
            for preset in BATCHES:
                request = {"victim": options.victim or options.dataset, "preset": preset, "out": folder / "out"}
                for label, more in (("arrays", {"format": "none", "picture": False}), ("all files", {})):
                    times = []
                    for pair in range(10):
                        source, target = files(slice(pair, pair + 1))
                        times.append(
                            engine.seconds("attack", source=source, target=target, overwrite=True, **request, **more)
                        )
                    median, most = statistics.median(times[1:]), max(times[1:])
                    print(f"{preset}, one pair, running engine, {label}: median {median:.2f} s, most {most:.2f} s")


def plain_seconds(victim: str | Path, sources: Array, targets: Array, faces: Array) -> float:
    """The best of a few pairs, without start-up, basis, measures or files: all of which favours the plain loop."""
    model, published = load_victim(victim, torch.device("cpu")).model, PUBLISHED["paper-faces"]
    first = torch.from_numpy(sources[0])
    basis = eigenbasis(first, clean_mesh(first[None], faces), published.frequencies)
    times = []
    for source, target in zip(torch.from_numpy(sources[:REPEATS]), torch.from_numpy(targets), strict=False):
        started = time.perf_counter()
        plain_attack(published, plain_loss(published, model, source, target, torch.from_numpy(faces)), source, basis)
        times.append(time.perf_counter() - started)
    return min(times)


if __name__ == "__main__":
    main()
