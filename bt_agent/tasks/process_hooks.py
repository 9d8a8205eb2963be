"""Stop every open robot before a signal suspends or kills the process, and on an uncaught exception."""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from types import FrameType
from typing import Any

logger = logging.getLogger(__name__)

# Takes the reason, stops a robot, and blocks until that is confirmed. Returns False if it may still be moving.
type StopHook = Callable[[str], bool]

# In seconds. It bounds a hook that needs a lock which the interrupted main thread holds.
HOOK_TIMEOUT = 30.0
_SIGNALS = (signal.SIGTSTP, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP)

_hooks: list[StopHook] = []
os.register_at_fork(after_in_child=_hooks.clear)


@contextmanager
def register_stop_hook(hook: StopHook) -> Iterator[None]:
    """Register `hook`. On the main thread, also handle the signals that have no handler."""
    _install_exception_hooks()
    _hooks.append(hook)
    _replace_handlers(signal.SIG_DFL, on_unhandled_signal)
    try:
        yield
    finally:
        if hook in _hooks:
            _hooks.remove(hook)
        if not _hooks:
            _replace_handlers(on_unhandled_signal, signal.SIG_DFL)


def on_unhandled_signal(number: int, _frame: FrameType | None) -> None:
    """Run the hooks, then take the signal's default action."""
    if not stop_for_signal(number) and number == signal.SIGTSTP:
        return  # A suspended process could not send the stop values again.
    handler = signal.signal(number, signal.SIG_DFL)
    try:
        signal.raise_signal(number)
    finally:
        signal.signal(number, handler)


def stop_for_signal(number: int) -> bool:
    """Run the hooks, and return whether all confirmed their stop."""
    if not (is_confirmed := _run_hooks(f"{signal.Signals(number).name} was received")):
        action = " Not suspending." if number == signal.SIGTSTP else ""
        logger.warning("The stop is unconfirmed: the robot may still be moving.%s", action)
    return is_confirmed


def _run_hooks(reason: str) -> bool:
    """Run the hooks concurrently, and return whether all confirmed their stop within `HOOK_TIMEOUT`."""
    results: list[bool] = []

    def run_hook(hook: StopHook) -> None:
        try:
            results.append(hook(reason))
        except Exception:
            logger.exception("A stop hook failed.")

    threads = [threading.Thread(target=run_hook, args=(hook,), daemon=True) for hook in _hooks.copy()]
    for thread in threads:
        thread.start()
    deadline = time.monotonic() + HOOK_TIMEOUT
    for thread in threads:
        thread.join(deadline - time.monotonic())
    return results.count(True) == len(threads)


def _replace_handlers(old: Any, new: Any) -> None:
    if threading.current_thread() is threading.main_thread():
        for number in _SIGNALS:
            if signal.getsignal(number) == old:
                signal.signal(number, new)


@cache
def _install_exception_hooks() -> None:
    """Chain to the existing hooks, once per process."""
    previous_main_hook, previous_thread_hook = sys.excepthook, threading.excepthook

    def on_main_exception(error_type: type[BaseException], *details: Any) -> None:
        _run_hooks(f"an uncaught {error_type.__name__} was raised")
        previous_main_hook(error_type, *details)

    def on_thread_exception(arguments: threading.ExceptHookArgs) -> None:
        if arguments.exc_type is not SystemExit:
            _run_hooks(f"an uncaught {arguments.exc_type.__name__} was raised")
        previous_thread_hook(arguments)

    sys.excepthook, threading.excepthook = on_main_exception, on_thread_exception
