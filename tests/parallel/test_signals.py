import multiprocessing
import os
import signal
import threading
import time

import pytest

from ptmpi.process import pools, signals
from ptmpi.process.signals import STOP_SIGNALS, Stopped, catching_signals


@pytest.mark.parametrize("number", STOP_SIGNALS)
def test_a_signal_is_kept_until_asked_for_and_handlers_come_back(number):
    before = signal.getsignal(number)
    with catching_signals() as stop_flag:
        stop_flag.check()
        signal.raise_signal(number)
        signal.raise_signal(signal.SIGTERM)
        with catching_signals() as inner, pytest.raises(Stopped, match=number.name):
            inner.check()
    assert signal.getsignal(number) is before


def test_code_that_swallows_the_interruption_cannot_return_a_value(monkeypatch):
    monkeypatch.setattr(signals, "GRACE_SECONDS", 0.0)

    def stubborn():
        try:
            time.sleep(60)
        except BaseException:
            return "made up"

    with catching_signals() as stop_flag:
        signal.raise_signal(signal.SIGUSR1)
        with pytest.raises(Stopped), stop_flag.interruptible():
            stubborn()


def test_a_child_forked_just_as_the_job_ends_can_be_terminated():
    """As when a `Pool` replaces a worker that the stop signal killed."""
    child = multiprocessing.get_context("fork").Process(target=time.sleep, args=[5])
    with catching_signals() as stop_flag:
        stop_flag._finished.set()
        child.start()
    child.terminate()
    child.join()
    assert child.exitcode == -signal.SIGTERM


def test_a_pool_whose_worker_died_half_way_through_reading_a_task(monkeypatch):
    monkeypatch.setattr(pools, "_SECONDS_TO_ANSWER", 0.1)
    pool = multiprocessing.get_context("fork").Pool(1)
    while not pool._inqueue._rlock._semlock._is_zero():
        time.sleep(0.01)
    worker = pool._pool[0]
    worker.kill()
    worker.join()
    pool.apply_async(abs, [-1])
    os.read(pool._inqueue._reader.fileno(), 4)  # the task's length, as that worker would have
    pools.unblock_pools()
    assert pool.apply_async(abs, [-2]).get(10) == 2
    pool.close()
    pool.join()


def test_other_threads_may_sample():
    flags = []

    def catch():
        with catching_signals() as stop_flag:
            flags.append(stop_flag)

    thread = threading.Thread(target=catch)
    thread.start()
    thread.join()
    assert len(flags) == 1
