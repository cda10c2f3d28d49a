import json
from types import SimpleNamespace

import numpy as np
import pytest

from saga_engine import jobs
from saga_engine.jobs.requests import AuditRequest, TrainRequest

# Names that a page or a spreadsheet would run, were they not kept as text.
NAMES = np.array(['=HYPERLINK("x")', "<script>alert(1)</script>", "$\\plain, 猫$", "stranger"])
SIDE = 10


def hills(seed=0):
    """A sheet whose class is the place of its hill. The last class is all in the test split."""
    rng, (x, y) = np.random.default_rng(seed), np.mgrid[-1 : 1 : SIDE * 1j, -1.2 : 1.2 : SIDE * 1j].reshape(2, -1)
    corner = np.arange(SIDE * SIDE).reshape(SIDE, SIDE)[:-1, :-1].ravel()
    faces = np.concatenate([corner[:, None] + [0, SIDE, 1], corner[:, None] + [1, SIDE, SIDE + 1]])
    labels = np.arange(4).repeat(40)
    centres = 0.5 * np.array([[1, 1], [-1, 1], [0, -1], [0, 0]])[labels]
    heights = 0.2 * np.exp(-2 * ((x - centres[:, :1]) ** 2 + (y - centres[:, 1:]) ** 2)) - 0.2 * (x * x + y * y)
    heights += rng.normal(0, 0.015, (len(labels), 3)) @ np.stack([x * y, x * x, y * y])
    vertices = np.stack(np.broadcast_arrays(x, y, heights), axis=2) + rng.normal(0, 0.001, (len(labels), len(x), 3))
    split = np.where(labels == 3, "test", np.tile(["train"] * 24 + ["val"] * 8 + ["test"] * 8, 4))
    return {"vertices": vertices.astype(np.float32), "faces": faces, "labels": NAMES[labels], "split": split}


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    """A data set, its victim, and the options of a quick audit."""
    folder = tmp_path_factory.mktemp("audit")
    dataset, victim, arrays = folder / "hills.npz", folder / "hills.safetensors", hills()
    np.savez(dataset, **arrays)
    jobs.run(TrainRequest(dataset=dataset, out=victim, steps=400))
    options = {"dataset": dataset, "victim": victim, "sources_per_class": 2, "study_sources": 1, "training_steps": 60}
    return SimpleNamespace(folder=folder, arrays=arrays, options=options, names=NAMES.tolist())


@pytest.fixture(scope="session")
def audit(small):
    """Run an audit; gives its summary, with report.json under `json`."""

    def run(out, caller=None, **changes):
        summary = jobs.run(AuditRequest(out=out, **small.options | changes), caller)
        return summary | {"json": json.loads((out / "report.json").read_text(encoding="utf-8"))}

    return run
