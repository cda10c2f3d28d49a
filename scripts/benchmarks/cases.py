"""The data, pairs and victims that the SAGA benchmarks and tests attack."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from saga_engine import assets
from saga_engine.arrays import Array
from saga_engine.cache import cached_arrays
from saga_engine.files.datasets import read_dataset
from saga_engine.geometry.mesh import Dataset
from saga_engine.jobs.inputs import load_victim
from saga_engine.jobs.pairing import nearest_shapes
from saga_engine.models.mlp import MlpAutoencoder, initial_state
from saga_engine.models.victim import Victim


def load_dataset(name: str) -> Dataset:
    return assets.embedded_dataset(name) if name in assets.NAMES else read_dataset(Path(name))


def draw_pairs(dataset: Dataset, count: int, seed: int) -> tuple[Array, Array, Array]:
    """Random test shapes of trained classes, each with its nearest test shape of another class, and that class."""
    rng, shapes, labels = np.random.default_rng(seed), dataset.mesh.poses, dataset.labels
    classes = np.unique(labels[dataset.split == "train"])
    tested = np.flatnonzero((dataset.split == "test") & np.isin(labels, classes))
    chosen = np.resize(rng.permutation(tested), count)
    wanted = classes[(np.searchsorted(classes, labels[chosen]) + rng.integers(1, len(classes), count)) % len(classes)]
    sources, targets = shapes[chosen], np.empty((count, *shapes.shape[1:]), np.float32)
    for label in np.unique(wanted):
        targets[wanted == label] = nearest_shapes(sources[wanted == label], shapes[tested[labels[tested] == label]])
    return sources, targets, wanted


def named_victim(name: str, dataset: Dataset) -> Victim:
    """Any victim, or for `all-coordinates` an MLP that is trained so on the data set."""
    if name == "all-coordinates":
        return Victim(name, MlpAutoencoder(all_coordinates_state(dataset.mesh.poses[dataset.split == "train"])))
    return load_victim(name, torch.device("cpu"))


def all_coordinates_state(shapes: Array, steps: int = 3000) -> dict[str, Tensor]:
    """An MLP in the authors' layout, trained on all coordinates and not in principal ones."""
    stored = cached_arrays("all-coordinates", (shapes, steps), lambda: _train(torch.from_numpy(shapes), steps))
    return {name: torch.from_numpy(values) for name, values in stored.items()}


@torch.enable_grad()
def _train(shapes: Tensor, steps: int) -> dict[str, Array]:
    generator = torch.Generator().manual_seed(0)
    mean = shapes.mean(0)
    scale = 4 * (shapes - mean).std()
    state = initial_state(mean.numel(), generator)
    model = MlpAutoencoder(state).requires_grad_()
    adam = torch.optim.Adam(model.parameters(), fused=True)
    rate = torch.optim.lr_scheduler.OneCycleLR(adam, 6e-4, total_steps=steps)
    for _ in range(steps):
        batch = (shapes[torch.randint(len(shapes), (32,), generator=generator)] - mean) / scale
        adam.zero_grad()
        (100 * (model(batch) - batch).square().mean()).backward()
        adam.step()
        rate.step()
    state = dict(zip(state, (weight.detach() for weight in model.parameters()), strict=True))
    state["E_lins.0.weight"] /= scale
    state["E_lins.0.bias"] -= state["E_lins.0.weight"] @ mean.flatten()
    state["D_last.weight"] *= scale
    state["D_last.bias"] = state["D_last.bias"] * scale + mean.flatten()
    return {name: values.numpy() for name, values in state.items()}


def authors_state(model: MlpAutoencoder) -> dict[str, Tensor]:
    """A victim that was trained in principal coordinates, multiplied out into the authors' layout."""
    layers = [(layer.weight, layer.bias) for layer in model.modules() if isinstance(layer, torch.nn.Linear)]

    def chained(first: tuple[Tensor, Tensor], second: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        return second[0] @ first[0], second[0] @ first[1] + second[1]

    folded = [chained(*layers[:2]), *layers[2:-2], chained(*layers[-2:])]
    names = initial_state(3, torch.Generator())
    return dict(zip(names, (part.detach() for layer in folded for part in layer), strict=True))
