"""Runs inside Blender, and works it through xdotool. The story yields whenever Blender should handle its events."""

import importlib
import os
import signal
import subprocess
import sys
import time
import traceback
from pathlib import Path

import bpy
import numpy as np

ZIP, FOLDER, PREFERENCE, PYTHON = sys.argv[sys.argv.index("--") + 1 :]
ADDON = "bl_ext.user_default.saga"
HEIGHT = 800


def addon(module):
    return importlib.import_module(f"{ADDON}.{module}")


def window():
    return bpy.context.window_manager.windows[0]


def viewport():
    return next(area for area in window().screen.areas if area.type == "VIEW_3D")


def region(kind):
    return next(region for region in viewport().regions if region.type == kind)


def inside(kind="WINDOW"):
    return bpy.context.temp_override(window=window(), area=viewport(), region=region(kind))


def xdotool(*arguments):
    subprocess.run(["xdotool", *map(str, arguments)], check=True)
    for _ in range(3):
        yield


def until(condition, seconds=40):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        yield


def hovered():
    """The operator or the property under the pointer."""
    with inside("UI"):
        if bpy.ops.ui.copy_python_command_button.poll():
            bpy.ops.ui.copy_python_command_button()
            return bpy.context.window_manager.clipboard
        return bpy.context.property[1] if bpy.context.property else ""


def point_at(name, across=0.3):
    sidebar = region("UI")
    x, top = int(sidebar.x + across * sidebar.width), HEIGHT - sidebar.y - sidebar.height
    for y in 2 * list(range(top + 40, top + 400, 14)):
        yield from xdotool("mousemove", x, y)
        if name in hovered():
            return x, y
    raise AssertionError(f"the sidebar has no {name}")


def click(name, across=0.3):
    yield from point_at(name, across)
    yield from xdotool("click", 1)


def press(*keys):
    yield from xdotool("mousemove", 300, 600)
    yield from xdotool("mousemove", 302, 602)
    yield from xdotool("key", *keys)


def screenshot(name):
    yield from xdotool("mousemove", 300, 700)
    photograph(name)


def photograph(name):
    if folder := os.environ.get("SAGA_SCREENSHOTS"):
        area = viewport()
        crop = f"{area.width}x{area.height}+{area.x}+{HEIGHT - area.y - area.height}"
        screen = subprocess.run(["xwd", "-root", "-silent"], capture_output=True, check=True).stdout
        command = ["convert", "xwd:-", "-crop", crop, "+repage", "-strip", f"PNG24:{folder}/blender-{name}.png"]
        subprocess.run(command, input=screen, check=True)


def status():
    return addon("ui.status").status


def finished(seconds=40):
    yield from until(lambda: status().runner is None, seconds)
    assert status().error is None, f"{status().error}\n{status().error.details}"


def results():
    return [obj for obj in bpy.data.objects if obj.name.endswith("adversarial")]


def points(obj):
    return addon("scene.shapes").positions(obj.data)


def open_sidebar():
    viewport().spaces.active.show_region_ui = True
    yield from press("shift")
    region("UI").active_panel_category = "SAGA"
    region("UI").tag_redraw()
    yield


def install():
    yield from press("Escape")
    with inside():
        bpy.ops.extensions.package_install_files(filepath=ZIP, repo="user_default", enable_on_install=True)
    yield from open_sidebar()
    yield from screenshot("set-up")
    setattr(bpy.context.preferences.addons[ADDON].preferences, PREFERENCE, PYTHON)
    if PREFERENCE == "base_python":
        yield from click("use_online_access")
        yield from click("saga.set_up_engine")
        assert status().runner
        yield from finished(600)
        assert FOLDER in str(addon("ui.preferences").report["interpreter"])


def attack():
    yield from click("saga.add_sample")
    yield from until(lambda: "saga_class" in bpy.context.view_layer.objects.active)
    yield from click("saga.attack")
    yield from finished()
    assert len(results()) == 1
    assert viewport().spaces.active.shading.color_type == "VERTEX"
    yield from screenshot("attack")
    count = len(bpy.data.objects)
    yield from press("ctrl+z")
    yield from until(lambda: len(bpy.data.objects) == 4, 10)
    yield from press("ctrl+shift+z")
    yield from until(lambda: len(bpy.data.objects) == count, 10)


