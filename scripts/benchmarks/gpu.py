"""Check a GPU's results against the CPU's, then time the paper's 5,500 pairs on it.

usage: python -m benchmarks.gpu [--device cuda] [--pairs 5500]
"""

import argparse
import sys
import time

import numpy as np
import torch

from benchmarks.cases import draw_pairs, load_dataset
from saga_engine.attacks.presets import PRESETS
from saga_engine.attacks.run import AttackResult, Pairs, attack_pairs
from saga_engine.device import choose_device
from saga_engine.jobs.inputs import load_victim

CHECKED_PAIRS, TOLERANCE = 16, 0.05


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--pairs", type=int, default=5500)
    options = parser.parse_args()
    device, heads = choose_device(options.device), load_dataset("heads")
    sources, targets, _ = draw_pairs(heads, options.pairs, 0)

    def attack(preset: str, count: int, place: torch.device) -> AttackResult:
        pairs = Pairs(sources[:count], targets[:count], heads.mesh.faces)
        return attack_pairs(PRESETS[preset], load_victim("heads", place), pairs, place)

    differences = []
    for preset in ("paper-faces", "stealth"):
        expected, found = (attack(preset, CHECKED_PAIRS, place).measures for place in (torch.device("cpu"), device))
        for name in ("source_distortion", "target_error", "shift"):
            differences.append(abs(found[name].mean() / expected[name].mean() - 1))
            print(f"{preset}: {name} differs from the CPU's by {differences[-1]:.2%}")
        started = time.perf_counter()
        attack(preset, options.pairs, device)
        print(f"{preset}: {options.pairs:,} pairs in {time.perf_counter() - started:.1f} s")
    sys.exit(0 if np.max(differences) < TOLERANCE else "The results differ.")


if __name__ == "__main__":
    main()
