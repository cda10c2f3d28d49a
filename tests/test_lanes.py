import threading
import time
from functools import partial

import pytest
import torch

from saga_engine.lanes import run_in_lanes


def endless(report):
    while True:
        report(0.5)
        time.sleep(0.001)


@pytest.mark.parametrize("lanes", [1, 2, 3])
def test_results_come_in_order_and_progress_in_the_callers_thread(lanes):
    def square(number, report):
        report(0.5)
        return number**2, torch.is_grad_enabled()

    reports, threads = [], torch.get_num_threads()
    tasks = [partial(square, number) for number in range(5)]
    results = run_in_lanes(tasks, lanes, lambda share: reports.append((share, threading.current_thread())))
    assert results == [(number**2, False) for number in range(5)]
    assert reports[-1][0] == 1 and {thread for _, thread in reports} == {threading.current_thread()}
    assert torch.get_num_threads() == threads


def test_a_failure_stops_the_other_tasks():
    with pytest.raises(ZeroDivisionError):
        run_in_lanes([endless, lambda _: 1 / 0, endless], 2, lambda _: None)


def test_the_caller_can_stop_them_all():
    def give_up(_):
        raise KeyboardInterrupt

    before = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        run_in_lanes([endless] * 3, 2, give_up)
    assert threading.active_count() == before
