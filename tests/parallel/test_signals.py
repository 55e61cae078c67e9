import signal
import threading
import time

import pytest

from ptmpi.process import signals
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


def test_other_threads_may_sample():
    flags = []

    def catch():
        with catching_signals() as stop_flag:
            flags.append(stop_flag)

    thread = threading.Thread(target=catch)
    thread.start()
    thread.join()
    assert len(flags) == 1
