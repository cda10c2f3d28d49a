"""The base of every operator that waits for the engine."""

from typing import Any

import bpy

from ..engine import session
from ..engine.runner import Task
from ..errors import SagaError
from .status import cancel_task, redraw, show_error, status

TICK_SECONDS = 0.02


class TaskOperator(bpy.types.Operator):
    """Runs `task`: from a button between Blender's events, with progress and Esc; from a script straight through.

    One such operator runs at a time. A task that changes the scene does so after its last `yield`, so that a failure
    leaves nothing behind and a success is one undo step.
    """

    bl_options = {"UNDO"}  # noqa: RUF012

    def task(self, context: Any) -> Task[str | None]:
        """Returns a line for the status bar. `context` is good until the first `yield`; then use `bpy.context`."""
        raise NotImplementedError

    @classmethod
    def poll(cls, context: Any) -> bool:
        if status.runner:
            cls.poll_message_set("SAGA is busy; Esc cancels")
        return status.runner is None

    def execute(self, context: Any) -> set[Any]:
        show_error(None)
        try:
            return self._succeed(session.run(self.task(context)))
        except SagaError as error:
            show_error(error)
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}

    def invoke(self, context: Any, event: Any) -> set[Any]:
        show_error(None)
        self._runner = status.runner = session.start(self.task(context))
        self._timer = context.window_manager.event_timer_add(TICK_SECONDS, window=context.window)
        if outcome := self._step(context):
            return outcome
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Any, event: Any) -> set[Any]:
        if status.runner is not self._runner or (event.type == "ESC" and event.value == "PRESS"):
            self.cancel(context)
            self.report({"INFO"}, "Cancelled")
            return {"CANCELLED"}
        if event.type != "TIMER" or self._user_is_mid_action(context):
            return {"PASS_THROUGH"}
        return self._step(context) or {"PASS_THROUGH"}

    def cancel(self, context: Any) -> None:
        """Blender also calls this when another file is opened, and when it quits."""
        context.window_manager.event_timer_remove(self._timer)
        if status.runner is self._runner:
            cancel_task()

    def _user_is_mid_action(self, context: Any) -> bool:
        """An undo step in the middle of a move or a stroke would record half of it."""
        running = (operator.bl_idname for operator in context.window.modal_operators if operator)
        return any(name.startswith(("TRANSFORM_OT", "SCULPT_OT", "PAINT_OT")) for name in running)

    def _step(self, context: Any) -> set[Any] | None:
        shown, ended = self._runner.progress, True
        try:
            ended = self._runner.step()
        except SagaError as error:
            show_error(error)
            # A warning, because an error would open a pop-up over the panel that already shows it.
            self.report({"WARNING"}, str(error))
            return {"CANCELLED"}
        finally:
            if ended:
                self.cancel(context)
        if self._runner.progress != shown:
            redraw()
        return self._succeed(self._runner.value) if ended else None

    def _succeed(self, message: str | None) -> set[Any]:
        if message:
            self.report({"INFO"}, message)
        return {"FINISHED"}
