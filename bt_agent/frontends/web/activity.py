"""A mission's activity log, served incrementally so that the polled status stays small."""

from dataclasses import dataclass

from bt_agent.frontends.remote.mission import RemoteMission, TimelineEntry


@dataclass
class ActivityPage:
    """The first `omitted_count` lines are no longer in memory; the trace `run_id` has them."""

    mission_id: str
    run_id: str
    omitted_count: int
    lines: list[TimelineEntry]


def get_activity(mission: RemoteMission, after: int) -> ActivityPage:
    """Return the lines of `mission` whose number is greater than `after`."""
    assert mission.task
    lines = list(mission.activity)
    return ActivityPage(
        mission_id=mission.id,
        run_id=mission.task.trace.path.stem,
        omitted_count=lines[0].number - 1 if lines else 0,
        lines=[line for line in lines if line.number > after],
    )
