"""The least time that a job could take here: its matrix arithmetic, or the bytes of its files, at the best rate."""

import math
import sys
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from unittest import mock

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import flop_registry

from benchmarks.features import run_job
from benchmarks.processes import timed
from saga_engine.linalg.dense_map import linear

SIDE, COPIED_BYTES = 2048, 2**28


@dataclass(frozen=True)
class Machine:
    flops_per_second: float
    bytes_per_second: float
    torch_import_seconds: float

    @classmethod
    @torch.no_grad()
    def measured(cls) -> Self:
        matrix, (source, copy) = torch.randn(SIDE, SIDE), torch.ones(2, COPIED_BYTES, dtype=torch.uint8)
        return cls(
            2 * SIDE**3 / _best(lambda: linear(matrix, matrix)),
            2 * COPIED_BYTES / _best(lambda: copy.copy_(source)),
            min(timed(sys.executable, "-c", "import os, torch; os._exit(0)").seconds for _ in range(3)),
        )

    def __str__(self) -> str:
        return (
            f"{torch.get_num_threads()} threads, {self.flops_per_second / 1e9:.0f} GFLOP/s in float32, "
            f"{self.bytes_per_second / 1e9:.0f} GB/s; importing torch takes {self.torch_import_seconds:.2f} s"
        )

    def floor(self, job: str, options: dict[str, Any]) -> float:
        """Runs the job, to count its dense products. Sparse ones, factorisations and start-up count as free."""
        # The counter sees only its own thread.
        with _FlopCounter() as counter, mock.patch("saga_engine.attacks.run.MAX_LANES", 1):
            run_job(job, options)
        paths = [path for path in options.values() if isinstance(path, Path)]
        size = sum(file.stat().st_size for path in paths for file in (path, *path.glob("*")) if file.is_file())
        return max(counter.flops / self.flops_per_second, size / self.bytes_per_second)


def _best(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, number=1, repeat=8))


class _FlopCounter(TorchDispatchMode):
    """torch's own counter hooks into modules, which breaks `autograd.grad`."""

    flops = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        if func.overloadpacket in flop_registry:
            self.flops += flop_registry[func.overloadpacket](*args, **kwargs or {}, out_val=result)
        elif func.namespace == "mkldnn" and "pointwise" in func.name():
            self.flops += 2 * result.numel() * math.prod(args[1].shape[1:])
        return result
