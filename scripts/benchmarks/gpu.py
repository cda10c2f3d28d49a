"""Check a GPU's results against the CPU's, feature by feature, then time the paper's 5,500 pairs on it.

usage: python -m benchmarks.gpu [--device cuda] [--pairs 5500]
"""

import argparse
import math
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import saga_engine
from benchmarks.cases import draw_pairs, load_dataset
from benchmarks.features import Feature, features, run_job
from benchmarks.rings import write_rings
from saga_engine.device import choose_device

VERTICES, TOLERANCE = 1500, 0.05
# Which figures are compared, and for two jobs the part of the summary that holds them.
PARTS = {"attack": "mean", "audit": "targeted"}
FIGURES = {
    "attack": ("source_distortion", "target_error", "shift"),
    "reconstruct": ("residual",),
    "train": ("validation_error",),
    "audit": ("value",),
    "meshadv": ("success",),
}


def checked_features(folder: Path) -> dict[str, Feature]:
    found = features(folder, folder)
    stealth, train = found["stealth-24"][1], found.pop("train")[1]
    return {
        name: feature for name, feature in found.items() if feature[0] in FIGURES and name not in ("stealth", "paper")
    } | {
        "latent-24": ("attack", stealth | {"mode": "latent"}),
        **{
            arch: ("train", train | {"arch": arch, "steps": 100, "out": folder / "new.safetensors"})
            for arch in ("mlp", "coma")
        },
    }


def agreements(folder: Path, device: str) -> Iterator[bool]:
    for name, (job, options) in checked_features(folder).items():
        summaries = []
        for run, place in enumerate(("cpu", device)):
            # A cache of its own, or the device would be handed the CPU's work.
            os.environ["SAGA_CACHE"] = str(folder / f"cache-{run}")
            summary = run_job(job, options | {"device": place, "overwrite": True})
            summaries.append(summary[PARTS[job]] if job in PARTS else summary)
        for figure in FIGURES[job]:
            expected, found = (float(summary[figure]) for summary in summaries)
            print(f"{name}: {figure} is {found:.4g}, and {expected:.4g} on the CPU", flush=True)
            yield math.isclose(found, expected, rel_tol=TOLERANCE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--pairs", type=int, default=5500)
    given = parser.parse_args()
    choose_device(given.device)
    with tempfile.TemporaryDirectory() as folder:
        write_rings(Path(folder), VERTICES, 0, None)
        differing = sum(not agrees for agrees in agreements(Path(folder), given.device))
        heads = load_dataset("heads")
        sources, targets = map(heads.mesh.moved, draw_pairs(heads, given.pairs, 0)[:2])
        for preset in ("paper-faces", "stealth"):
            started = time.perf_counter()
            saga_engine.attack(sources, targets, victim="heads", preset=preset, device=given.device)
            print(f"{preset}: {given.pairs:,} pairs in {time.perf_counter() - started:.1f} s")
    sys.exit(f"{differing} figures differ from the CPU's." if differing else 0)


if __name__ == "__main__":
    main()
