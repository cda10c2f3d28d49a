"""Which victim is chosen, whether it may be loaded, and what the engine has said about it."""

import functools
from typing import Any

import bpy

from ..engine import session
from ..engine.client import Message
from ..engine.runner import Call, Runner, Task
from ..errors import InputError, SagaError
from ..outputs import absolute
from .status import redraw

POLL_SECONDS = 0.05

# A .blend file may name any victim. Those that can run code count only once the user has chosen them in that file.
_allowed: set[str] = set()
_known: dict[str, Message | SagaError] = {}
_look_ups: dict[str, Runner[None]] = {}


def named(settings: Any) -> str:
    if settings.victim != "FILE" or not settings.victim_file:
        return "" if settings.victim == "FILE" else settings.victim
    return str(absolute(settings.victim_file))


def needs_consent(settings: Any) -> bool:
    name = named(settings)
    # Windows sends the user's credentials to any network share that is merely looked at.
    plain_weights = name.endswith(".safetensors") and ".py:" not in name.lower() and not name.startswith("\\\\")
    return settings.victim == "FILE" and bool(name) and not plain_weights and name not in _allowed


def choose_file(settings: Any, victim: str) -> None:
    """Call this only for what the user has picked or confirmed."""
    if (settings.victim, settings.victim_file) != ("FILE", victim):
        settings.victim, settings.victim_file = "FILE", victim
    _allowed.add(named(settings))
    _known.pop(named(settings), None)


def chosen(settings: Any) -> str:
    """The only way by which a scene's victim reaches the engine."""
    if needs_consent(settings):
        raise InputError(f"{named(settings)}: loading this victim can run code; press Trust This Victim if you do")
    if not named(settings):
        raise InputError("No victim file is chosen: pick one, or train one")
    return named(settings)


def facts(settings: Any) -> Message | None:
    found = _known.get(named(settings))
    return found if isinstance(found, dict) else None


def failure(settings: Any) -> SagaError | None:
    found = _known.get(named(settings))
    return found if isinstance(found, SagaError) else None


def classes(settings: Any) -> list[str]:
    return (facts(settings) or {}).get("classes", [])


def class_items(settings: Any) -> list[tuple[str, str, str]]:
    return _items(tuple(classes(settings)), tuple((facts(settings) or {}).get("unseen_classes", [])))


@functools.cache
def _items(names: tuple[str, ...], unseen: tuple[str, ...]) -> list[tuple[str, str, str]]:
    """Cached because Blender keeps no reference to a menu's strings."""
    return [(name, f"{name} (unseen)" if name in unseen else name, "") for name in names]


def look_up(victim: str) -> Task[None]:
    if not isinstance(_known.get(victim), dict):
        _known[victim] = yield Call("victim", {"victim": victim})


def look_up_soon(settings: Any) -> None:
    """For the panel. As a side effect the engine is warm by the time that the user presses a button."""
    name = named(settings)
    if name and not needs_consent(settings) and name not in _known and name not in _look_ups:
        _look_ups[name] = session.start(look_up(chosen(settings)))
        if not bpy.app.timers.is_registered(_poll):
            bpy.app.timers.register(_poll)


def _poll() -> float | None:
    for name, runner in list(_look_ups.items()):
        try:
            if not runner.step():
                continue
        except SagaError as error:
            _known[name] = error
        del _look_ups[name]
        redraw()
    return POLL_SECONDS if _look_ups else None


def forget(consent: bool = False) -> None:
    """For a new engine, and with `consent` for another .blend file."""
    for runner in _look_ups.values():
        runner.close()
    _look_ups.clear()
    _known.clear()
    if consent:
        _allowed.clear()
    if bpy.app.timers.is_registered(_poll):
        bpy.app.timers.unregister(_poll)
