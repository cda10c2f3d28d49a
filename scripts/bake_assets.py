"""Make the embedded shapes and train their victims. Needs the `bake` extra.

usage: python scripts/bake_assets.py [heads] [bodies] [primitives]
"""

import sys
from dataclasses import replace

import numpy as np
import torch

from baking import bodies, heads, primitives
from saga_engine import assets
from saga_engine.files.victim_file import write_victim
from saga_engine.jobs.train import train_victim
from saga_engine.models.training import Plan
from saga_engine.progress import silent

MAKERS = {"heads": heads.make, "bodies": bodies.make, "primitives": primitives.make}
# The sphere comes back as a cube, and still looks like a sphere, only from a victim that sees all coordinates.
PLANS = {"heads": Plan(), "bodies": Plan(), "primitives": Plan(schedule="paper", steps=8000)}
OUTER_LAYERS = {"fast": ("model.axes",), "paper": ("model.E_lins.0.weight", "model.D_last.weight")}


def bake(name: str) -> None:
    np.savez_compressed(assets.FOLDER / f"{name}.npz", **MAKERS[name](np.random.default_rng(0)))  # type: ignore[arg-type, unused-ignore]
    victim = train_victim(assets.embedded_dataset(name), PLANS[name], 0, torch.device("cpu"), silent)[0]
    # The shape model stands in for the samples.
    victim = replace(victim, samples=victim.samples[:0], sample_labels=victim.sample_labels[:0])
    write_victim(assets.FOLDER / f"{name}.safetensors", victim, compact=("basis", *OUTER_LAYERS[PLANS[name].schedule]))
    print(name, dict(victim.training))


if __name__ == "__main__":
    for chosen in sys.argv[1:] or MAKERS:
        bake(chosen)
