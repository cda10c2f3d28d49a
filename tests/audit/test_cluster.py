import os
import signal
import socket

import pytest

from saga_engine import runners
from saga_engine.audit import bench
from saga_engine.errors import InputError
from saga_engine.jobs.caller import Caller

distributed = pytest.importorskip("distributed")


def test_two_workers_give_the_local_result_although_one_is_lost(audit, tmp_path, monkeypatch):
    monkeypatch.setattr(bench, "TASK_PAIRS", 2)
    monkeypatch.setenv("SAGA_CACHE", str(tmp_path / "cache"))
    quick = {"training_steps": 10, "study": "low-pass,residual"}
    private = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0", "memory_limit": None}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, local_directory=tmp_path, **private) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        processes, lost = client.run(os.getpid), []

        def lose_a_busy_worker(stage, fraction):
            if stage == "Attacking: stealth" and fraction > 0 and not lost:
                lost.extend([worker for worker, tasks in client.processing().items() if tasks][:1])
                for worker in lost:
                    os.kill(processes[worker], signal.SIGTERM if os.name == "nt" else signal.SIGKILL)

        remote = audit(tmp_path / "remote", Caller(lose_a_busy_worker), scheduler=cluster.scheduler_address, **quick)
        assert lost
        assert lost[0] not in client.nthreads()

    for entry in (tmp_path / "cache").glob("audit-*"):
        entry.unlink()
    local = audit(tmp_path / "local", **quick)
    assert remote["attacks_run"] == local["attacks_run"]
    for section, table in (("attacks", "Cost, as means"), ("low-pass", "Attacks")):
        here, there = (one["json"]["sections"][section]["tables"][table] for one in (local, remote))
        for row, cells in here.items():
            assert there[row]["Source distortion"] == pytest.approx(cells["Source distortion"], rel=0.05)


def test_a_scheduler_that_does_not_answer_is_named(audit, tmp_path, monkeypatch):
    monkeypatch.setattr(runners, "CONNECT_SECONDS", 1)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="no Dask scheduler answers"):
            audit(tmp_path, scheduler=f"tcp://127.0.0.1:{silent.getsockname()[1]}")
