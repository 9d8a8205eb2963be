"""The stops that are latched until a reset, and the marker file that persists them across a restart."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from threading import Lock

from bt_agent.documents.atomic import write_atomically

logger = logging.getLogger(__name__)


@dataclass(eq=False, slots=True)
class StopRequest:
    """One stop. A reset skips it until `is_queued`, so that its halt cannot follow the start of a later run."""

    reason: str
    persist: bool
    is_queued: bool = False


class StopLatch:
    """Starts latched if `marker_path` exists, and creates that file only if `persist` is set.

    `add_request` and `requests` take no lock and do no I/O, so they are safe in a signal handler.
    """

    def __init__(self, marker_path: Path | None, persist: bool) -> None:
        self._marker_path = marker_path
        self._persist = persist
        self._marker_lock = Lock()
        self._saved_reasons: list[str] = []
        if marker_path and marker_path.exists():
            self._saved_reasons = marker_path.read_text("utf-8", "replace").splitlines() or ["reason not saved"]
        # An ordered set, oldest first.
        self._requests = {StopRequest(reason, persist=True, is_queued=True): None for reason in self._saved_reasons}

    @property
    def requests(self) -> tuple[StopRequest, ...]:
        return tuple(self._requests.copy())

    def add_request(self, reason: str, persist: bool) -> StopRequest:
        """Latch a stop. It replaces an identical one, so repeated stops use no more memory."""
        request, earlier = StopRequest(reason, persist and self._persist), self.requests
        self._requests[request] = None
        for other in earlier:
            if other.is_queued and (other.reason, other.persist) == (request.reason, request.persist):
                self._requests.pop(other, None)
        return request

    def remove_requests(self, predicate: Callable[[StopRequest], bool]) -> None:
        """Remove the requests that match `predicate`. One that is added concurrently stays."""
        for request in self.requests:
            if request.is_queued and predicate(request):
                self._requests.pop(request, None)
        self.sync_marker()

    def sync_marker(self) -> None:
        """Write the persistent requests to the marker, one reason per line, or delete it. Blocks on the disk."""
        with self._marker_lock:
            reasons = [" ".join(request.reason.split()) for request in self.requests if request.persist]
            if self._marker_path is None or reasons == self._saved_reasons:
                return
            self._saved_reasons = reasons
            try:
                if reasons:
                    self._marker_path.touch(0o600)  # An empty marker latches too, and fits on a full disk.
                    write_atomically(self._marker_path, "\n".join([*reasons, ""]).encode(errors="replace"))
                else:
                    self._marker_path.unlink(missing_ok=True)
            except OSError as error:
                logger.warning("Cannot update the stop marker %s: %s.", self._marker_path, error.strerror)

    def close(self) -> None:
        """Write the marker for the last time: it belongs to the process that holds the robot's lock."""
        self.sync_marker()
        with self._marker_lock:
            self._marker_path = None
