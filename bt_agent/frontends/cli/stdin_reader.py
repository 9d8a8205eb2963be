"""Read lines from standard input without blocking the caller."""

import sys
import termios
import threading
from contextlib import suppress
from queue import SimpleQueue

_POLL_INTERVAL = 0.02


class StdinReader:
    """Reads standard input in a background thread, which the first `read_line` starts."""

    def __init__(self) -> None:
        self.is_terminal = sys.stdin is not None and sys.stdin.isatty()
        self._lines: SimpleQueue[str | None] = SimpleQueue()
        self._reader = threading.Thread(target=self._read_stdin, daemon=True)

    def read_line(self) -> str | None:
        """Return the next line, or None at end of input. Raise `queue.Empty` after `_POLL_INTERVAL` seconds."""
        if self._reader.ident is None:
            self._reader.start()
        if (line := self._lines.get(timeout=_POLL_INTERVAL)) is None:
            self._lines.put(None)
        return line

    def discard_input(self) -> None:
        """Discard a terminal's type-ahead, which cannot be a reply to a prompt that was printed after it."""
        if self.is_terminal:
            termios.tcflush(0, termios.TCIFLUSH)
            for _ in range(self._lines.qsize()):
                self.read_line()

    def _read_stdin(self) -> None:
        # Not sys.stdin: Python cannot shut down while a thread holds its lock.
        with suppress(OSError), open(0, errors="replace", closefd=False) as stream:
            for line in stream:
                self._lines.put(line.strip())
        self._lines.put(None)


def is_affirmative(line: str | None) -> bool:
    """Return whether `line` answers a [y/N] prompt with yes."""
    return (line or "").lower() in {"y", "yes"}
