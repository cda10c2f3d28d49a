import pytest

from benchmarks.processes import running_engine
from saga_engine import __version__


@pytest.fixture
def pair(blob_files, tmp_path):
    files = {"source": blob_files / "source.obj", "target": blob_files / "target.obj", "out": tmp_path / "out"}
    return files | {"victim": blob_files / "victim.safetensors", "picture": False}


ENDLESS = {"preset": "paper-faces", "solver": "adam", "steps": 10**8}


def test_one_process_outlives_errors_a_cancel_and_a_noisy_victim(pair, tmp_path):
    (tmp_path / "noisy.py").write_text("def load():\n    print('hello')\n    input()\n")
    with running_engine() as engine:
        assert engine.receive() == {"event": "hello", "protocol": 1, "version": __version__}
        for job, options, words in (
            ("dance", {}, "no job"),
            ("attack", pair | {"strength": "high"}, "--strength"),
            ("victim", {"victim": f"{tmp_path / 'noisy.py'}:load"}, "EOFError"),
        ):
            event = engine.request(job, **options)
            assert event["kind"] == "input" and words in event["message"]

        engine.send({"id": 50, "job": "attack", "options": pair | ENDLESS})
        while engine.receive()["stage"] != "Attacking":
            pass
        engine.send({"cancel": 50})
        while (event := engine.receive())["event"] == "progress":
            pass
        assert event == {"id": 50, "event": "cancelled"} and not pair["out"].exists()
        assert engine.request("attack", **pair)["result"]["reached_count"] == 1
    assert engine.process.returncode == 0


def test_it_ends_with_its_caller_even_mid_run(pair):
    with running_engine() as engine:
        engine.send({"id": 1, "job": "attack", "options": pair | ENDLESS})
        while engine.receive().get("stage") != "Attacking":
            pass
        engine.process.stdin.close()
        assert engine.process.wait(30) == 0
    assert not pair["out"].exists()
