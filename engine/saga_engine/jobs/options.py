"""Options, declared once on a request's fields. The command line and the worker both read them from there."""

import dataclasses
import math
import types
import typing
from collections.abc import Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from saga_engine.errors import InputError

REQUIRED: Any = dataclasses.MISSING


def option(
    default: Any, help: str, *, positional: bool = False, low: float | None = None, high: float | None = None
) -> Any:
    """A request's field. `low` and `high` are inclusive bounds."""
    return dataclasses.field(default=default, metadata={"help": help, "positional": positional, "range": (low, high)})


@dataclasses.dataclass(frozen=True, kw_only=True)
class Request:
    """What a user asks for. `job` names the module in `saga_engine.jobs` whose `run` does it."""

    job: ClassVar[str]

    def __post_init__(self) -> None:
        hints = typing.get_type_hints(type(self))
        for field in dataclasses.fields(self):
            value = _checked(getattr(self, field.name), hints[field.name], field)
            object.__setattr__(self, field.name, value)

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> Self:
        fields = {field.name: field for field in dataclasses.fields(cls)}
        if unknown := sorted(options.keys() - fields.keys()):
            raise InputError(f"{cls.job} has no option {unknown[0]}")
        if missing := [name for name, field in fields.items() if field.default is REQUIRED and name not in options]:
            raise InputError(f"{cls.job} needs the option {missing[0]}")
        return cls(**options)


def _checked(value: Any, hint: Any, field: "dataclasses.Field[Any]") -> Any:
    """The value in its declared type, which is a plain type, a Literal, or either of them or None."""
    flag = "--" + field.name.replace("_", "-")
    if typing.get_origin(hint) in (types.UnionType, typing.Union):
        if value is None:
            return None
        hint = typing.get_args(hint)[0]
    if typing.get_origin(hint) is Literal:
        if value not in typing.get_args(hint):
            raise InputError(f"{flag} {value}: choose one of {', '.join(map(str, typing.get_args(hint)))}")
        return value
    accepted: Any = {Path: (str, Path), str: (str, Path), float: Real, int: Integral}.get(hint, hint)
    if not isinstance(value, accepted) or (isinstance(value, bool) and hint is not bool):
        raise InputError(f"{flag} {value!r}: expected a value of type {hint.__name__}")
    if hint is float and not math.isfinite(value):
        raise InputError(f"{flag} {value}: must be a finite number")
    low, high = field.metadata["range"]
    if (low is not None and not value >= low) or (high is not None and not value <= high):
        raise InputError(f"{flag} {value}: must be " + (f"at least {low}" if high is None else f"from {low} to {high}"))
    return hint(value)
