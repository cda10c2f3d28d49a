"""`path.py:function`: the only way in which a user's Python is ever run."""

import importlib.util
import sys
import traceback
from contextlib import chdir
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map_only

from saga_engine.cache import fingerprint
from saga_engine.errors import InputError

# The folder that was last put on the import path, and the modules that had been imported by then.
_lent: dict[Path, set[str]] = {}


def is_factory(spec: str) -> bool:
    return spec.rpartition(":")[0].lower().endswith(".py")


def call_factory(spec: str) -> object:
    """Run the file as a module and return what its function returns."""
    file, _, name = spec.rpartition(":")
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise InputError(f"{file}: no such file")
    _import_from(path.parent)
    module_spec = importlib.util.spec_from_file_location(f"saga_user_{fingerprint(path)}", path)
    assert module_spec is not None
    module = sys.modules[module_spec.name] = importlib.util.module_from_spec(module_spec)
    try:
        # The code may change the working folder, on which the request's other paths depend.
        with chdir("."):
            # Compiled afresh: cached bytecode would miss an edit made within the same second.
            exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
            if not callable(factory := getattr(module, name, None)):
                raise InputError(f"{file}: has no function {name!r}")
            return factory()
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"{spec}: {describe_failure(error, path)}") from error


def _import_from(folder: Path) -> None:
    """As with `python path.py`, the file may import its neighbours, and gets them as they are now.

    A running engine would otherwise keep a `model.py` from before an edit, or from another victim's folder.
    """
    for earlier, known in list(_lent.items()):
        for name in set(sys.modules) - known:
            top = name.partition(".")[0]
            if top not in known and _is_source(sys.modules[name], earlier / top):
                del sys.modules[name]
        if str(earlier) in sys.path:
            sys.path.remove(str(earlier))
    _lent.clear()
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
        _lent[folder] = set(sys.modules)
    importlib.invalidate_caches()


def _is_source(module: object, place: Path) -> bool:
    """Whether it is the Python file of that name, or part of that package. Compiled modules cannot be loaded again."""
    # Asking a lazy module for an attribute would load it.
    attributes = getattr(module, "__dict__", {})
    if (file := attributes.get("__file__")) is None:
        return place.is_dir() and "__path__" in attributes
    return str(file).endswith(".py") and (Path(file) == place.with_suffix(".py") or Path(file).is_relative_to(place))


def describe_failure(error: BaseException, path: Path | None = None) -> str:
    """An exception from a user's code in one line, with its place if that is in `path`."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename) == path]
    first_line = (str(error).strip().splitlines() or [""])[0]
    return f"{type(error).__name__}: {first_line}" + (f" (line {lines[-1]})" if lines else "")


def moved_to(module: nn.Module, device: torch.device) -> nn.Module:
    """Unlike `Module.to`, it also moves tensors that are plain attributes, as mesh networks keep their operators."""

    def is_elsewhere(value: object) -> bool:
        return isinstance(value, Tensor) and value.device != device

    for part in module.to(device).modules():
        for name, value in vars(part).items():
            if any(map(is_elsewhere, tree_leaves(value))):
                vars(part)[name] = tree_map_only(Tensor, lambda tensor: tensor.to(device), value)
    return module
