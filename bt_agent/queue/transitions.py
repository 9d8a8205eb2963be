"""What becomes of a mission after an attempt, or after the process that ran it has ended."""

from bt_agent.queue.attempt import MissionAttempt
from bt_agent.queue.record import MissionRecord
from bt_agent.queue.times import compute_next_time
from bt_agent.tasks.approval import Unreviewed
from bt_agent.tasks.result import RunResult


def conclude_attempt(attempt: MissionAttempt, result: RunResult, now: float) -> MissionRecord:
    """Return the mission after `result`. One that was interrupted, or that could not begin, is held for a person."""
    record = attempt.record
    has_started = bool(result.calls or (record.continuation and record.continuation.calls))
    record = record.replace_fields(reason=result.spoken_response, trace=result.trace, has_started=has_started)
    if result.status == "queued":  # The goal became a schedule.
        return record
    if result.status == "suspended":
        return record.replace_fields(status="suspended")
    is_declined = not attempt.has_executed and attempt.last_reply in (False, Unreviewed.DECLINED)
    if is_declined and attempt.last_reply is Unreviewed.DECLINED:
        return record.replace_fields(status="held", reason="It needs approval, and nobody was there to give it.")
    if record.cron and not is_declined:
        return _schedule_next_run(record, now)
    if result.status == "stopped" and attempt.has_executed:
        return _hold_interrupted(record)
    is_blocked = not attempt.has_begun and (record.continuation or not (result.ok or result.status == "refused"))
    if is_blocked or record.cron:
        return record.replace_fields(status="held")
    return record.replace_fields(status=result.status, continuation=None)


def recover_mission(record: MissionRecord, now: float) -> MissionRecord:
    """Return a mission that an earlier process left running or suspended."""
    if not record.has_started:
        return record.replace_fields(status="queued")
    if record.status == "suspended":
        record = record.replace_fields(reason="The agent ended while it was suspended.")
        return _schedule_next_run(record, now) if record.cron else record.replace_fields(status="held")
    record = record.replace_fields(reason="The agent ended while it ran, so it may be partly or wholly done.")
    return _schedule_next_run(record, now) if record.cron else _hold_interrupted(record)


def hold_missed_mission(record: MissionRecord) -> MissionRecord:
    return record.replace_fields(status="held", reason="Its start time passed while no agent was running.")


def _hold_interrupted(record: MissionRecord) -> MissionRecord:
    origin = "where it was last suspended" if record.continuation else "its beginning"
    return record.replace_fields(status="held", reason=f"{record.reason} If released, it runs again from {origin}.")


def _schedule_next_run(record: MissionRecord, now: float) -> MissionRecord:
    """Drop what is left of the present run, and every time that was missed."""
    start_time = compute_next_time(record.cron or "", max(now, record.start_time or now))
    return record.replace_fields(status="scheduled", start_time=start_time, has_started=False, continuation=None)
