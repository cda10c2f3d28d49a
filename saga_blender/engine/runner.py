"""Tasks: work that is written once, and runs either between Blender's events or straight through.

A task is a generator. It yields a `Call` and gets the job's summary back, or has the job's error raised in it:

    def count_classes(victim: str) -> Task[int]:
        summary = yield Call("victim", {"victim": victim})
        return len(summary["classes"])

It may also yield a `Progress`, or None, to let Blender breathe. A cancelled task is closed, so `with` and `finally`
clean up. The user may undo or delete anything at any `yield`: hold arrays and `session_uid`s across it, never data.
"""

import time
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from ..errors import SagaError
from .client import Engine, Job, Message

POLL_SECONDS = 0.002

T = TypeVar("T")


@dataclass(frozen=True)
class Call:
    """`answer` replies to the job's questions. While it returns None, it is asked again at each step."""

    job: str
    options: Mapping[str, Any]
    answer: Callable[[Message], Message | None] | None = None


class Progress(NamedTuple):
    stage: str
    fraction: float = 0.0


Task = Generator[Call | Progress | None, Any, T]


class Runner(Generic[T]):
    """Takes a task forward in short steps. `value` is what it has returned."""

    value: T

    def __init__(self, task: Task[T], engine: Callable[[], Engine]) -> None:
        self._task, self._find_engine = task, engine
        self._open: tuple[Engine, Job, Call] | None = None
        self.progress = Progress("Starting")

    def step(self) -> bool:
        """Do what can be done without waiting, and say whether the task has ended. Raises what the task raises."""
        try:
            if self._open and not self._follow(*self._open):
                return False
            job, self._open = self._open[1] if self._open else None, None
            wish = self._task.throw(job.error) if job and job.error else self._task.send(job.result if job else None)
            if isinstance(wish, Call):
                engine = self._find_engine()
                self._open = engine, engine.submit(wish.job, wish.options), wish
            elif wish:
                self.progress = wish
        except StopIteration as end:
            self.value = end.value
            return True
        except OSError as error:
            self.close()
            raise SagaError(f"{error.filename or 'A temporary file'}: {error.strerror or error}") from error
        except BaseException:
            self.close()
            raise
        return False

    def finish(self, report: Callable[[Progress], object] = lambda progress: None) -> T:
        """Run to the end, for scripts."""
        with closing(self):
            while not self.step():
                report(self.progress)
                time.sleep(POLL_SECONDS)
        return self.value

    def close(self) -> None:
        """Cancel whatever is left of the task."""
        if self._open:
            self._open[0].cancel(self._open[1])
            self._open = None
        self._task.close()

    def _follow(self, engine: Engine, job: Job, call: Call) -> bool:
        engine.poll()
        if job.stage:
            self.progress = Progress(job.stage[:1].upper() + job.stage[1:], job.fraction)
        if job.question is not None and not job.done:
            assert call.answer, f"{call.job} asks a question, but its call has no answer"
            if (answer := call.answer(job.question)) is not None:
                engine.answer(job, answer)
        return job.done