def drag_and_sculpt():
    live = addon("ui.live")
    yield from click("saga.live", across=0.7)
    yield from until(lambda: live.running and live.running.updates)
    full = results()[0]["saga_shift"]
    x, y = yield from point_at("strength", across=0.8)
    yield from xdotool("mousedown", 1)
    for step in range(1, 9):
        yield from xdotool("mousemove", x - 12 * step, y)
    yield from until(lambda: results()[0]["saga_shift"] < 0.95 * full)
    yield from xdotool("mouseup", 1)
    yield from until(lambda: not live.running.busy)
    assert (len(results()), status().error) == (1, None)
    bpy.context.scene.saga.shown_map = "shift"
    yield from screenshot("live")
    yield from press("ctrl+z")
    yield from until(lambda: bpy.context.scene.saga.strength == 1 and results()[0]["saga_shift"] > 0.95 * full)

    for mode, change in (("EDIT", move_all), ("SCULPT", stroke)):
        yield from until(lambda: not live.running.busy)
        before = points(results()[0])
        with inside():
            bpy.ops.object.mode_set(mode=mode)
        yield from change()
        yield from until(lambda before=before: np.abs(points(results()[0]) - before).max() > 1e-4)
        with inside():
            bpy.ops.object.mode_set(mode="OBJECT")
    yield from until(lambda: not live.running.busy)


def move_all():
    yield from press("a", "g", "z", 0, "period", 0, 0, 2, "Return")


def stroke():
    if bpy.context.tool_settings.sculpt.brush is None:
        # Some builds come without brushes.
        bpy.data.brushes.new("Story", mode="SCULPT").asset_mark()
        yield from press("shift")
        with inside():
            bpy.ops.brush.asset_activate(asset_library_type="LOCAL", relative_asset_identifier="Brush/Story")
    addon("scene.placement").look_at([bpy.context.view_layer.objects.active])
    yield from xdotool("mousemove", 380, 380)
    yield from xdotool("mousedown", 1)
    for x in (400, 420, 440):
        yield from xdotool("mousemove", x, 380)
    yield from xdotool("mouseup", 1)


def save_and_reopen():
    path = str(Path(FOLDER) / "story.blend")
    before, verdict = points(results()[0]), results()[0]["saga_verdict"]
    with inside():
        bpy.ops.wm.save_as_mainfile(filepath=path)
    yield from held_attack()
    with inside():
        bpy.ops.wm.open_mainfile(filepath=path)
    yield
    os.kill(engine_pid(), signal.SIGCONT)
    assert (status().runner, addon("ui.live").running) == (None, None)
    [adversarial] = results()
    assert np.array_equal(points(adversarial), before)
    assert adversarial["saga_verdict"] == verdict
    yield from until(lambda: addon("ui.victims").facts(bpy.context.scene.saga))


def engine_pid():
    return addon("engine.session").engine().pid


def held_attack():
    """Start an attack that lasts for as long as the story likes."""
    os.kill(engine_pid(), signal.SIGSTOP)
    with inside():
        bpy.ops.saga.attack("INVOKE_DEFAULT", True)
    yield
    assert status().runner


def mishaps():
    yield from held_attack()
    yield from press("Escape")
    yield from finished(10)
    os.kill(engine_pid(), signal.SIGCONT)

    with inside():
        bpy.ops.saga.add_sample("EXEC_DEFAULT", True)
    yield from held_attack()
    count = len(bpy.data.objects)
    yield from press("ctrl+z")
    yield from until(lambda: len(bpy.data.objects) < count, 10)
    os.kill(engine_pid(), signal.SIGCONT)
    yield from until(lambda: status().runner is None)
    assert "left the scene" in str(status().error)

    yield from held_attack()
    os.kill(engine_pid(), signal.SIGKILL)
    yield from until(lambda: status().runner is None)
    assert "The engine stopped" in str(status().error)

    addon("scene.placement").make_only_selected(bpy.data.objects["Cube"])
    addon("ui.status").show_error(None)
    addon("scene.placement").look_at(bpy.data.objects)
    yield from screenshot("misfit")
    with inside():
        bpy.ops.saga.attack("INVOKE_DEFAULT", True)
        pid = engine_pid()
        bpy.ops.preferences.addon_disable(module=ADDON)
    yield from press("shift")
    assert not Path(f"/proc/{pid}").exists()
    assert len(results()) == 1
    with inside():
        bpy.ops.preferences.addon_enable(module=ADDON)
    if PREFERENCE == "interpreter":
        bpy.context.preferences.addons[ADDON].preferences.interpreter = PYTHON


def story():
    for chapter in (install, attack, drag_and_sculpt, save_and_reopen, mishaps):
        print(f"story: {chapter.__name__}", flush=True)
        yield from chapter()
    with inside():
        bpy.ops.saga.attack("INVOKE_DEFAULT", True)
        Path(FOLDER, "engine.pid").write_text(str(engine_pid()))
        print("story: quits mid-run", flush=True)
        bpy.ops.wm.quit_blender()


def go_on(steps=story()):  # noqa: B008
    try:
        next(steps)
    except StopIteration:
        return None
    except BaseException:
        traceback.print_exc()
        photograph("failure")
        with inside():
            bpy.ops.wm.quit_blender()
        return None
    return 0.02


bpy.context.preferences.view.show_splash = bpy.context.preferences.view.show_tooltips = False
# Wrapping the pointer around does not go together with xdotool's absolute moves.
bpy.context.preferences.inputs.use_mouse_continuous = False
bpy.app.timers.register(go_on, first_interval=1, persistent=True)
