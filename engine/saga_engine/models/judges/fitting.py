"""The training loop that both judges share."""

import math
from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn

WARM_UP = 0.1


def seeded(make: Callable[[], nn.Module], seed: int, device: torch.device) -> nn.Module:
    """A new network whose weights depend on the seed alone."""
    with torch.random.fork_rng(devices=[]), torch.device("cpu"):
        torch.default_generator.manual_seed(seed)
        return make().to(device)


def descend(network: nn.Module, batch: Callable[[], tuple[Tensor, Tensor]], steps: int, rate: float) -> Iterator[int]:
    """Lower the cross entropy of batches of inputs and labels, and yield the count of steps after each."""
    optimizer = torch.optim.Adam(network.parameters(), fused=True)
    for step in range(steps):
        done = step / steps
        optimizer.param_groups[0]["lr"] = rate * min(0.02 + done / WARM_UP, 1) * (1 + math.cos(math.pi * done)) / 2
        optimizer.zero_grad()
        inputs, labels = batch()
        with torch.enable_grad():
            nn.functional.cross_entropy(network(inputs), labels).backward()
        optimizer.step()
        yield step + 1
