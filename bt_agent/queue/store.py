"""The SQLite file of one robot's queue. Adding and choosing a mission read a range of one index."""

import fcntl
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from enum import IntEnum
from pathlib import Path

from pydantic import ValidationError

from bt_agent.diagnostics import AgentError
from bt_agent.manifest.manifest import Manifest
from bt_agent.queue.mission import Mission
from bt_agent.queue.record import MissionRecord
from bt_agent.safety.state_store import get_state_path

VERSION = 1
MAX_MISSIONS = 20_000
MAX_FINISHED_MISSIONS = 200

_SCHEMA = f"""
BEGIN;
CREATE TABLE IF NOT EXISTS missions (
    id INTEGER PRIMARY KEY AUTOINCREMENT, stage INTEGER NOT NULL, sort_key REAL NOT NULL, record TEXT NOT NULL,
    checksum INTEGER NOT NULL
);
CREATE INDEX IF NOT EXISTS missions_in_order ON missions (stage, sort_key, id);
PRAGMA user_version = {VERSION};
COMMIT;
"""
# A commit must survive a power failure, or a mission could run twice. The log is limited to 64 pages.
_SETTINGS = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 64;"
_MAX_INTEGER = 2**63 - 1
_ORDER = "ORDER BY stage, sort_key, id"
_SELECT = "SELECT id, stage, sort_key, CAST(record AS BLOB), checksum FROM missions"


class _Stage(IntEnum):
    RUNNING, DUE, SCHEDULED, HELD, FINISHED = range(5)


class QueueLockedError(AgentError):
    """Another agent has the queue's file open."""

    exit_code = 4


def get_queue_path(manifest: Manifest, address: str | None) -> Path:
    """Return the file of the robot at `address`. A simulator has no address, and a file of its own."""
    return get_state_path(manifest, address or "").with_suffix(".queue.sqlite")


def read_missions(manifest: Manifest, address: str | None, limit: int | None = None) -> list[Mission]:
    """Return the unfinished missions as they are stored, also while an agent owns them. Raises AgentError."""
    if not (path := get_queue_path(manifest, address)).exists():
        return []
    with closing(MissionStore(path, is_owner=False)) as store:
        return [record.to_mission() for record in store.list_unfinished(limit)]


