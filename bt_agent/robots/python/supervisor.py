"""Bound the worker's lifetime from a parent process, which no skill can block by holding the GIL."""

import fcntl
import os
import signal
import time
from contextlib import suppress
from threading import Thread

from bt_agent.robots.python.messages import WorkerSettings


def fork_worker(settings: WorkerSettings) -> None:
    """Return in a child process, once the worker of an earlier agent has exited.

    The parent kills the child's process group `exit_timeout` seconds after stdin closes, or when the child exits.
    It then exits with the child's status.
    """
    if settings.lock_path:
        fcntl.flock(os.open(settings.lock_path, os.O_CREAT | os.O_RDWR, 0o600), fcntl.LOCK_EX)
    if (pid := os.fork()) == 0:
        os.setpgid(0, 0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        _ignore_sigterm()
        return

    def kill_worker() -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)

    def kill_after_agent() -> None:
        os.read(0, 1)
        time.sleep(settings.exit_timeout)
        kill_worker()

    _ignore_sigterm()
    Thread(target=kill_after_agent, daemon=True).start()
    exit_code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    kill_worker()
    os._exit(exit_code if exit_code >= 0 else 128 - exit_code)


def _ignore_sigterm() -> None:
    """systemd signals every process of a service, but the agent must first cancel the calls. Children are exempt."""
    signal.signal(signal.SIGTERM, lambda *_: None)
    os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))
