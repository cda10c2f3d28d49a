"""How fast the add-on feels: python scripts/benchmarks/addon.py

It runs on the bpy module and calls the steps that Blender's timers call, so the viewport's drawing is not included.
"""

import argparse
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import bpy
import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

import saga_blender
from saga_blender.engine import session
from saga_blender.engine.scratch import scratch_folder
from saga_blender.scene import figure, results
from saga_blender.scene.colours import MAPS
from saga_blender.scene.outcome import CONTEXT, RESULTS, Outcome
from saga_blender.scene.shapes import read_shape
from saga_blender.ui import live
from saga_blender.ui.attack_operators import attack_active
from saga_blender.ui.status import status
from saga_blender.ui.task_operator import TICK_SECONDS


def timed(action: Callable[[], Any], seconds: list[float]) -> Any:
    """Time the action together with the scene update that it causes."""
    start = time.perf_counter()
    value = action()
    bpy.context.view_layer.update()  # type: ignore[union-attr]
    seconds.append(time.perf_counter() - start)
    return value


def attack_blocks() -> list[float]:
    """The steps of one press of Attack, from a cold engine."""
    session.stop()
    runner, blocks = session.start(attack_active(bpy.context, evolution=False)), list[float]()
    while not timed(runner.step, blocks):
        time.sleep(TICK_SECONDS)
    return blocks


def slider(settings: Any, changes: int) -> tuple[list[float], list[float]]:
    """The time from each change of Strength to its result, and the steps on the way."""
    latencies, blocks = list[float](), list[float]()
    for strength in 0.6 + 0.4 * np.cos(np.linspace(0, 2 * np.pi, changes + 1)):
        assert live.running
        updates, start = live.running.updates, time.perf_counter()
        settings.strength = strength
        # On average, a change waits half of an idle tick to be noticed.
        pause = live.IDLE_TICK / 2
        while live.running.updates == updates:
            time.sleep(pause)
            pause = timed(live.tick, blocks)
            if status.error:
                raise status.error
        latencies.append(time.perf_counter() - start)
    return latencies[1:], blocks


def exchange(grid: Any, summary: dict[str, Any], two_rows: bool) -> float:
    """Export the grid as source and target, and import a result of its size. No engine is involved."""
    seconds = list[float]()
    with scratch_folder() as folder:
        for name in ("source", "target"):
            timed(lambda name=name: read_shape(grid).save(folder / f"{name}.npz"), seconds)  # type: ignore[misc]
        shape = read_shape(grid)
        values = np.random.default_rng(0).random(len(shape.vertices), np.float32)
        details: dict[str, Any] = {f"{role}_{name}": values for role in RESULTS for name in MAPS}
        stacks: dict[str, Any] = dict.fromkeys(RESULTS, shape.vertices[None])
        np.savez(folder / "details.npz", **details, **dict.fromkeys(CONTEXT, shape.vertices))  # type: ignore[arg-type, unused-ignore]
        np.savez(folder / "result.npz", **stacks)
        timed(lambda: figure.add_result(shape, Outcome.load(folder, summary, shape), two_rows), seconds)
    return sum(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--changes", type=int, default=30, help="how many slider changes to time")
    changes = parser.parse_args().changes
    os.environ.setdefault("SAGA_PYTHON", sys.executable)
    operators: Any = bpy.ops
    context: Any = bpy.context
    operators.wm.read_homefile(use_empty=True)
    saga_blender.register()
    try:
        operators.saga.add_sample()
        blocks = attack_blocks()
        operators.saga.live()
        latencies, live_blocks = slider(context.scene.saga, changes)
        live.stop()
        summary = results.summary_of(results.current_result(context))
        operators.mesh.primitive_grid_add(x_subdivisions=399, y_subdivisions=249)
        grid = context.object
        figures = {
            f"Slider change to result on heads, median of {changes}": statistics.median(latencies),
            "Slider change to result on heads, slowest": max(latencies),
            "Longest block during Attack": max(blocks),
            "Longest block in live mode": max(live_blocks),
            "Export plus import at 100,000 vertices": exchange(grid, summary, two_rows=False),
            "The same as a two-row figure": exchange(grid, summary, two_rows=True),
        }
    finally:
        saga_blender.unregister()
    for name, seconds in figures.items():
        print(f"{name:<50}{1000 * seconds:8.0f} ms")


if __name__ == "__main__":
    main()
