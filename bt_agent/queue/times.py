"""Start times and cron expressions, in the machine's local time."""

import re
from datetime import datetime

from cronsim import CronSim, CronSimError
from dateutil.tz import tzlocal

from bt_agent.diagnostics import AgentError, format_argument

MAX_CRON_LENGTH = 200
# Seconds by which `start_at` may be in the past, since a client's clock may differ from the agent's.
_CLOCK_TOLERANCE = 60
# The cycle of each field, from the last. Cron restarts a step with each cycle, so `*/90` would mean every 60 minutes.
_CRON_CYCLES = {"weekday": 7, "month": 12, "day": 31, "hour": 24, "minute": 60, "second": 60}
_CRON_HINT = "Write minute, hour, day, month and weekday, as in '0 9 * * MON-FRI'."


def parse_start_time(start_at: datetime | str, now: float) -> datetime:
    """Return `start_at` in local time. Raises AgentError if it is invalid or before `now`.

    Text needs a UTC offset, since it may come from another time zone. A naive `datetime` is local time.
    """
    subject = f"start_at is {format_argument(str(start_at) if isinstance(start_at, datetime) else start_at)}"
    hint = f"The robot's time is {to_local_time(now).isoformat(timespec='seconds')}."
    try:
        start = datetime.fromisoformat(start_at) if isinstance(start_at, str) else start_at
        if isinstance(start_at, str) and start.tzinfo is None:
            raise AgentError(f"{subject}, which has no UTC offset. {hint}")
        if start.timestamp() < now - _CLOCK_TOLERANCE:
            raise AgentError(f"{subject}, which is in the past. {hint}")
        return to_local_time(start.timestamp())
    except (ValueError, OverflowError, AttributeError):
        raise AgentError(f"{subject}; expected an ISO 8601 time with a UTC offset. {hint}") from None


def compute_first_time(start_at: datetime | None, cron: str | None, now: float) -> float | None:
    """Return the Unix time of a mission's first run, or None if it has no schedule. Raises AgentError."""
    start_time = None if start_at is None else start_at.timestamp()
    if cron is None:
        return start_time
    first_time = compute_next_time(cron, max(now, (start_time or now) - 1))
    _check_cron_steps(cron)
    return first_time


def compute_next_time(cron: str, after: float) -> float:
    """Return the first Unix time later than `after` that matches `cron`. Raises AgentError.

    A fixed time that daylight saving skips becomes the end of the gap. One that it repeats occurs once.
    """
    if len(cron) > MAX_CRON_LENGTH:
        raise AgentError(f"cron has {len(cron):,} characters; the maximum is {MAX_CRON_LENGTH}.")
    try:
        return next(time for match in CronSim(cron, to_local_time(after)) if (time := match.timestamp()) > after)
    except CronSimError as error:
        raise AgentError(f"cron is {cron!r}: {error}. {_CRON_HINT}") from None
    except (StopIteration, OverflowError, ValueError):  # The last two: it is after the year 9999.
        raise AgentError(f"cron is {cron!r}, which matches no later date. {_CRON_HINT}") from None


def format_schedule(start_time: float | None, cron: str | None) -> str:
    """Return the schedule in words; empty if there is none. That of a `cron` is the same for each of its runs."""
    if cron is not None:
        return CronSim(cron, to_local_time(0)).explain()
    return "" if start_time is None else f"Once, at {to_local_time(start_time):%H:%M on %A %-d %B %Y}"


def to_local_time(unix_time: float) -> datetime:
    return datetime.fromtimestamp(unix_time, tzlocal())


def _check_cron_steps(cron: str) -> None:
    for (name, cycle), text in zip(_CRON_CYCLES.items(), reversed(cron.split()), strict=False):
        if (step := max(map(int, re.findall(r"/([0-9]+)", text)), default=1)) > cycle:
            raise AgentError(f"cron is {cron!r}: the {name} step is {step}; the maximum is {cycle}. List the times.")
