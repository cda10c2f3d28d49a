import os
import subprocess
import sys

import numpy as np
import pytest

from saga_engine import cache
from saga_engine.atomic import STAGING_PREFIX

# Reads, writes and evicts twelve entries, of which five fit.
BUSY_USER = """
import sys
import numpy as np
from saga_engine import cache

cache.MAX_CACHE_BYTES, computed = 430_000, []
print(flush=True)
sys.stdin.read()
for key in np.random.default_rng(int(sys.argv[1])).integers(12, size=400).tolist():
    found = cache.cached_arrays("test", (key,), lambda: computed.append(key) or {"a": np.full(10_000, float(key))})
    assert found["a"].shape == (10_000,) and (found["a"] == key).all()
assert len(computed) < 380
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SAGA_CACHE", str(tmp_path))


def store(key, size=1000):
    cache.cached_arrays("test", (key,), lambda: {"a": np.zeros(size)})
    return cache.cache_entry("test", key)


def test_the_least_recently_used_and_abandoned_drafts_go_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", 20_000)
    abandoned, in_work, foreign = (tmp_path / name for name in (f"{STAGING_PREFIX}1", f"{STAGING_PREFIX}2", "thesis"))
    for other in (abandoned, in_work, foreign):
        other.mkdir()
    for age, path in enumerate((store(0), store(1), abandoned, foreign)):
        os.utime(path, (age, age))
    kept = {store(0), store(2), in_work, foreign}
    store("larger than the cache", 3000)
    assert set(tmp_path.iterdir()) == kept


def test_a_cache_that_cannot_be_written_only_costs_time(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("SAGA_CACHE", str(tmp_path / "file" / "cache"))
    assert cache.cached_arrays("test", (), lambda: {"a": np.ones(1)}) == {"a": 1}


def test_two_processes_share_it(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen([sys.executable, "-c", BUSY_USER, "1"], **pipes) as first,
        subprocess.Popen([sys.executable, "-c", BUSY_USER, "2"], **pipes) as second,
    ):
        for process in (first, second):
            process.stdout.readline()
        for process in (first, second):
            process.stdin.close()
    assert (first.returncode, second.returncode) == (0, 0)
    assert 1 <= len(list(tmp_path.iterdir())) <= 5
