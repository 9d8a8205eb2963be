"""Remember the model's answers to approved goals, so that a goal that comes again needs no model."""

import hashlib
import logging
import sqlite3
import zlib
from contextlib import closing
from functools import cached_property
from typing import Any

from pydantic_core import to_json

from bt_agent.home import get_home_directory
from bt_agent.planning.functions import FunctionRegistry
from bt_agent.planning.matching import split_words

logger = logging.getLogger(__name__)

VERSION = 1
MAX_GOALS = 10_000
_MIN_SIMILARITY = 0.5  # The share of their words that two goals have in common.
_MAX_COMPARED_GOALS = 200
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS goals (robot TEXT, goal TEXT, answer TEXT, checksum INTEGER, PRIMARY KEY (robot, goal));
PRAGMA user_version = {VERSION};
"""
# SQLite detects no damage inside a row, where one bit can change a distance. Such a row counts as absent.
_INTACT_ROWS = """
FROM goals WHERE robot = ? AND typeof(goal) = 'text' AND typeof(answer) = 'text'
AND checksum = crc32(CAST(goal || answer AS BLOB))
"""


class GoalMemory:
    """A cache in `goals.sqlite`. An entry applies only to the same manifest, and library trees with the same ports."""

    def __init__(self, registry: FunctionRegistry) -> None:
        self._registry = registry

    def get_answer(self, goal: str) -> str | None:
        rows = self._run_query(f"SELECT answer {_INTACT_ROWS} AND goal = ?", _normalise_goal(goal))
        return str(rows[0][0]) if rows else None

    def find_similar_goal(self, goal: str) -> tuple[str, str] | None:
        """Return the recent goal that is most like `goal`, with its answer, if any is close."""
        words = set(split_words(goal))

        def compute_similarity(row: tuple[str, str]) -> float:
            return len(words & (other := set(split_words(row[0])))) / (len(words | other) or 1)

        rows = self._run_query(f"SELECT goal, answer {_INTACT_ROWS} ORDER BY rowid DESC LIMIT ?", _MAX_COMPARED_GOALS)
        return max(
            (row for row in rows if compute_similarity(row) >= _MIN_SIMILARITY), key=compute_similarity, default=None
        )

    def store_answer(self, goal: str, answer: str) -> None:
        goal = _normalise_goal(goal)
        checksum = zlib.crc32((goal + answer).encode(errors="replace"))
        self._run_query("REPLACE INTO goals VALUES (?, ?, ?, ?)", goal, answer, checksum, creates_file=True)
        oldest = "SELECT rowid FROM goals WHERE robot = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?"
        self._run_query(f"DELETE FROM goals WHERE rowid IN ({oldest})", MAX_GOALS)

    def delete_answer(self, goal: str) -> None:
        self._run_query("DELETE FROM goals WHERE robot = ? AND goal = ?", _normalise_goal(goal))

    def list_goals(self) -> list[str]:
        """Return the remembered goals, oldest first."""
        return [goal for (goal,) in self._run_query(f"SELECT goal {_INTACT_ROWS} ORDER BY rowid")]

    def delete_answers(self) -> None:
        self._run_query("DELETE FROM goals WHERE robot = ?")

    @cached_property
    def _robot_key(self) -> str:
        """Covers the types, as a bare number in an answer changes its meaning with its input's units."""
        manifest = self._registry.manifest
        trees = [(name, tree.description, tree.inputs) for name, tree in self._registry.library.items()]
        return hashlib.sha256(to_json([manifest.document, trees], fallback=str)).hexdigest()

    def _run_query(self, query: str, *parameters: object, creates_file: bool = False) -> list[Any]:
        """Run `query`, whose first parameter is the robot. An error only costs a model call, so it is logged."""
        path = get_home_directory() / "goals.sqlite"
        try:
            if creates_file:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch(0o600)
            elif not path.exists():
                return []
            with closing(sqlite3.connect(path, timeout=1)) as connection, connection:
                if (version := connection.execute("PRAGMA user_version").fetchone()[0]) > VERSION:
                    raise sqlite3.DatabaseError(f"it has version {version}, from a later release of bt_agent")
                if not version:
                    connection.executescript(_SCHEMA)
                connection.create_function("crc32", 1, zlib.crc32)
                return connection.execute(query, (self._robot_key, *parameters)).fetchall()
        except (sqlite3.Error, OSError, UnicodeError) as error:
            logger.warning("Cannot use the remembered goals in %s: %s. Delete the file to start anew.", path, error)
            return []


def _normalise_goal(goal: str) -> str:
    """Only spacing is ignored: case and punctuation may be part of a text to say."""
    return " ".join(goal.split())
