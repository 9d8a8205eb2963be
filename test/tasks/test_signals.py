"""Waiting for a termination signal."""

import signal
import threading
from queue import SimpleQueue

from bt_agent.tasks.signals import handle_signals, wait_for_item


def test_wait_for_item_with_signal_received_by_another_thread_returns():
    received = SimpleQueue()
    with handle_signals(received.put):
        threading.Timer(0.1, lambda: signal.pthread_kill(threading.get_ident(), signal.SIGTERM)).start()
        assert wait_for_item(received) == signal.SIGTERM
