"""Without a GPU, the nearest check of the CUDA path: for the engine's own code, the default device is `meta`.

A tensor made there holds no data and mixes with no other, so any test that meets one fails.
"""

import sys

from torch.overrides import TorchFunctionMode
from torch.utils._device import _device_constructors


class MetaByDefault(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if func in _device_constructors() and kwargs.get("device") is None:
            caller = sys._getframe(1).f_globals["__name__"]
            kwargs = kwargs | ({"device": "meta"} if caller.startswith("saga_engine") else {})
        return func(*args, **kwargs)
