import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

STORY = """
import sys
import bpy
import saga_blender

victim, dataset, blend = sys.argv[1:]
bpy.context.preferences.addons.new().module = saga_blender.ADDON
saga_blender.register()
try:
    bpy.ops.wm.save_as_mainfile(filepath=blend)
    bpy.ops.saga.pick_victim(filepath=victim)
    try:
        bpy.ops.saga.audit()
    except RuntimeError as error:
        print(error)
    settings = bpy.context.scene.saga_audit
    settings.dataset, settings.sources_per_class = dataset, 1
    print(bpy.ops.saga.audit())
finally:
    saga_blender.unregister()
"""


@pytest.mark.skipif(find_spec("bpy") is None, reason="needs bpy")
def test_run_audit_writes_a_report_beside_the_file_and_spares_an_earlier_one(small, tmp_path, monkeypatch):
    monkeypatch.setenv("BLENDER_USER_RESOURCES", str(tmp_path / "profile"))
    monkeypatch.setenv("SAGA_PYTHON", sys.executable)
    (tmp_path / "saga-audit").mkdir()
    command = [sys.executable, "-c", STORY, small.options["victim"], small.options["dataset"], tmp_path / "scene.blend"]
    told = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=600).stdout
    assert "Choose the data set" in told
    assert "FINISHED" in told
    assert json.loads((tmp_path / "saga-audit-2" / "report.json").read_text(encoding="utf-8"))["pair_count"] == 6
