"""The request to train a victim."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from saga_engine.jobs.options import REQUIRED, option
from saga_engine.jobs.requests.shared import Computes, Writes


@dataclass(frozen=True, kw_only=True)
class TrainRequest(Computes, Writes):
    """Train an autoencoder on registered meshes. An interrupted run goes on where it stopped."""

    job = "train"
    dataset: str = option(REQUIRED, "A folder or file of registered meshes, or an embedded set.", positional=True)
    out: Path = option(REQUIRED, "The .safetensors file to write.")
    arch: Literal["mlp", "coma"] = option("mlp", "The paper's MLP, or the CoMA convolutional autoencoder.")
    schedule: Literal["fast", "paper"] = option("fast", "paper is the published schedule, which takes hours.")
    steps: int | None = option(None, "The number of training steps, in place of the schedule's.", low=1)
    template: Path | None = option(None, "The mesh that gives a .npy data set its faces.")
    augment: int = option(0, "Add this many smoothly deformed copies of each training shape.", low=0, high=1000)
    seed: int = option(0, "The seed of the weights and the batches.", low=0, high=2**31)
