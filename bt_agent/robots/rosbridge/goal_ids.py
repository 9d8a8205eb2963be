"""The ROS ids that rosbridge assigned to this agent's goals, saved so that a later process can cancel them."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from uuid import UUID

from bt_agent.documents.atomic import write_atomically
from bt_agent.home import get_home_directory


class GoalIdStore:
    """One file for each running goal. Without its file, a killed agent's goal stays unconfirmed."""

    def __init__(self) -> None:
        self._directory = get_home_directory() / "rosbridge_goals"
        self._writer = ThreadPoolExecutor(1, "bt_agent goal ids")  # The control thread never waits for the disk.

    def save_ids(self, goal: UUID, ros_ids: set[str]) -> None:
        self._writer.submit(self._directory.mkdir, parents=True, exist_ok=True)
        self._writer.submit(write_atomically, self._get_path(goal), json.dumps(sorted(ros_ids)), mode=0o600)

    def load_ids(self, goal: UUID) -> set[str]:
        try:
            return set(json.loads(self._get_path(goal).read_text()))
        except (OSError, ValueError):
            return set()

    def delete_ids(self, goal: UUID) -> None:
        self._writer.submit(self._get_path(goal).unlink, missing_ok=True)

    def _get_path(self, goal: UUID) -> Path:
        return self._directory / f"{goal}.json"
