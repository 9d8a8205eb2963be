"""Traces: one JSON Lines file for each task, with a writer, a reader, a timeline and replay."""

from bt_agent.traces.writer import Trace, reclaim_disk_space

__all__ = ["Trace", "reclaim_disk_space"]
