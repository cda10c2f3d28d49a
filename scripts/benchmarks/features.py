"""A request for each feature, on the files that rings.py writes."""

import importlib.util
from pathlib import Path
from typing import Any

from saga_engine import jobs
from saga_engine.jobs.caller import Summary
from saga_engine.jobs.requests import REQUESTS

Feature = tuple[str, dict[str, Any]]


def features(inputs: Path, out: Path) -> dict[str, Feature]:
    """By name, the job and its options."""
    victim, mesh = inputs / "victim.safetensors", inputs / "source.obj"
    pair = {"source": mesh, "target": inputs / "target.obj", "victim": victim, "out": out / "result"}
    many = pair | {"source": inputs / "sources.npz", "target": inputs / "targets.npz"}
    found: dict[str, Feature] = {
        "inspect": ("inspect", {"file": mesh}),
        "convert": ("convert", {"source": mesh, "out": out / "mesh.glb"}),
        "sample": ("sample", {"victim": victim, "out": out / "mesh.obj"}),
        "reconstruct": ("reconstruct", {"source": mesh, "victim": victim, "out": out / "mesh.ply"}),
        "stealth": ("attack", pair),
        "stealth-24": ("attack", many),
        "paper": ("attack", pair | {"preset": "paper-faces"}),
        "paper-24": ("attack", many | {"preset": "paper-faces"}),
        "train": ("train", {"dataset": inputs / "data.npz", "out": out / "victim.safetensors"}),
        "audit": (
            "audit",
            {"dataset": inputs / "data.npz", "victim": victim, "sources_per_class": 2, "out": out / "a"},
        ),
    }
    if importlib.util.find_spec("timm"):
        found["meshadv"] = ("meshadv", {"mesh": mesh, "target": "teapot", "out": out / "result"})
    return found


def run_job(job: str, options: dict[str, Any]) -> Summary:
    plain = {name: str(value) if isinstance(value, Path) else value for name, value in options.items()}
    return jobs.run(REQUESTS[job].from_options(plain))
