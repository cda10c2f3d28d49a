"""Running the engine as users do, and timing it from outside."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

# A child's peak memory starts at its parent's, so a small process in between starts it and reports on it.
_LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print("\\n", time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True)
class Timing:
    seconds: float
    gigabytes: float
    output: str


def timed(*command: object) -> Timing:
    """One whole process. Its memory is the peak of the largest among it and its children."""
    launcher = [sys.executable, "-c", _LAUNCHER, *map(str, command)]
    printed = subprocess.run(launcher, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout
    output, seconds, peak = printed.rsplit(" ", 2)
    return Timing(float(seconds), float(peak) * (1 if sys.platform == "darwin" else 1024) / 1e9, output)


def timed_saga(*arguments: object) -> tuple[float, float]:
    """Seconds and peak gigabytes of one `saga` process."""
    run = timed(sys.executable, "-m", "saga_engine", *arguments)
    return run.seconds, run.gigabytes


@dataclass
class RunningEngine:
    process: "subprocess.Popen[str]"
    requests: int = 0

    def send(self, message: dict[str, Any]) -> None:
        print(json.dumps(message, default=str), file=self.process.stdin, flush=True)

    def receive(self) -> dict[str, Any]:
        assert self.process.stdout is not None
        return json.loads(self.process.stdout.readline())

    def request(self, job: str, **options: object) -> dict[str, Any]:
        """The event that ends the request."""
        self.requests += 1
        self.send({"id": self.requests, "job": job, "options": options})
        while (event := self.receive())["event"] in ("hello", "progress"):
            pass
        return event

    def seconds(self, job: str, **options: object) -> float:
        started = time.perf_counter()
        if (event := self.request(job, **options))["event"] != "result":
            raise RuntimeError(event)
        return time.perf_counter() - started


@contextmanager
def running_engine() -> Iterator[RunningEngine]:
    command = [sys.executable, "-m", "saga_engine.worker"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as process:
        yield RunningEngine(process)
