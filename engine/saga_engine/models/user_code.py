"""`path.py:function`: the only way in which a user's Python is ever run."""

import importlib.util
import sys
import traceback
from pathlib import Path

from saga_engine.cache import fingerprint
from saga_engine.errors import InputError


def is_factory(spec: str) -> bool:
    return spec.rpartition(":")[0].lower().endswith(".py")


def call_factory(spec: str) -> object:
    """Run the file as a module and return what its function returns."""
    file, _, name = spec.rpartition(":")
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise InputError(f"{file}: no such file")
    # As with `python path.py`, the file may import its neighbours.
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))
    module_spec = importlib.util.spec_from_file_location(f"saga_user_{fingerprint(path)}", path)
    assert module_spec is not None
    module = sys.modules[module_spec.name] = importlib.util.module_from_spec(module_spec)
    try:
        # Compiled afresh: cached bytecode would miss an edit made within the same second.
        exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
        if not callable(factory := getattr(module, name, None)):
            raise InputError(f"{file}: has no function {name!r}")
        return factory()
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"{spec}: {describe_failure(error, path)}") from error


def describe_failure(error: BaseException, path: Path | None = None) -> str:
    """An exception from a user's code in one line, with its place if that is in `path`."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename) == path]
    first_line = (str(error).strip().splitlines() or [""])[0]
    return f"{type(error).__name__}: {first_line}" + (f" (line {lines[-1]})" if lines else "")
