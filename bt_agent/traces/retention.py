"""Trace retention: a disk quota for a directory of traces, and a reserve of free space for saved state."""

import errno
import fcntl
import logging
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import BinaryIO

from bt_agent.diagnostics import AgentError

logger = logging.getLogger(__name__)

QUOTA_VARIABLE = "BT_AGENT_MAX_TRACE_MB"
DEFAULT_QUOTA_MB = 512
RESERVED_BYTES = 64 * 2**20
BLOCK_BYTES = 4096
# Fractions of the quota. Pruning starts above the high watermark and ends at the low one.
_HIGH_WATERMARK, _LOW_WATERMARK = 7 / 8, 3 / 4
# Traces under their generated names, and the temporary file of a compaction that was killed.
_MANAGED_NAME = re.compile(r"\d{8}-\d{6}-\w{9}\.jsonl|\.bt_agent-\w+\.tmp")


def count_blocks(byte_count: int) -> int:
    return -(-byte_count // BLOCK_BYTES)


def is_being_written(path: Path) -> bool:
    """Return whether a `Trace` in any process holds the lock on `path`."""
    try:
        with path.open("rb") as file:
            # The lock was on an earlier inode if compaction has just replaced the file.
            return not _try_lock(file, fcntl.LOCK_SH) or not os.fstat(file.fileno()).st_nlink
    except FileNotFoundError:
        return False


class Quota:
    """The disk quota of `directory`, shared by all processes that write to it.

    The length of the file `.usage` estimates the number of blocks in use. Writers append to it and pruning corrects
    it, so the cost of a write does not depend on the number of traces.
    """

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._max_bytes = _read_quota_bytes()
        self.max_file_bytes = self._max_bytes // 8

    def allocate_blocks(self, block_count: int) -> None:
        """Account for blocks that are about to be written. Raises OSError if they would use the reserved space."""
        if not self.ensure_free_space(block_count * BLOCK_BYTES):
            raise OSError(errno.ENOSPC, "the remaining disk space is reserved for saved state")
        with self._open_counter() as counter:
            counter.write(bytes(block_count))
            used_blocks = counter.tell()
            is_new_counter = used_blocks == block_count
            is_due = is_new_counter or used_blocks * BLOCK_BYTES > self._max_bytes * _HIGH_WATERMARK
            if is_due and _try_lock(counter, fcntl.LOCK_EX):
                # The duplicate keeps the lock. Not a daemon, so that a short-lived process completes the pruning.
                duplicate = os.fdopen(os.dup(counter.fileno()), "ab", buffering=0)
                Thread(target=self._prune_traces, args=(duplicate,), name="trace-pruning", daemon=False).start()

    def ensure_free_space(self, byte_count: int = 0) -> bool:
        """Delete the oldest traces if `byte_count` does not fit beside the reserve, and return whether it now does."""
        disk = shutil.disk_usage(self._directory)
        reserve = min(RESERVED_BYTES, disk.total // 4)
        if disk.free >= reserve + byte_count:
            return True
        # Half a reserve extra, so that the next write does not scan the directory again.
        self._delete_oldest(self._list_files(), reserve * 3 // 2 + byte_count - disk.free)
        return shutil.disk_usage(self._directory).free >= reserve + byte_count

    def _open_counter(self) -> BinaryIO:
        return (self._directory / ".usage").open("ab", buffering=0)

    def _prune_traces(self, counter: BinaryIO) -> None:
        try:
            with counter:
                estimate = counter.seek(0, os.SEEK_END)
                files = self._list_files()
                used_bytes = sum(files.values())
                used_bytes -= self._delete_oldest(files, used_bytes - int(self._max_bytes * _LOW_WATERMARK))
                added_blocks = counter.seek(0, os.SEEK_END) - estimate
                counter.truncate(max(1, count_blocks(used_bytes) + added_blocks))  # Length 0 marks a new counter.
        except OSError as error:
            logger.warning("Cannot prune the traces in %s: %s", self._directory, error)

    def _list_files(self) -> dict[str, int]:
        """Map each managed file's name to its size on disk, least recently written first."""
        files = []
        for entry in os.scandir(self._directory):
            if _MANAGED_NAME.fullmatch(entry.name):
                with suppress(FileNotFoundError):
                    files.append((entry.stat().st_mtime_ns, entry.name, entry.stat().st_size))
        # An empty file may belong to a writer that has not locked it yet.
        return {name: count_blocks(size) * BLOCK_BYTES for _, name, size in sorted(files) if size}

    def _delete_oldest(self, files: dict[str, int], byte_count: int) -> int:
        """Delete closed files until `byte_count` bytes are freed, and return the number freed."""
        freed_bytes = 0
        for name, size in files.items():
            if freed_bytes >= byte_count:
                break
            with suppress(PermissionError):  # Another user's trace.
                if not is_being_written(path := self._directory / name):
                    path.unlink(missing_ok=True)
                    freed_bytes += size
                    logger.debug("Deleted the trace %s (%d bytes)", path, size)
        return freed_bytes


def _read_quota_bytes() -> int:
    text = os.environ.get(QUOTA_VARIABLE) or str(DEFAULT_QUOTA_MB)
    if not re.fullmatch(r"[1-9][0-9]{0,11}", text):
        raise AgentError(f"{QUOTA_VARIABLE} is {text!r}. Set it to a positive whole number of MiB, such as 512.")
    return int(text) * 2**20


def _try_lock(file: BinaryIO, operation: int) -> bool:
    try:
        fcntl.flock(file, operation | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
