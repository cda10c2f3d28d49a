"""What the panels show about the running task and the last failure. None of it is saved."""

import sys
import textwrap
from dataclasses import dataclass
from typing import Any

import bpy

from ..engine.runner import Runner
from ..errors import SagaError

CHARACTER_PIXELS = 6.3
MARGIN_PIXELS = 62


@dataclass
class Status:
    runner: Runner[Any] | None = None
    error: SagaError | None = None


status = Status()


def redraw() -> None:
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            for region in area.regions:
                if (area.type, region.type) in (("VIEW_3D", "UI"), ("PREFERENCES", "WINDOW")):
                    region.tag_redraw()


def show_error(error: SagaError | None) -> None:
    status.error = error
    if error and error.details:
        print(error.details, file=sys.stderr)
    redraw()


def cancel_task() -> None:
    """The operator that runs the task ends at its next event."""
    if status.runner:
        status.runner.close()
        status.runner = None
        redraw()


def draw_text(layout: Any, context: Any, text: str, icon: str = "NONE") -> None:
    """A label that wraps."""
    pixels = context.region.width / context.preferences.system.ui_scale - MARGIN_PIXELS - (20 if icon != "NONE" else 0)
    column = layout.column(align=True)
    column.scale_y = 0.8
    for number, line in enumerate(textwrap.wrap(text, max(12, int(pixels / CHARACTER_PIXELS)))):
        column.label(text=line, icon="BLANK1" if number and icon != "NONE" else icon, translate=False)


def draw_status(layout: Any, context: Any) -> None:
    """The progress bar with its cancel button, or the last error."""
    if status.runner:
        row = layout.row(align=True)
        row.progress(text=status.runner.progress.stage, factor=status.runner.progress.fraction)
        row.operator("saga.cancel", text="", icon="X")
    elif status.error:
        box = layout.box()
        text = box.column()
        text.alert = True
        draw_text(text, context, str(status.error), "ERROR")
        if status.error.details:
            box.operator("saga.copy_error", icon="COPYDOWN")
