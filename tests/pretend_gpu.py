"""A GPU made of CPU tensors, which keeps CUDA's rules: no mixing with the host's tensors, and no `.numpy()`.

It takes the engine down its CUDA branches and counts how often the host waits. It says nothing of CUDA's kernels.
"""

from types import SimpleNamespace

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

GPU, CPU = torch.device("cuda", 0), torch.device("cpu")
WAITS = {"item", "tolist", "cpu", "nonzero", "unique", "__bool__", "__int__", "__float__", "linalg_eigh", "linalg_svd"}
MAY_MIX = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "expand_as", "view_as"}
TORCH_WITH_A_GPU = SimpleNamespace(
    __version__=torch.__version__,
    device=torch.device,
    cuda=SimpleNamespace(
        is_available=lambda: True,
        device_count=lambda: 1,
        mem_get_info=lambda _: (2**30, 2**31),
        memory_reserved=lambda _: 0,
        memory_allocated=lambda _: 0,
    ),
)


def on_gpu(tensor):
    return getattr(tensor.untyped_storage(), "on_gpu", False)


def placed(result):
    for tensor in tree_leaves(result):
        if isinstance(tensor, Tensor):
            tensor.untyped_storage().on_gpu = True
    return result


def named_device(value):
    if isinstance(value, str) and value.startswith(("cuda", "cpu")):
        return torch.device(value)
    return value if isinstance(value, torch.device) else None


class PretendGpu(TorchFunctionMode):
    waits = 0

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        any_on_gpu = any(map(on_gpu, tensors))
        if name == "__get__" and any_on_gpu:
            known = {"device": GPU, "is_cpu": False, "is_cuda": True}
            return known.get(func.__self__.__name__) if func.__self__.__name__ in known else placed(func(*args))
        if name in ("device", "_parse_to"):
            return func(*args, **kwargs)
        self.waits += any_on_gpu and name in WAITS
        if any_on_gpu and name in ("numpy", "__array__"):
            raise TypeError("a tensor on the GPU cannot become an array")

        wanted = next(filter(None, map(named_device, (*args, *kwargs.values()))), CPU if name == "cpu" else None)
        if name in ("to", "type_as") and len(tensors) == 2:
            wanted = GPU if on_gpu(tensors[1]) else CPU
        if wanted is None and any_on_gpu and name not in MAY_MIX:
            self._check_one_device(name, args, tensors)
        to_gpu = any_on_gpu if wanted is None else wanted.type == "cuda"
        if to_gpu and kwargs.get("generator") is not None:
            raise RuntimeError(f"{name} on the GPU cannot use the host's generator")
        if wanted is not None and wanted.type == "cuda":
            args, kwargs = tree_map(lambda value: CPU if named_device(value) else value, (args, kwargs))
        result = func(*args, **kwargs)
        if wanted is not None and isinstance(result, Tensor) and on_gpu(result) != to_gpu:
            result = result.clone()
        return placed(result) if to_gpu and name not in MAY_MIX else result

    @staticmethod
    def _check_one_device(name, args, tensors):
        if name in ("__getitem__", "__setitem__"):
            # Indices may stay on the host, and plain slices take values from it.
            gathers = any(isinstance(leaf, Tensor) for leaf in tree_leaves(args[1]))
            mixed = gathers and not all(on_gpu(t) for t in (args[0], *args[2:]) if isinstance(t, Tensor) and t.dim())
        else:
            mixed = not all(on_gpu(tensor) for tensor in tensors if tensor.dim())
        if mixed:
            raise RuntimeError(f"{name} mixes tensors of the host and the GPU")
