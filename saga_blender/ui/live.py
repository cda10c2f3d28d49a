"""Live mode: one result follows the panel, the source and the target."""

import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import bpy

from ..engine import session
from ..engine.runner import Runner, Task
from ..engine.scratch import scratch_folder
from ..errors import InputError, SagaError
from ..scene import results
from ..scene.shapes import Shape, find_object
from ..tasks.attacking import RESULT_FOLDER, attack_in
from .settings import ATTACK_SETTINGS, attack_inputs
from .status import redraw, show_error, status

BUSY_TICK, IDLE_TICK = 0.005, 0.02
# A young request is left to finish even if it is stale, or nothing would be shown during a drag.
STALE_SECONDS = 1.0
# Sculpting does not always tell the dependency graph.
SCULPT_SECONDS = 0.25

Inputs = tuple[Shape, Shape | None, dict[str, Any]]


class Live:
    """At most one request is under way. Changes in the meantime collapse into the next one."""

    def __init__(self, source: Any, result: Any) -> None:
        self.source_uid, self._result_uid = source.session_uid, result.session_uid
        self._scene_uid = bpy.context.scene.session_uid
        self.updates = 0
        self.touched = True
        self._settings: tuple[Any, ...] = ()
        self._digest = ""
        self._read_at = self._sent_at = 0.0
        self._runner: Runner[None] | None = None
        self._waiting: Inputs | None = None
        self._previous = ExitStack()
        self._warm_start: Path | None = None

    @property
    def busy(self) -> bool:
        return self._runner is not None or self._waiting is not None

    def step(self) -> bool:
        """False once there is nothing left to follow."""
        scene, source = bpy.context.scene, find_object(self.source_uid)
        if scene.session_uid != self._scene_uid or source is None or self._result() is None:
            return False
        try:
            self._notice_changes(scene, source)
            if self._runner and self._runner.step():
                self._runner = None
            if self._waiting and (self._runner is None or time.monotonic() > self._sent_at + STALE_SECONDS):
                self._drop_request()
                self._runner, self._waiting = session.start(self._update(*self._waiting)), None
                self._sent_at = time.monotonic()
                self._runner.step()
        except SagaError as error:
            self._drop_request()
            show_error(error)
        return True

    def start_over(self) -> None:
        """After an undo, the result may be older than the inputs."""
        self._drop_request()
        self.touched, self._digest = True, ""

    def close(self) -> None:
        self._drop_request()
        self._previous.close()

    def _drop_request(self) -> None:
        if self._runner:
            self._runner.close()
        self._runner = None

    def _result(self) -> Any:
        return next((r for r in results.results_in(bpy.context.scene) if r.session_uid == self._result_uid), None)

    def _notice_changes(self, scene: Any, source: Any) -> None:
        target = scene.saga.target
        settings = (target and target.session_uid, *(getattr(scene.saga, name) for name in ATTACK_SETTINGS))
        sculpting = bpy.context.mode == "SCULPT" and time.monotonic() > self._read_at + SCULPT_SECONDS
        if not (self.touched or sculpting or settings != self._settings):
            return
        self._settings = settings
        try:
            inputs = attack_inputs(scene, source)
        except SagaError:
            self._digest, self._waiting = "", None
            raise
        finally:
            # Reading can itself set off an update.
            self.touched, self._read_at = False, time.monotonic()
        digest = repr([inputs[0].digest(), inputs[1] and inputs[1].digest(), inputs[2]])
        if digest != self._digest:
            self._digest, self._waiting = digest, inputs

    def _update(self, source: Shape, target: Shape | None, options: dict[str, Any]) -> Task[None]:
        if options["preset"] == "stealth":
            options = options | {"warm_start": self._warm_start}
        with ExitStack() as stack:
            folder = stack.enter_context(scratch_folder())
            outcome = yield from attack_in(folder, source, target, options)
            if not results.can_update(result := self._result(), source):
                raise InputError(f"{result.name}: its meshes no longer match {source.name}; switch Live off and on")
            results.fill(result, outcome)
            self._previous.close()
            self._previous, self._warm_start = stack.pop_all(), folder / RESULT_FOLDER
        self.updates += 1
        show_error(None)


running: Live | None = None


def start(source: Any, result: Any) -> None:
    global running
    stop()
    running = Live(source, result)
    bpy.app.timers.register(tick)
    for handlers, handler in _handlers():
        handlers.append(handler)


def stop() -> None:
    global running
    if running:
        running.close()
        running = None
        for handlers, handler in _handlers():
            if handler in handlers:
                handlers.remove(handler)
        redraw()
    if bpy.app.timers.is_registered(tick):
        bpy.app.timers.unregister(tick)


def tick() -> float | None:
    if status.runner or bpy.app.is_job_running("RENDER"):
        return IDLE_TICK
    going_on = False
    try:
        going_on = running is not None and running.step()
    finally:
        if not going_on:
            stop()
    return None if running is None else BUSY_TICK if running.busy else IDLE_TICK


def _handlers() -> list[tuple[Any, Any]]:
    handlers = bpy.app.handlers
    changes = [(handlers.depsgraph_update_post, _on_update), (handlers.frame_change_post, _on_update)]
    return [*changes, (handlers.undo_post, _on_undo), (handlers.redo_post, _on_undo)]


def _on_update(scene: Any, depsgraph: Any) -> None:
    if running and depsgraph:
        watched = {running.source_uid, scene.saga.target and scene.saga.target.session_uid}
        if any(
            update.is_updated_geometry and update.id.original.session_uid in watched for update in depsgraph.updates
        ):
            running.touched = True


def _on_undo(*_: object) -> None:
    if running:
        running.start_over()
