"""A mission's write-ahead log: the approved mission, then each update to its parts or its approval.

Each line is `[CHECKSUM,RECORD]`. The checksum is cumulative, so it detects an edited or missing line.
"""

import fcntl
import json
import os
import zlib
from pathlib import Path
from typing import Literal, Self

from bt_agent.diagnostics import AgentError, suggest_name
from bt_agent.documents.atomic import write_atomically
from bt_agent.fleet.mission import FleetMission
from bt_agent.fleet.transport.messages import AttemptResult, FrozenModel
from bt_agent.home import get_home_directory

VERSION = 1


class PartAttempt(FrozenModel):
    """One attempt at a part by one robot process. Until `committed`, it has called only idempotent skills."""

    id: str
    robot: str
    instance: str
    first_clock: float
    committed: bool


class PartProgress(FrozenModel):
    """The state of a part: `lost` if its robot is unreachable but may return, `held` if it needs the operator.

    `tried` lists the robots that have already attempted it.
    """

    status: Literal["waiting", "running", "done", "lost", "held"] = "waiting"
    attempt: PartAttempt | None = None
    ending: AttemptResult | None = None
    tried: tuple[str, ...] = ()
    note: str = ""


class _HeaderRecord(FrozenModel):
    version: int
    approved_by: str
    mission: FleetMission


class _UpdateRecord(FrozenModel):
    parts: dict[str, PartProgress]
    approval: _HeaderRecord | None = None


def get_missions_directory() -> Path:
    return get_home_directory() / "missions"


def find_checkpoint(mission_id: str | None) -> Path:
    """Return the checkpoint path of `mission_id`, or of the latest mission if it is None."""
    paths = {path.stem: path for path in sorted(get_missions_directory().glob("*.jsonl"))}
    if not paths:
        raise AgentError(f"There is no mission in {get_missions_directory()}. Start one with: bt-agent fleet run")
    if mission_id is not None and mission_id not in paths:
        raise AgentError(f"There is no mission {mission_id}; {suggest_name(mission_id, reversed(paths))}")
    return paths[mission_id or max(paths)]


def read_checkpoint(path: Path) -> tuple[FleetMission, dict[str, PartProgress]]:
    """Read a checkpoint without locking. An unterminated last line is ignored: no order followed that write."""
    records, checksum = [], 0
    for line_number, line in enumerate(path.read_bytes().split(b"\n")[:-1] or [b""], 1):
        records.append(record := line.partition(b",")[2][:-1])
        if not record or line + b"\n" != _format_line(record, checksum):
            raise AgentError(
                f"{path}:{line_number}: Checksum mismatch: the line is damaged or was edited, so progress is unknown. "
                "Inspect the robots, and start a new mission."
            )
        checksum = zlib.crc32(line + b"\n", checksum)
    if json.loads(records[0])["version"] > VERSION:
        raise AgentError(f"{path} was saved by a later release of bt_agent. Upgrade to open it.")
    mission = _HeaderRecord.model_validate_json(records[0]).mission
    progress = {part.name: PartProgress() for part in mission.parts}
    for update in map(_UpdateRecord.model_validate_json, records[1:]):
        progress |= update.parts
        mission = update.approval.mission if update.approval else mission
    return mission, progress


def _format_line(record: bytes, previous_checksum: int) -> bytes:
    return b"[%d,%s]\n" % (zlib.crc32(record, previous_checksum), record)


class Checkpoint:
    """A checkpoint that is open for appending. It holds an exclusive lock until `close` or process exit."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("r+b", buffering=0)
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self.mission, self.progress = read_checkpoint(path)
        except BaseException as error:
            self._file.close()
            if isinstance(error, BlockingIOError):
                raise AgentError(f"Another coordinator is running the mission {path.stem}.") from None
            raise
        complete_lines = path.read_bytes().rpartition(b"\n")[0] + b"\n"
        self._file.seek(self._file.truncate(len(complete_lines)))
        self._checksum = zlib.crc32(complete_lines)
        self._pending_updates: dict[str, PartProgress] = {}

    @classmethod
    def create(cls, mission: FleetMission, approved_by: str) -> Self:
        """Create and open the checkpoint of an approved `mission`."""
        get_missions_directory().mkdir(parents=True, exist_ok=True)
        path = get_missions_directory() / f"{mission.id}.jsonl"
        if path.exists():
            raise AgentError(f"{path}: The mission id {mission.id} is already in use. Start the mission again.")
        header = _HeaderRecord(version=VERSION, approved_by=approved_by, mission=mission)
        write_atomically(path, _format_line(header.model_dump_json().encode(), 0), mode=0o600)
        return cls(path)

    def update_part(self, part: str, progress: PartProgress) -> None:
        self.progress[part] = self._pending_updates[part] = progress

    def replace_mission(self, mission: FleetMission, approved_by: str) -> None:
        """Save the approval of `mission`, which has the same parts for robots with other profiles."""
        approval = _HeaderRecord(version=VERSION, approved_by=approved_by, mission=mission)
        self._append_record(_UpdateRecord(parts={}, approval=approval))
        self.mission = mission

    def save_updates(self) -> None:
        """Append and sync the pending updates. If this raises OSError, the caller must send no order."""
        if self._pending_updates:
            self._append_record(_UpdateRecord(parts=self._pending_updates))
            self._pending_updates = {}

    def close(self) -> None:
        self._file.close()

    def _append_record(self, record: _UpdateRecord) -> None:
        line = _format_line(record.model_dump_json().encode(), self._checksum)
        offset, byte_count = self._file.tell(), 0
        try:
            while byte_count < len(line):
                byte_count += self._file.write(line[byte_count:])
            os.fsync(self._file)
        except OSError:
            self._file.seek(self._file.truncate(offset))  # A later save must not follow a partial line.
            raise
        self._checksum = zlib.crc32(line, self._checksum)
