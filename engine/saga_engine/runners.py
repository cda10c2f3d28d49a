"""Where tasks run: in this process or on Dask. Either way, each result is saved as it comes, and never made twice."""

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from saga_engine.arrays import Array
from saga_engine.cache import cache_entry, cached_arrays
from saga_engine.code_digest import engine_digest
from saga_engine.errors import InputError
from saga_engine.progress import Progress, silent

Result = dict[str, Array]

CONNECT_SECONDS, POLL_SECONDS = 10, 0.5


class Task(Protocol):
    """Work that can be sent to another process."""

    @property
    def key(self) -> str:
        """Changes whenever the result would."""

    def __len__(self) -> int:
        """How many attacks it holds."""

    def run(self, progress: Progress = silent) -> Result: ...


@dataclass
class Runner:
    """`kind` names the entries in the cache. `client` is Dask's, if there is a cluster. The counts are of attacks."""

    kind: str
    client: Any = None
    attacked: int = 0
    resumed: int = 0

    def results(self, tasks: Iterable[Task], progress: Progress) -> Iterator[Result]:
        """In the order of the tasks. `progress` hears how far the one that is awaited has come."""
        return (finish() for finish in self.started(tasks, progress))

    def started(self, tasks: Iterable[Task], progress: Progress) -> Iterator[Callable[[], Result]]:
        """For each task, a function that awaits its result, or raises what the task raised."""
        waiting: deque[Callable[[], Result]] = deque()
        for task in tasks:
            waiting.append(self._start(task, progress))
            while len(waiting) > self._lead():
                yield waiting.popleft()
        yield from waiting

    def _lead(self) -> int:
        """How many tasks to start ahead: enough to keep a cluster busy, but not all, which would fill the memory."""
        return 0 if self.client is None else 2 * max(2, sum(self.client.nthreads().values()))

    def _start(self, task: Task, progress: Progress) -> Callable[[], Result]:
        key, compute = task.key, partial(task.run, progress)
        if cache_entry(self.kind, key).exists():
            self.resumed += len(task)
        else:
            self.attacked += len(task)
            if self.client is not None:
                compute = partial(_await, self._submit(task), progress)
        return partial(cached_arrays, self.kind, (key,), compute)

    def _submit(self, task: Task) -> Any:
        # Dask advises scattering large inputs, but what is scattered is lost with its worker.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.client.submit(partial(_work, task, engine_digest()), pure=False)


@contextmanager
def open_runner(kind: str, scheduler: str | None) -> Iterator[Runner]:
    if scheduler is None:
        yield Runner(kind)
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("--scheduler needs Dask: install saga-engine[cluster]") from error
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler {scheduler}: no Dask scheduler answers there ({error})") from error
    with client:
        yield Runner(kind, client)


def _work(task: Task, code: str) -> Result:
    if code != engine_digest():
        raise InputError("a worker has other code of SAGA than this computer; install the same on both")
    return task.run()


def _await(future: Any, progress: Progress) -> Result:
    """Wakes now and then, so that the caller can cancel."""
    while True:
        try:
            return future.result(timeout=POLL_SECONDS)
        except TimeoutError:
            if future.status == "error":
                raise
            progress("Waiting for the cluster", 0)
