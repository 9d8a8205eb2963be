"""Install a temporary handler for the termination signals, and wait for it."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from queue import Empty, SimpleQueue

from bt_agent.tasks.process_hooks import on_unhandled_signal

_POLL_INTERVAL = 0.2


@contextmanager
def handle_signals(handler: Callable[[signal.Signals], None], *, unhandled_only: bool = False) -> Iterator[None]:
    """Call `handler` on SIGINT, SIGTERM, SIGHUP and SIGQUIT inside the block. Does nothing outside the main thread.

    With `unhandled_only`, a signal that already has a handler keeps it.
    """
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
                previous_handler = signal.getsignal(number)
                is_nohup = number == signal.SIGHUP and previous_handler == signal.SIG_IGN
                if previous_handler in (signal.SIG_DFL, on_unhandled_signal) or not (unhandled_only or is_nohup):
                    signal.signal(number, lambda number, _: handler(signal.Signals(number)))
                    stack.callback(signal.signal, number, previous_handler)
        yield


def wait_for_item[T](queue: SimpleQueue[T]) -> T:
    """Return the next item of `queue`, which a signal handler fills.

    A handler runs only when the main thread wakes. A signal that another thread receives does not wake it.
    """
    while True:
        with suppress(Empty):
            return queue.get(timeout=_POLL_INTERVAL)
