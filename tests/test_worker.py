import json
from pathlib import Path

import numpy as np
import psutil
import pytest

from benchmarks.processes import running_engine
from saga_engine import __version__, read_mesh, write_mesh

FROZEN = Path(__file__).parent / "frozen"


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

        whole = json.dumps({"id": 9, "job": "inspect", "options": {"file": "a.obj"}}).encode()
        garbled = [
            b"\xff\0",
            b"[]",
            b"[" * 10**4,
            b'{"cancel": []}',
            b'{"id": 9}',
            b'{"id": 9, "job": [], "options": 1}',
        ]
        for line in (*garbled, *(whole[:size] for size in range(len(whole)))):
            engine.process.stdin.buffer.write(line + b"\n")
            engine.process.stdin.flush()
            assert engine.receive()["kind"] == "input"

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


def test_another_process_gives_the_same_results_whatever_it_did_before_and_limits_hold(pair, blob_files, tmp_path):
    random, source = np.random.default_rng(0), read_mesh(pair["source"]).vertices
    training = {"dataset": str(blob_files / "data.npz"), "steps": 5, "augment": 1}
    with running_engine() as engine, running_engine() as other:
        other.request("demo", shapes="primitives", out=tmp_path / "demo")
        for _ in range(4):
            limits = {"max_shift": 10 ** random.uniform(-3.5, -2), "max_distortion": 10 ** random.uniform(-2, 0)}
            options = limits | {"strength": random.uniform(0.3, 1)}
            found = engine.request("attack", **pair, **options, overwrite=True)["result"]["mean"]
            [adversarial] = np.load(pair["out"] / "result.npz")["adversarial"]
            assert other.request("attack", **pair | {"out": tmp_path / "other"}, **options, overwrite=True)["result"]
            np.testing.assert_array_equal(adversarial, np.load(tmp_path / "other" / "result.npz")["adversarial"][0])
            assert np.linalg.norm(adversarial - source, axis=1).max() <= limits["max_shift"] * (1 + 1e-4)
            assert found["source_distortion"] <= limits["max_distortion"]
        for seed in (1, 2):
            engine.request("train", **training, seed=seed, out=tmp_path / f"there-{seed}")
        other.request("train", **training, seed=2, out=tmp_path / "here")
    first, second, here = ((tmp_path / name).read_bytes() for name in ("there-1", "there-2", "here"))
    assert first != second == here


def test_memory_and_open_files_stay_steady_over_a_thousand_requests(tmp_path):
    """Every request has a new mesh, so that nothing that is kept by content can hide."""
    mesh, random, usage = read_mesh(FROZEN / "source.ply"), np.random.default_rng(0), []
    common = {"source": tmp_path / "a.npz", "victim": FROZEN / "victim-1.safetensors", "overwrite": True}
    bend = common | {"target_class": "cube", "out": tmp_path / "out", "picture": False}
    requests = [
        ("attack", bend | {"strength": 0.3}, "result"),
        ("attack", bend | {"preset": "paper-faces", "solver": "adam", "steps": 2, "basis": "own"}, "result"),
        *9 * [("attack", bend | {"target_class": "none"}, "error")],
        *9 * [("reconstruct", common | {"out": tmp_path / "b.obj"}, "result")],
    ]
    with running_engine() as engine:
        for _ in range(50):
            for job, options, event in requests:
                write_mesh(
                    common["source"], mesh.moved(mesh.vertices + random.normal(0, 1e-3, mesh.vertices.shape)), True
                )
                assert engine.request(job, **options)["event"] == event
            # On Windows, the interpreter of a venv is the child of a launcher.
            process = [parent := psutil.Process(engine.process.pid), *parent.children()][-1]
            usage.append((process.memory_info().rss, len(process.open_files()), process.num_threads()))
    # The allocator gives memory back in steps, so stretches are compared and not single readings.
    assert (np.min(usage[-10:], axis=0) <= np.max(usage[5:15], axis=0) + [3e6, 0, 0]).all()