class MissionStore:
    """With no `path`, it is in memory. The owner holds a lock until `close`. Not thread-safe; raises AgentError."""

    def __init__(self, path: Path | None, *, is_owner: bool = True) -> None:
        self._name = str(path or ":memory:")
        with self._translate_errors(), ExitStack() as stack:
            if path and is_owner:
                path.parent.mkdir(parents=True, exist_ok=True)
                fcntl.flock(stack.enter_context(path.with_suffix(".lock").open("w")), fcntl.LOCK_EX | fcntl.LOCK_NB)
                path.touch(0o600)
            self._connection = stack.enter_context(closing(sqlite3.connect(self._name, check_same_thread=False)))
            self._verify_file()
            self._connection.executescript(_SETTINGS + _SCHEMA if is_owner else "PRAGMA query_only = ON")
            self._unfinished_count = self._count_rows("stage < ?", _Stage.FINISHED)
            self._exit_stack = stack.pop_all()

    def __len__(self) -> int:
        """Return the number of unfinished missions."""
        return self._unfinished_count

    def add_record(self, record: MissionRecord) -> MissionRecord:
        """Store the unfinished `record`, and return it with its id."""
        if len(self) >= MAX_MISSIONS:
            raise AgentError(f"The queue has {len(self):,} missions, which is the maximum. Cancel some, or wait.")
        with self._translate_errors(), self._connection:
            cursor = self._connection.execute("INSERT INTO missions VALUES (NULL, ?, ?, ?, ?)", self._to_row(record))
        self._unfinished_count += 1
        return record.replace_fields(id=str(cursor.lastrowid))

    def save_record(self, record: MissionRecord) -> None:
        """Replace the unfinished mission of the same id. If `record` is finished, the oldest such may be deleted."""
        row = self._to_row(record)
        with self._translate_errors(), self._connection:
            self._connection.execute(
                "UPDATE missions SET stage = ?, sort_key = ?, record = ?, checksum = ? WHERE id = ?", (*row, record.id)
            )
            if row[0] is _Stage.FINISHED:
                oldest = f"SELECT id FROM missions WHERE stage = ? {_ORDER} LIMIT -1 OFFSET ?"
                self._connection.execute(
                    f"DELETE FROM missions WHERE id IN ({oldest})", (row[0], MAX_FINISHED_MISSIONS)
                )
        self._unfinished_count -= row[0] is _Stage.FINISHED

    def get_record(self, mission_id: str) -> MissionRecord:
        is_number = mission_id.isascii() and mission_id.isdecimal()
        if not (records := self._select_records("id = ?", mission_id) if is_number else []):
            raise AgentError(f"There is no mission with the id {mission_id[:40]!r}. List the queue for the ids.")
        return records[0]

    def find_next(self) -> MissionRecord | None:
        """Return the first of the missions that are due."""
        return next(iter(self._select_records("stage = ?", _Stage.DUE, limit=1)), None)

    def list_unfinished(self, limit: int | None = None, offset: int = 0) -> list[MissionRecord]:
        return self._select_records("stage < ?", _Stage.FINISHED, limit=limit, offset=offset)

    def list_finished(self, limit: int | None = None) -> list[MissionRecord]:
        """Return the finished missions, latest first."""
        return self._select_records("stage = ?", _Stage.FINISHED, limit=limit)

    def list_held(self) -> list[MissionRecord]:
        return self._select_records("stage = ?", _Stage.HELD)

    def count_held(self) -> int:
        with self._translate_errors():
            return self._count_rows("stage = ?", _Stage.HELD)

    def list_expired(self, now: float) -> list[MissionRecord]:
        """Return the scheduled missions whose start time is not after `now`."""
        return self._select_records("stage = ? AND sort_key <= ?", _Stage.SCHEDULED, now)

    def list_in_progress(self) -> list[MissionRecord]:
        """Return the running and suspended missions. This scans the queue."""
        return self._select_records("json_extract(record, '$.status') IN ('running', 'suspended')")

    def list_by_goal(self, goal: str) -> list[MissionRecord]:
        """Return the unfinished missions whose goal is `goal`, in any case. This scans the queue."""
        condition = "stage < ? AND json_extract(record, '$.goal') = ? COLLATE NOCASE"
        return self._select_records(condition, _Stage.FINISHED, goal)

    def close(self) -> None:
        self._exit_stack.close()

    def _verify_file(self) -> None:
        """Refuse a later version or any damage, before a mission starts and before anything is written."""
        if (version := self._connection.execute("PRAGMA user_version").fetchone()[0]) > VERSION:
            raise AgentError(
                f"{self._name} has version {version}, from a later release of bt_agent; this one reads up to "
                f"{VERSION}. Upgrade, or delete the file."
            )
        if (result := self._connection.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
            raise sqlite3.DatabaseError(result.splitlines()[-1])
        for row in self._connection.execute(_SELECT) if version else ():
            _verify_row(*row)

    def _to_row(self, record: MissionRecord) -> tuple[_Stage, float, str, int]:
        stage, sort_key = self._compute_position(record)
        text = record.model_dump_json(exclude={"id"}, exclude_defaults=True)
        return stage, sort_key, text, _compute_checksum(stage, float(sort_key), text.encode())

    def _compute_position(self, record: MissionRecord) -> tuple[_Stage, float]:
        """Return the stage and the sort key. A suspended mission precedes the others of its priority."""
        match record.status:
            case "running":
                return _Stage.RUNNING, 0
            case "suspended" | "queued":
                return _Stage.DUE, -2 * record.priority + (record.status == "queued")
            case "scheduled":
                return _Stage.SCHEDULED, record.start_time or 0
            case "held":
                return _Stage.HELD, 0
        with self._translate_errors():
            query = "SELECT min(sort_key) FROM missions WHERE stage = ?"
            return _Stage.FINISHED, (self._connection.execute(query, (_Stage.FINISHED,)).fetchone()[0] or 0) - 1

    def _count_rows(self, condition: str, stage: _Stage) -> int:
        return int(self._connection.execute(f"SELECT count(*) FROM missions WHERE {condition}", (stage,)).fetchone()[0])

    def _select_records(
        self, condition: str, *parameters: object, limit: int | None = None, offset: int = 0
    ) -> list[MissionRecord]:
        if not (0 <= offset <= _MAX_INTEGER and 0 <= (limit or 0) <= _MAX_INTEGER):
            raise AgentError(f"limit is {limit} and offset is {offset}; each must be from 0 to {_MAX_INTEGER:,}.")
        query = f"{_SELECT} WHERE {condition} {_ORDER} LIMIT ? OFFSET ?"
        with self._translate_errors():
            rows = self._connection.execute(query, (*parameters, -1 if limit is None else limit, offset)).fetchall()
            return [MissionRecord.model_validate_json(_verify_row(*row)).replace_fields(id=str(row[0])) for row in rows]

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except BlockingIOError:
            raise QueueLockedError(f"Another agent has the queue {self._name} open.") from None
        except (sqlite3.Error, OSError, UnicodeError, ValidationError) as error:
            raise AgentError(
                f"Cannot use the queue {self._name}: {error}. Free disk space, or move the file away if it is damaged."
            ) from None


def _compute_checksum(stage: int, sort_key: float, record: bytes) -> int:
    return zlib.crc32(f"{stage} {sort_key} ".encode() + record)


def _verify_row(row_id: int, stage: int, sort_key: float, record: bytes | None, checksum: int) -> bytes:
    """Return `record`. SQLite detects no damage inside a row, where one bit can change a distance or a status."""
    if record is None or checksum != _compute_checksum(stage, sort_key, record):
        raise sqlite3.DatabaseError(f"mission {row_id} does not match its checksum")
    return record
