"""Independent tasks side by side, each on its share of torch's threads.

Short operations gain little from several threads, but they release the interpreter's lock, so whole tasks overlap well.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from functools import partial
from typing import TypeVar

import torch

REPORT_SECONDS = 0.05

T = TypeVar("T")
Report = Callable[[float], None]
"""Told the share that is done. It may raise to stop the work."""


class _Stopped(BaseException):
    """Ends a task when another has failed, or the caller has given up."""


def run_in_lanes(tasks: Sequence[Callable[[Report], T]], lanes: int, report: Report) -> list[T]:
    """The tasks' results, in order. `report` is called in the caller's thread only."""
    shares, stop, threads = [0.0] * len(tasks), threading.Event(), torch.get_num_threads()

    def note(index: int, share: float) -> None:
        shares[index] = max(shares[index], share)
        if lanes == 1:
            report(sum(shares) / len(shares))
        elif stop.is_set():
            raise _Stopped

    @torch.no_grad()
    def run(index: int) -> T:
        note(index, 0)
        result = tasks[index](partial(note, index))
        note(index, 1)
        return result

    if lanes == 1:
        return list(map(run, range(len(tasks))))
    with ThreadPoolExecutor(lanes, initializer=torch.set_num_threads, initargs=(max(1, threads // lanes),)) as pool:
        try:
            pending = set(futures := [pool.submit(run, index) for index in range(len(tasks))])
            while pending:
                finished, pending = wait(pending, REPORT_SECONDS, FIRST_EXCEPTION)
                for future in finished:
                    future.result()
                report(sum(shares) / len(shares))
        finally:
            stop.set()
            torch.set_num_threads(threads)
    return [future.result() for future in futures]
