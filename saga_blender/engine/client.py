"""The client of `saga_engine.worker`. No call here waits for the engine."""

import itertools
import json
import os
import shutil
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import VERSION
from ..errors import EngineError, InputError, SagaError
from .child import Child, python_command
from .scratch import new_folder

PROTOCOL = 1
HELLO_SECONDS = 60.0
STOP_SECONDS = 0.5
# A cancelled job that holds up a later one for this long is stuck, and costs the engine its life.
STUCK_SECONDS = 20.0

Message = dict[str, Any]


@dataclass
class Job:
    """One request, as far as `Engine.poll` has read about it."""

    number: int
    request: Message
    stage: str = ""
    fraction: float = 0.0
    question: Message | None = None
    result: Message | None = None
    error: SagaError | None = None
    cancelled_at: float | None = None
    done: bool = False


class Engine:
    """One engine process, started by the first job, and again by the first job after it has died."""

    def __init__(self, python: Path) -> None:
        self.python = python
        self.ready = False
        self._child: Child | None = None
        self._jobs: dict[int, Job] = {}
        self._numbers = itertools.count(1)

    @property
    def pid(self) -> int | None:
        return self._child.process.pid if self._child else None

    def submit(self, job: str, options: Mapping[str, Any]) -> Job:
        """Options that are None are left out. Paths may be `Path` objects."""
        self.poll()
        child = self._child or self._start()
        number = next(self._numbers)
        given = {name: value for name, value in options.items() if value is not None}
        self._jobs[number] = Job(number, {"id": number, "job": job, "options": given})
        child.send(json.dumps(self._jobs[number].request, default=os.fspath))
        return self._jobs[number]

    def answer(self, job: Job, answer: Message) -> None:
        job.question = None
        if self._child:
            self._child.send(json.dumps({"id": job.number, "answer": answer}, default=os.fspath))

    def cancel(self, job: Job) -> None:
        if self._child and not job.done:
            job.cancelled_at = time.monotonic()
            self._child.send(json.dumps({"cancel": job.number}))

    def poll(self) -> None:
        """Bring every open job up to date."""
        if (child := self._child) is None:
            return
        was_running = child.running
        try:
            for line in child.new_lines():
                self._receive(line)
            if not was_running and self.ready:
                raise EngineError(f"The engine stopped: {child.last_words()}", child.log())
            if not was_running:
                raise InputError(f"{self.python}: cannot run the SAGA engine: {child.last_words()}", child.log())
            if not self.ready and time.monotonic() > self._started + HELLO_SECONDS:
                raise InputError(f"{self.python}: does not answer as the SAGA engine does", child.log())
        except SagaError as error:
            self.stop(error)
        else:
            self._restart_if_stuck()

    def stop(self, reason: SagaError | None = None) -> None:
        """End the process. Jobs that are still open fail with `reason`."""
        self._end_process(STOP_SECONDS if self._jobs and reason is None else 0.0)
        for job in self._jobs.values():
            job.error, job.done = reason or EngineError("The engine was stopped"), True
        self._jobs.clear()

    def _start(self) -> Child:
        self._folder = new_folder()
        try:
            self._child = Child(python_command(self.python, "-m", "saga_engine.worker"), self._folder)
        except OSError as error:
            shutil.rmtree(self._folder, ignore_errors=True)
            raise InputError(f"{self.python}: cannot start the engine's Python ({error.strerror})") from error
        self._started = time.monotonic()
        return self._child

    def _end_process(self, grace: float) -> None:
        if self._child:
            self._child.stop(grace)
            shutil.rmtree(self._folder, ignore_errors=True)
        self._child, self.ready = None, False

    def _restart_if_stuck(self) -> None:
        oldest = next(iter(self._jobs.values()), None)
        waiting = {number: job for number, job in self._jobs.items() if job.cancelled_at is None}
        if waiting and oldest and oldest.cancelled_at and time.monotonic() > oldest.cancelled_at + STUCK_SECONDS:
            self._end_process(0.0)
            self._jobs = waiting
            child = self._start()
            for job in waiting.values():
                child.send(json.dumps(job.request, default=os.fspath))

    def _receive(self, line: str) -> None:
        if not self.ready:
            # Before the hello, a wrapper script or a start-up hook may print anything.
            if line.startswith('{"event": "hello"'):
                self._check_version(json.loads(line))
            return
        message = json.loads(line)
        job = self._jobs[message["id"]]
        match message["event"]:
            case "progress":
                job.stage, job.fraction = message["stage"], message["fraction"]
                return
            case "ask":
                job.question = message["question"]
                return
            case "result":
                job.result = message["result"]
            case "error":
                kind = InputError if message["kind"] == "input" else EngineError
                job.error = kind(message["message"], message.get("traceback", ""))
        job.done = True
        del self._jobs[job.number]

    def _check_version(self, hello: Message) -> None:
        if (hello["protocol"], hello["version"]) != (PROTOCOL, VERSION):
            raise InputError(
                f"{self.python}: has engine {hello['version']}, but the add-on is {VERSION}; set up the engine again"
            )
        self.ready = True
