"""Start the worker process, and exchange messages with it without blocking the caller."""

import json
import logging
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from queue import SimpleQueue
from threading import Thread

from bt_agent.robots.python.messages import WorkerExited, WorkerRequest, WorkerResponse, WorkerSettings

logger = logging.getLogger(__name__)

KILL_TIMEOUT = 2.0  # Seconds after `exit_timeout` for the supervisor to exit.
# The worker gets the agent's import path. Unlike `multiprocessing`, this does not run the user's main script again.
_BOOTSTRAP = (
    "import json, sys; sys.path[:] = json.loads(sys.argv.pop()); "
    "from bt_agent.robots.python.worker import main; main(int(sys.argv.pop()))"
)


class WorkerProcess:
    """Calls `on_response` in a thread of its own. The last response is `WorkerExited`."""

    def __init__(self, settings: WorkerSettings, on_response: Callable[[WorkerResponse], None]) -> None:
        self._settings, self._on_response = settings, on_response
        self._requests: SimpleQueue[WorkerSettings | WorkerRequest | None] = SimpleQueue()
        self._requests.put(settings)
        self._process: subprocess.Popen[bytes] | None = None
        self._reader = Thread(target=self._run_process, name="bt_agent skill reader", daemon=True)
        self._reader.start()

    def send_request(self, request: WorkerRequest) -> None:
        self._requests.put(request)

    def close(self) -> None:
        """Cancel every call, and block until the worker has exited or is killed."""
        self._requests.put(None)
        while self._process is None and self._reader.is_alive():
            self._reader.join(0.01)
        if self._process and self._process.stdin:
            self._process.stdin.close()
            self._reader.join(self._settings.exit_timeout + KILL_TIMEOUT)
            self._process.kill()

    def _run_process(self) -> None:
        try:
            connection, worker_end = Pipe()
            with worker_end:
                arguments = [str(worker_end.fileno()), json.dumps(list(map(str, sys.path)))]
                # Its stdout is the agent's stderr, since stdout may carry MCP or JSON. Its session gets no Ctrl-C.
                process = self._process = subprocess.Popen(
                    [sys.executable, "-u", "-P", "-c", _BOOTSTRAP, *arguments],
                    stdin=subprocess.PIPE,
                    stdout=2,
                    pass_fds=[worker_end.fileno()],
                    start_new_session=True,
                )
        except OSError as error:
            self._on_response(WorkerExited(f"did not start: {error}"))
            return
        logger.debug("Started process %d for the Python skills in %s", process.pid, self._settings.directories)
        writer = Thread(target=self._write_requests, args=(connection,), name="bt_agent skill writer", daemon=True)
        writer.start()
        with connection, process:
            with suppress(EOFError, OSError):
                while True:
                    self._on_response(connection.recv())
            self._requests.put(None)
            writer.join()
        self._on_response(WorkerExited(_describe_exit(process.returncode)))

    def _write_requests(self, connection: Connection) -> None:
        with suppress(OSError):
            for request in iter(self._requests.get, None):
                connection.send(request)
            connection.send(None)


def _describe_exit(exit_code: int) -> str:
    number = exit_code - 128 if exit_code > 0 else -exit_code
    if number in list(signal.Signals):
        return f"was killed by {signal.Signals(number).name}"
    return f"exited with code {exit_code}"
