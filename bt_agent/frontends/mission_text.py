"""Format a queued mission for a terminal or a log."""

from collections.abc import Mapping
from typing import Any


def format_mission(mission: Mapping[str, Any]) -> list[str]:
    """Return a headline for the `Mission.to_dict()` of a mission, then its schedule and reason, indented."""
    priority = f", priority {mission['priority']}" if mission["priority"] else ""
    next_start = f"; next at {mission['start_at']}" if mission["cron"] and mission["status"] == "scheduled" else ""
    headline = f"Mission {mission['id']} ({mission['status'].replace('_', ' ')}{priority}): {mission['title']}"
    return [headline, *(f"  {text}" for text in (mission["schedule"] + next_start, mission["reason"]) if text)]
