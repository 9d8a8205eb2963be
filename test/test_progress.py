"""Progress on standard error, in a log and on a terminal."""

import re
import time
from contextlib import suppress

import pytest

from bt_agent import progress
from bt_agent.progress import report_progress


@pytest.fixture
def wait_for_stderr(capfd, monkeypatch, wait_until):
    """wait_for_stderr(text) returns all of standard error, once it contains `text`."""
    monkeypatch.setattr(progress, "LOG_INTERVAL", 0.01)
    monkeypatch.setattr(progress, "TERMINAL_INTERVAL", 0.01)
    parts = []

    def read_stderr():
        stdout, stderr = capfd.readouterr()
        assert stdout == ""
        parts.append(stderr)
        return "".join(parts)

    def wait_for_stderr(text):
        wait_until(lambda: text in read_stderr())
        return read_stderr()

    return wait_for_stderr


def test_phase_within_one_interval_prints_nothing(capfd, monkeypatch):
    monkeypatch.setattr(progress, "LOG_INTERVAL", 60)
    with report_progress("Loading") as on_progress:
        on_progress("Loading: 50%")
    assert capfd.readouterr() == ("", "")


def test_concurrent_phases_share_plain_lines_in_a_log(wait_for_stderr):
    install_phase = report_progress("Install")
    install_phase.__enter__()
    with report_progress("Download") as on_progress:
        on_progress("Download: 5%")
        wait_for_stderr("] Install | Download: 5%\n")
        install_phase.__exit__(None, None, None)
        log = wait_for_stderr("] Download: 5%\n")
    assert re.fullmatch(r"(\[\d+:\d\d\] [\w |:%]+\n)+", log)


def test_phase_that_raises_erases_its_line_on_a_terminal(wait_for_stderr, monkeypatch):
    monkeypatch.setattr("os.isatty", lambda _: True)
    monkeypatch.setenv("TERM", "xterm")
    with suppress(KeyError), report_progress("Planning"):
        wait_for_stderr("Planning")
        raise KeyError
    time.sleep(0.05)
    screen = wait_for_stderr("")
    assert screen.endswith("\r\x1b[K") and "\n" not in screen
