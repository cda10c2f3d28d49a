import csv
import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from saga_engine import jobs
from saga_engine.errors import InputError
from saga_engine.jobs.caller import Caller
from saga_engine.jobs.requests.meshadv import MeshAdvRequest


@pytest.fixture
def run_list(pebble_file, small, tmp_path, monkeypatch):
    monkeypatch.setenv("SAGA_CACHE", str(tmp_path / "cache"))

    def run(text, progress=lambda *_: None, **options):
        (tmp_path / "cases.csv").write_text(text, encoding="utf-8-sig", newline="\r\n")
        common = {"mesh": tmp_path / "cases.csv", "model": small(), "out": tmp_path / "out", "device": "cpu"}
        return jobs.run(MeshAdvRequest.from_options(common | {"perturb": "texture"} | options), Caller(progress))

    return run


def seeds(count):
    return "mesh,seed\n" + "".join(f"pebble.ply,{seed}\n" for seed in range(count))


def test_bad_cases_cost_only_themselves(saga, attack, small, tmp_path):
    shutil.copy(small().rpartition(":")[0], tmp_path / "mine.py")
    rows = [
        "mesh, target, max-colour-change, name, model",
        "pebble.ply, red, , good",
        "=missing.ply, red",
        "pebble.ply, rde",
        "pebble.ply, red, much",
        "pebble.ply, red, , , mine.py:Broken",
        ",,,,",
        "pebble.ply, red, 0.001, , mine.py:Classifier",
    ]
    (tmp_path / "cases.csv").write_text("\n".join(rows))
    out, options = tmp_path / "listed", ("--model", small(), "--perturb", "texture", "--steps", 10)
    done = saga("meshadv", tmp_path / "cases.csv", "--out", out, *options)
    assert (done.returncode, "Fooled in 1 of 6 cases; 4 could not run" in done.stdout) == (1, True), done.stderr
    table = list(csv.DictReader((out / "results.csv").read_text().splitlines()))
    assert [line["success"] for line in table] == ["True", "", "", "", "", "False"]
    for line, cause in zip(table[1:5], ("no such file", "no such class", "expected a number", "broke"), strict=True):
        assert cause in line["error"]
    assert table[1]["mesh"] == "'=missing.ply"
    assert sorted(path.name for path in out.iterdir()) == ["006-pebble", "good", "results.csv"]
    listed = json.loads((out / "good" / "result.json").read_text())
    alone = attack(perturb="texture", target="red", steps=10)
    assert listed["margin"] == pytest.approx(alone["margin"], abs=0.1)
    assert Path(listed["mesh"]) == out / "good" / "adversarial.ply"


def test_an_interrupted_list_goes_on_and_changed_input_is_run_again(run_list, pebble, pebble_file, tmp_path):
    def interrupt(stage, fraction):
        if (tmp_path / "out" / "001-pebble").exists():
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_list(seeds(2), interrupt, steps=5)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["001-pebble"]
    assert "--overwrite" in run_list(seeds(1), steps=6)["cases"][0]["error"]
    with pytest.raises(InputError, match="--overwrite"):
        run_list(seeds(2), steps=5)
    (tmp_path / "out" / "results.csv").unlink()
    assert run_list(seeds(2), steps=5)["resumed"] == 1
    pebble.apply_scale([1, 1.1, 1]).export(pebble_file)
    again = run_list(seeds(2), steps=5, overwrite=True)
    assert (again["resumed"], again["errors"]) == (0, 0)


def test_a_bad_list_is_refused_as_a_whole(run_list, tmp_path):
    for text, cause in (
        ("mesh\n", "a row for each case"),
        ("mesh;target\npebble.ply;red", "commas between"),
        ("mesh,traget\npebble.ply,red", "'traget' is no option"),
        ("mesh,out\npebble.ply,there", "'out' is no option"),
        ("mesh,target\npebble.ply,tabby, tabby cat", "row 2 has a cell without a column"),
        ("mesh,name\npebble.ply,../up", "a name holds"),
        ("mesh,name\npebble.ply,a\npebble.ply,A", "the same name"),
    ):
        with pytest.raises(InputError, match=cause):
            run_list(text)
    assert not (tmp_path / "out").exists()


def test_two_workers_give_the_local_result_although_one_is_lost(run_list, tmp_path):
    distributed = pytest.importorskip("distributed")
    private = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0", "memory_limit": None}
    text = seeds(4) + "missing.ply,4\n"
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, local_directory=tmp_path, **private) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        processes, lost = client.run(os.getpid), []

        def lose_a_busy_worker(stage, fraction):
            if not lost:
                lost.extend([worker for worker, tasks in client.processing().items() if tasks][:1])
                for worker in lost:
                    os.kill(processes[worker], signal.SIGTERM if os.name == "nt" else signal.SIGKILL)

        remote = run_list(text, lose_a_busy_worker, steps=10, scheduler=cluster.scheduler_address)
        assert lost
        assert lost[0] not in client.nthreads()

    shutil.rmtree(tmp_path / "cache")
    local = run_list(text, steps=10, out=tmp_path / "local")
    assert [(one["fooled"], one["errors"], one["resumed"]) for one in (remote, local)] == [(4, 1, 0)] * 2
    assert [case["margin"] for case in remote["cases"]] == pytest.approx(
        [case["margin"] for case in local["cases"]], abs=0.1
    )
    assert (tmp_path / "out" / "004-pebble" / "comparison.png").exists()
