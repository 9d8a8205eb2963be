"""A real robot's saved state, and the lock that lets one agent at a time command it."""

import errno
import fcntl
import hashlib
import json
import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bt_agent.diagnostics import AgentError, Diagnostic, InvalidError, UnreadableFileError
from bt_agent.expressions.anchors import restore_anchors, serialise_anchors
from bt_agent.expressions.values import UNKNOWN, Value
from bt_agent.home import get_home_directory
from bt_agent.manifest.changes import find_moved_keys, get_member_poses
from bt_agent.manifest.manifest import Manifest
from bt_agent.safety.effects import Changes
from bt_agent.safety.external_values import coerce_value
from bt_agent.safety.poses import KnownPoses, merge_poses

VERSION = 1
_RECORDS_PER_FILE = 10_000
_CREATE_FLAGS = os.O_RDWR | os.O_CREAT
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")

Record = dict[str, Any]


class RobotBusyError(AgentError):
    """Another agent commands this robot; the message names it."""

    exit_code = 4


@dataclass(slots=True)
class SavedState:
    """The result of applying a state file's records in order."""

    values: Changes = field(default_factory=dict)
    poses: KnownPoses = field(default_factory=dict)
    # By id, the goals not known to have ended: each one's `skill`, `args` and the `keys` that it may change.
    goals: dict[str, Record] = field(default_factory=dict)
    # When each rate-limited skill was last sent, in Unix time.
    sent: dict[str, float] = field(default_factory=dict)
    # By skill, the ids of a setpoint's subscribers or a service's servers.
    endpoints: dict[str, list[str]] = field(default_factory=dict)
    # Whether a process died in a run, and the stop values have not been sent since.
    stop_due: bool = False
    # The poses that the members in `values` had, as `get_member_poses` returns them.
    member_poses: dict[str, Value] = field(default_factory=dict)

    def apply_record(self, record: Record) -> None:
        self.values |= record.get("values", {}) | dict.fromkeys(record.get("unknown", ()), UNKNOWN)
        merge_poses(self.poses, record.get("poses", {}))
        for goal, call in record.get("goals", {}).items():
            self.goals[goal] = {"skill": str(call["skill"]), "args": dict(call["args"]), "keys": list(call["keys"])}
        self.sent |= {skill: float(unix_time) for skill, unix_time in record.get("sent", {}).items()}
        self.endpoints |= {skill: list(map(str, ids)) for skill, ids in record.get("endpoints", {}).items()}
        self.stop_due = bool(record.get("stop_due", self.stop_due))
        self.member_poses |= record.get("member_poses", {})
        self.goals.pop(record.get("ended", ""), None)

    def get_believed_state(self, manifest: Manifest) -> dict[str, Value]:
        """Return the believed values. One that no longer matches its type in `manifest` is unknown, not initial."""
        state = manifest.get_initial_state() | self.values
        state |= dict.fromkeys(find_moved_keys(manifest, state, self.member_poses), UNKNOWN)
        variables = manifest.variables_by_key
        return {
            key: value
            for key, saved in state.items()
            if key in variables and not variables[key].is_sensed
            if (value := coerce_value(saved, variables[key])) is not UNKNOWN
        }


def serialise_changes(changes: Changes) -> Record:
    unknown_keys = [key for key, value in changes.items() if value is UNKNOWN]
    return {"values": {key: value for key, value in changes.items() if value is not UNKNOWN}, "unknown": unknown_keys}


def get_state_path(manifest: Manifest, address: str) -> Path:
    """Return the path of the state file for the robot of `manifest` at `address`."""
    digest = hashlib.sha256(json.dumps([manifest.robot, address]).encode()).hexdigest()[:12]
    return get_home_directory() / "robots" / f"{re.sub(r'[^A-Za-z0-9_-]', '_', manifest.robot)[:40]}-{digest}.jsonl"


def read_saved_state(manifest: Manifest, address: str) -> SavedState:
    """Read the state file, without the lock.

    The keys that a goal in flight may change are unknown. If the file is corrupt, all keys are.
    """
    path, saved = get_state_path(manifest, address), SavedState()
    try:
        # Bytes after the last newline are a partial write, whose call was never sent.
        records = [json.loads(line) for line in path.read_bytes().split(b"\n")[:-1]]
        if records[0]["version"] > VERSION:
            message = "This state was saved by a later release of bt_agent. Upgrade, or delete the file."
            raise InvalidError(Diagnostic("syntax", message, str(path), 1))
        for record in records:
            saved.apply_record(restore_anchors(record))
        if run_boot_id := path.with_suffix(".busy").read_text().strip():
            if run_boot_id != _get_boot_id():  # A power failure may have lost the last records.
                saved = SavedState(dict.fromkeys(manifest.variables_by_key, UNKNOWN), goals=saved.goals)
            saved.stop_due = True
    except FileNotFoundError:
        pass
    except OSError as error:
        raise _build_storage_error(path, error) from None
    except (ValueError, LookupError, TypeError, AttributeError):
        return SavedState(dict.fromkeys(manifest.variables_by_key, UNKNOWN), stop_due=True)
    saved.values |= {key: UNKNOWN for goal in saved.goals.values() for key in goal["keys"]}
    return saved


