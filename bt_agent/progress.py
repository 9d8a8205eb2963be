"""Report the progress of slow phases on standard error. `bootstrap` imports this before any library is installed."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

type ProgressCallback = Callable[[str], None]

TERMINAL_INTERVAL = 1.0
LOG_INTERVAL = 5.0
_ERASE_LINE = "\r\x1b[K"
_DISABLE_WRAP, _ENABLE_WRAP = "\x1b[?7l", "\x1b[?7h"


@dataclass(eq=False)
class _Phase:
    text: str
    start_time: float = field(default_factory=time.monotonic)
    is_on_screen: bool = False

    def set_text(self, text: str) -> None:
        self.text = text


_active_phases: list[_Phase] = []
_lock = threading.Lock()


@contextmanager
def report_progress(text: str) -> Iterator[ProgressCallback]:
    """Show `text` and the elapsed time while the block runs, and yield a callback that replaces `text`.

    Concurrent phases share one line. A terminal redraws it, and a log gets a new one every `LOG_INTERVAL` seconds.
    A block that ends within the first interval prints nothing.
    """
    phase, finished = _Phase(text), threading.Event()
    is_terminal = os.isatty(2) and os.environ.get("TERM") != "dumb"

    def print_periodically() -> None:
        while not finished.wait(TERMINAL_INTERVAL if is_terminal else LOG_INTERVAL):
            with _lock:
                if _active_phases[:1] == [phase]:
                    minutes, seconds = divmod(int(time.monotonic() - phase.start_time), 60)
                    line = f"[{minutes}:{seconds:02}] {' | '.join(each.text for each in _active_phases)}"
                    _write_stderr(f"{_ERASE_LINE}{_DISABLE_WRAP}{line}{_ENABLE_WRAP}" if is_terminal else f"{line}\n")
                    phase.is_on_screen = is_terminal

    with _lock:
        _active_phases.append(phase)
    threading.Thread(target=print_periodically, daemon=True, name="bt-agent-progress").start()
    try:
        yield phase.set_text
    finally:
        finished.set()
        with _lock:
            _active_phases.remove(phase)
            if phase.is_on_screen:
                _write_stderr(_ERASE_LINE)


def format_byte_progress(byte_count: float, total_bytes: float) -> str:
    return f"{byte_count / total_bytes:.0%} of {total_bytes / 1e9:.1f} GB"


def _write_stderr(text: str) -> None:
    with suppress(OSError):  # A closed pipe must not fail the phase.
        os.write(2, text.encode())
