"""Write a trace. Writes are unbuffered, so the records survive if the process is killed."""

import fcntl
import json
import logging
import os
import secrets
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from threading import Lock
from typing import Any

from pydantic_core import to_json

from bt_agent.documents.atomic import open_replacement
from bt_agent.expressions.anchors import serialise_anchors
from bt_agent.home import get_home_directory
from bt_agent.traces.retention import QUOTA_VARIABLE, Quota, count_blocks

logger = logging.getLogger(__name__)

VERSION = 1
_GAP_PREFIX = b'{"kind":"gap",'


def get_traces_directory() -> Path:
    return get_home_directory() / "traces"


def reclaim_disk_space() -> None:
    """Delete the oldest traces if the disk is too full for saved state. Call it before that state is opened."""
    with suppress(OSError):
        Quota(get_traces_directory()).ensure_free_space()


class Trace:
    """A trace file. The header has the format version and the time; each record has `kind`, and `t` in seconds.

    The file is locked until `close`, which protects it from pruning.
    """

    def __init__(self, directory: Path | None = None) -> None:
        now, self._start_time = time.time(), time.monotonic()
        timestamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime(now))
        self.path = (
            directory or get_traces_directory()
        ) / f"{timestamp}-{int(now % 1 * 1000):03}{secrets.token_hex(3)}.jsonl"
        self._quota = Quota(self.path.parent)
        self._lock = Lock()
        self._descriptor: int | None = None
        self._size = 0
        # The header, until it has been written.
        self._pending_header = _serialise_record({"kind": "trace", "version": VERSION, "time": round(now, 3)})
        self._dropped_count = 0
        self._has_warned = False
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._descriptor = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            fcntl.flock(self._descriptor, fcntl.LOCK_EX)
            logger.debug("Writing the trace %s", self.path)
        except OSError as error:
            self._warn_once(error)

    def write_record(self, kind: str, /, **fields: Any) -> None:
        """Append a record. Never raises: dropped records are counted in a `gap` record at the next successful write."""
        with self._lock:
            if self._descriptor is None:
                return
            elapsed = round(time.monotonic() - self._start_time, 6)
            gap = _format_gap(elapsed, self._dropped_count) if self._dropped_count else b""
            try:
                data = (
                    self._pending_header
                    + gap
                    + _serialise_record((head := {"kind": kind, "t": elapsed}) | serialise_anchors(fields) | head)
                )
                self._allocate_bytes(len(data))
                written_bytes = 0
                while written_bytes < len(data):
                    written_bytes += os.pwrite(self._descriptor, data[written_bytes:], self._size + written_bytes)
            except (OSError, ValueError, TypeError, RuntimeError) as error:
                self._dropped_count += 1
                self._warn_once(error)
                with suppress(OSError):
                    os.ftruncate(self._descriptor, self._size)
            else:
                self._size += written_bytes
                self._pending_header, self._dropped_count = b"", 0

    def close(self) -> None:
        with self._lock:
            if self._descriptor is not None:
                with suppress(OSError):
                    os.close(self._descriptor)
                    if self._dropped_count and not self._size:
                        self.path.unlink()
                self._descriptor = None

    def _allocate_bytes(self, byte_count: int) -> None:
        """Charge `byte_count` more bytes to the quota, compacting the file first if it would pass its maximum."""
        max_record_bytes = self._quota.max_file_bytes // 4
        if byte_count > max_record_bytes:
            raise ValueError(
                f"a record has {byte_count:,} bytes; the maximum is {max_record_bytes:,}. Raise {QUOTA_VARIABLE}."
            )
        if self._size + byte_count > self._quota.max_file_bytes:
            self._quota.allocate_blocks(count_blocks(2 * max_record_bytes))
            self._compact_file(max_record_bytes)
        if block_count := count_blocks(self._size + byte_count) - count_blocks(self._size):
            self._quota.allocate_blocks(block_count)

    def _compact_file(self, kept_bytes: int) -> None:
        """Replace the records between the first and the last `kept_bytes` of the file by a `gap` record."""
        assert self._descriptor is not None
        with ExitStack() as cleanup:
            with self.path.open("rb") as source, open_replacement(self.path, 0o600) as target:
                fcntl.flock(target, fcntl.LOCK_EX)
                descriptor = os.dup(target.fileno())  # Keeps the lock after `target` is closed.
                cleanup.callback(os.close, descriptor)
                head = source.read(kept_bytes).rpartition(b"\n")[0] + b"\n"
                source.seek(len(head))
                dropped = source.readlines(self._size - len(head) - kept_bytes)
                dropped_count = sum(
                    json.loads(line)["records"] if line.startswith(_GAP_PREFIX) else 1 for line in dropped
                )
                size = target.write(head + _format_gap(json.loads(dropped[-1])["t"], dropped_count) + source.read())
            os.dup2(descriptor, self._descriptor, inheritable=False)
            self._size = size

    def _warn_once(self, error: Exception) -> None:
        if not self._has_warned:
            logger.warning("The trace %s will be incomplete: %s", self.path, error)
        self._has_warned = True


def _format_gap(seconds: float, record_count: int) -> bytes:
    return _serialise_record({"kind": "gap", "t": seconds, "records": record_count})


def _serialise_record(record: Mapping[str, Any]) -> bytes:
    """Serialise `record` as a line of JSON. NaN and infinity become null."""
    try:
        return to_json(record, inf_nan_mode="null", bytes_mode="hex", fallback=_to_serialisable) + b"\n"
    except ValueError:  # A lone surrogate, as in an argument that was not UTF-8.
        plain = json.loads(json.dumps(record, default=_to_serialisable), parse_constant=lambda _: None)
        return json.dumps(plain).encode() + b"\n"


def _to_serialisable(value: object) -> object:
    return dict(value) if isinstance(value, Mapping) else str(value)
