"""Call a function periodically in a thread."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread


@contextmanager
def call_periodically(function: Callable[[], None], period: float, thread_name: str) -> Iterator[None]:
    """Call `function` every `period` seconds while the block runs. The exit waits for a call in progress."""
    exit_requested = Event()

    def call_until_exit() -> None:
        while not exit_requested.wait(period):
            function()

    thread = Thread(target=call_until_exit, name=thread_name, daemon=True)
    thread.start()
    try:
        yield
    finally:
        exit_requested.set()
        thread.join()
