"""The client against a real engine process. None of it needs Blender."""

import errno
import os
import signal
import tomllib
import venv
from pathlib import Path

import pytest

import saga_blender
from saga_blender.engine import client
from saga_blender.engine.install import venv_python
from saga_blender.engine.runner import Call, Runner
from saga_blender.engine.scratch import scratch_folder
from saga_blender.errors import EngineError, InputError, SagaError

ROOT = Path(saga_blender.__file__).parents[1]


@pytest.fixture
def engine(engine_python):
    engine = client.Engine(engine_python)
    yield engine
    engine.stop()


def run(engine, job, **options):
    def task():
        return (yield Call(job, options))

    return Runner(task(), lambda: engine).finish()


def test_the_manifest_has_the_addons_version():
    assert tomllib.loads((ROOT / "blender_manifest.toml").read_text())["version"] == saga_blender.VERSION


def test_one_process_serves_errors_and_results_whatever_the_python_path(engine, tmp_path, monkeypatch):
    (tmp_path / "json.py").write_text("raise SystemExit('the path leaked')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="no job 'dance'"):
        run(engine, "dance")
    pid = engine.pid
    assert len(run(engine, "victim", victim="heads")["classes"]) == 12
    assert engine.pid == pid


def test_a_killed_engine_fails_its_task_and_comes_back(engine):
    folders = []

    def task():
        with scratch_folder() as folder:
            folders.append(folder)
            yield Call("victim", {"victim": "heads"})

    runner = Runner(task(), lambda: engine)
    while not engine.ready:
        runner.step()
    os.kill(engine.pid, signal.SIGTERM)
    with pytest.raises(EngineError, match="The engine stopped"):
        runner.finish()
    assert not folders[0].exists()
    with pytest.raises(InputError, match="no job"):
        run(engine, "dance")


def test_a_stuck_cancelled_job_does_not_hold_up_the_next(engine, tmp_path, monkeypatch, wait_until, is_alive):
    monkeypatch.setattr(client, "STUCK_SECONDS", 0.1)
    code = (
        f"import pathlib, time\ndef build():\n    pathlib.Path({str(tmp_path / 'in')!r}).touch()\n    time.sleep(600)"
    )
    (tmp_path / "slow.py").write_text(code)
    job = engine.submit("victim", {"victim": f"{tmp_path / 'slow.py'}:build"})
    wait_until((tmp_path / "in").exists)
    pid = engine.pid
    engine.cancel(job)
    with pytest.raises(InputError, match="no job"):
        run(engine, "dance")
    assert not is_alive(pid)


def test_questions_are_answered_when_the_answer_is_ready(engine, monkeypatch):
    asking = "from saga_engine import jobs, worker; jobs.run = lambda _, caller: caller.ask({'n': 20}); worker.main()"
    monkeypatch.setattr(client, "python_command", lambda python, *_: [python, "-c", asking])
    not_yet = [None, None]

    def task():
        return (yield Call("doctor", {}, lambda question: not_yet.pop() if not_yet else {"n": question["n"] + 1}))

    assert Runner(task(), lambda: engine).finish() == {"n": 21}


def test_a_missing_or_other_engine_is_named_with_the_cause(engine, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="nowhere: cannot start"):
        run(client.Engine(tmp_path / "nowhere"), "doctor")
    venv.create(tmp_path / "bare")
    with pytest.raises(InputError, match=r"bare.*No module named 'saga_engine'"):
        run(client.Engine(venv_python(tmp_path / "bare")), "doctor")
    monkeypatch.setattr(client, "VERSION", "99")
    with pytest.raises(InputError, match="but the add-on is 99"):
        run(engine, "doctor")


def test_a_full_temporary_disk_is_one_message(engine):
    def task():
        raise OSError(errno.ENOSPC, "No space left on device")
        yield

    with pytest.raises(SagaError, match="A temporary file: No space left"):
        Runner(task(), lambda: engine).finish()
