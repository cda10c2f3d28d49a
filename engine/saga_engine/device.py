"""Where the work runs."""

import torch

from saga_engine.errors import InputError


def choose_device(name: str) -> torch.device:
    """`auto` is CUDA when there is one, else the CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, index = name.partition(":")
    if name == "cpu":
        return torch.device("cpu")
    if kind != "cuda" or not (index or "0").isdigit():
        raise InputError(f"--device {name}: use auto, cpu, cuda or cuda:N")
    if int(index or 0) >= torch.cuda.device_count():
        raise InputError(f"--device {name}: torch {torch.__version__} sees {torch.cuda.device_count()} CUDA devices")
    return torch.device("cuda", int(index or 0))


def batch_size(device: torch.device, bytes_each: int, cpu_bytes: int) -> int:
    """How many items to work on at once: what fills `cpu_bytes` on a CPU, and half the free memory on a GPU."""
    if device.type != "cuda":
        return max(1, cpu_bytes // bytes_each)
    # What torch keeps for reuse is free too, though the driver counts it as taken.
    kept = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return max(1, (torch.cuda.mem_get_info(device)[0] + kept) // 2 // bytes_each)
