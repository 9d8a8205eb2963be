"""Signal handling in a program that has called `rclpy.init`.

rclpy's C handlers shut down every ROS context before a stop can be sent, and no Python handler runs while the main
thread blocks in `rclpy.spin`. So a thread receives the signals through the wakeup descriptor.
"""

import os
import signal
import sys
import threading
from contextlib import suppress
from functools import cache
from types import FrameType
from typing import NoReturn

from bt_agent.tasks.process_hooks import on_unhandled_signal, stop_for_signal


def replace_rclpy_handlers() -> None:
    """Replace rclpy's signal handlers, if they are installed. Does nothing outside the main thread."""
    signals = sys.modules.get("rclpy.signals")
    if not signals or threading.current_thread() is not threading.main_thread():
        return
    if signals.get_current_signal_handlers_options() != signals.SignalHandlerOptions.NO:
        signals.uninstall_signal_handlers()
        for number, handler in {signal.SIGTERM: _stop_and_exit, signal.SIGTSTP: _defer_to_watcher}.items():
            if signal.getsignal(number) in (signal.SIG_DFL, on_unhandled_signal):
                signal.signal(number, handler)
        _start_watcher()


def _stop_and_exit(number: int, _frame: FrameType | None) -> NoReturn:
    stop_for_signal(number)
    raise SystemExit(128 + number)


def _defer_to_watcher(_number: int, _frame: FrameType | None) -> None:
    """Leave the signal to `_handle_signal`: the wakeup descriptor gets only signals that have a handler."""


def _handle_signal(number: int) -> None:
    handler = signal.getsignal(number)
    if handler == _defer_to_watcher:
        if stop_for_signal(number):
            os.kill(os.getpid(), signal.SIGSTOP)
    elif number in (signal.SIGINT, signal.SIGTERM) or handler == on_unhandled_signal:
        stop_for_signal(number)
        sys.modules["rclpy"].try_shutdown()  # `rclpy.spin` returns, and the Python handler runs.


@cache
def _start_watcher() -> None:
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    previous_writer = signal.set_wakeup_fd(writer)
    os.register_at_fork(after_in_child=lambda: signal.set_wakeup_fd(-1))

    def watch_signals() -> None:
        while data := os.read(reader, 1):
            with suppress(OSError):  # An asyncio loop's descriptor, or -1.
                os.write(previous_writer, data)
            _handle_signal(data[0])

    threading.Thread(target=watch_signals, name="bt_agent signal watcher", daemon=True).start()