class StateStore:
    """An append-only state file. Holds the robot's lock from construction until `close` or process exit."""

    def __init__(self, manifest: Manifest, address: str) -> None:
        self.path = get_state_path(manifest, address)
        self._descriptors: list[int] = []
        self._record_count = 0
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._acquire_lock(f"{manifest.robot} ({address})")
            self.saved = read_saved_state(manifest, address)
            self._compact_file()
            self.sync_file()
            _sync_path(self.path.parent)
        except BaseException as error:
            self.close()
            if not isinstance(error, OSError):
                raise
            raise _build_storage_error(self.path, error) from None

    def append_record(self, record: Record) -> None:
        """Save `record`. On failure, truncate the file, so that it reads as all unknown, and raise OSError."""
        if not self._descriptors:
            raise OSError(errno.EBADF, "the agent is closed")
        self.saved.apply_record(record)
        try:
            if self._record_count >= _RECORDS_PER_FILE:
                self._compact_file()
            else:
                _write_record(self._descriptors[-1], record)
                self._record_count += 1
        except OSError:
            self._record_count = _RECORDS_PER_FILE
            with suppress(OSError):
                os.ftruncate(self._descriptors[-1], 0)
            raise

    def build_pose_record(self, manifest: Manifest) -> Record:
        """Return the record of the members that are new or have moved in `manifest`; empty if there are none."""
        saved = self.saved
        poses = {
            name: pose for name, pose in get_member_poses(manifest).items() if saved.member_poses.get(name) != pose
        }
        moved_keys = find_moved_keys(manifest, manifest.get_initial_state() | saved.values, saved.member_poses)
        return {"member_poses": poses, "unknown": moved_keys} if poses else {}

    @contextmanager
    def mark_run_active(self) -> Iterator[None]:
        """Make a power failure inside the block invalidate every value. Calls fsync: not for the gate's thread."""
        self._write_busy_marker(_get_boot_id())
        try:
            yield
        finally:
            self.sync_file()

    def sync_file(self) -> None:
        """Flush the state file to disk, and clear the busy marker."""
        with suppress(OSError):
            _sync_path(self.path)
            self._write_busy_marker("")

    def _write_busy_marker(self, boot_id: str) -> None:
        """Overwrite the marker in place, for speed. If this fails, records fail too, so the gate rejects calls."""
        if self._descriptors:
            with (
                suppress(OSError),
                os.fdopen(os.open(self.path.with_suffix(".busy"), _CREATE_FLAGS, 0o600), "wb", 0) as file,
            ):
                file.write(boot_id.ljust(64).encode())
                if boot_id:
                    os.fsync(file)

    def close(self) -> None:
        while self._descriptors:
            os.close(self._descriptors.pop())

    def _acquire_lock(self, robot: str) -> None:
        lock_descriptor = os.open(self.path.with_suffix(".lock"), _CREATE_FLAGS, 0o600)
        self._descriptors.append(lock_descriptor)
        try:
            fcntl.flock(lock_descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            holder = os.read(lock_descriptor, 500).decode(errors="replace") or "one that is just starting"
            raise RobotBusyError(f"Another agent commands {robot}: {holder}. Use that one, or end it first.") from None
        command = " ".join([Path(sys.argv[0]).name, *sys.argv[1:2]])
        os.ftruncate(lock_descriptor, 0)
        os.write(lock_descriptor, f"process {os.getpid()} ({command!r}), since {time.strftime('%F %T')}".encode())

    def _compact_file(self) -> None:
        """Atomically replace the file with a single equivalent record."""
        saved, temporary_path = self.saved, self.path.with_suffix(".new")
        record = serialise_changes(saved.values) | {"poses": saved.poses, "goals": saved.goals, "sent": saved.sent}
        record |= {"endpoints": saved.endpoints, "stop_due": saved.stop_due, "member_poses": saved.member_poses}
        file = os.open(temporary_path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND, 0o600)
        try:
            _write_record(file, {"version": VERSION} | record)
            temporary_path.replace(self.path)
            self._descriptors.insert(1, file)
            self._record_count = 0
        except OSError:
            os.close(file)
            raise
        if len(self._descriptors) > 2:
            os.close(self._descriptors.pop())


def _build_storage_error(path: Path, error: OSError) -> UnreadableFileError:
    message = f"Cannot store the robot's state: {error.strerror}. Set BT_AGENT_HOME to a writable directory."
    return UnreadableFileError(Diagnostic("syntax", message, str(path)))


def _get_boot_id() -> str:
    """Return the boot id. Without one, return the process id: only this process can rule out a reboot."""
    return _BOOT_ID.read_text().strip() if _BOOT_ID.exists() else str(os.getpid())


def _sync_path(path: Path) -> None:
    file = os.open(path, os.O_RDONLY)
    try:
        os.fsync(file)
    finally:
        os.close(file)


def _write_record(file: int, record: Record) -> None:
    line = json.dumps(serialise_anchors(record), default=str).encode() + b"\n"
    if os.write(file, line) < len(line):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
