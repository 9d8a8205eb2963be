"""Convert the text of `schedule_every` to a cron expression, and that of `schedule_at` to a time. Both are local."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta

from bt_agent.expressions.errors import EvaluationError
from bt_agent.expressions.quantities import convert_quantity, parse_quantity

_WEEKDAYS = ("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday")  # In cron's order.
_CRON_DAYS = {"day": "*", "weekday": "1-5", "weekend": "0,6"} | {day: str(index) for index, day in enumerate(_WEEKDAYS)}
_DAY_OFFSETS = {"today": 0, "tomorrow": 1}
_CRON = re.compile(r"[\d*][\d*/,-]*( [\w*/,#-]+){4}")
_CLOCK_TIME = re.compile(r"(?<!\S)(\d{1,2})(?:[:.](\d\d)(?::00)?)?(?: ?([ap])\.?m\.?)?(?![^\s,])")
_COUNT = re.compile(r"(?:every )?\d+(?: [a-z]{3,})?")  # "2" or "2 weekdays" is a period, not 02:00.
_ISO_SEPARATOR = re.compile(r"(?<=-\d\d)t(?=\d)")
_SEPARATOR = re.compile(r"[\s,]+|\b(?:every|at|on|and)\b")


class ScheduleError(Exception):
    """The text gives no single schedule. The message is a question for the user."""


def build_cron(text: str) -> str:
    """Convert an interval such as "2 h", days and a time such as "weekday 7:30 am", or a cron expression."""
    if _CRON.fullmatch(text) and "*" in text:
        return text
    if (interval := _parse_interval(text) or 0) or _COUNT.fullmatch(text):
        hours, minutes = divmod(interval, 60)
        if 0 < interval < 60 and interval == int(interval) and not 60 % interval:
            return f"{_format_step(minutes)} * * * *"
        if 0 < hours < 24 and not minutes and not 24 % hours:
            return f"0 {_format_step(hours)} * * *"
        raise ScheduleError(
            "I can repeat it at a time of day, or at whole minutes or hours that divide an hour or a day. "
            "When should I do it?"
        )
    start, days = _split_clock_time(text)
    fields = [_CRON_DAYS.get(day.removesuffix("s"), "") for day in days or ["day"]]
    if not all(fields):
        raise ScheduleError("On which days should I do it?")
    return f"{start.minute} {start.hour} * * {'*' if '*' in fields else ','.join(fields)}"


def find_start_time(text: str, now: datetime) -> datetime:
    """Return the first time after the naive local time `now` that matches `text`, such as "tomorrow 6 pm"."""
    clock_time, days = _split_clock_time(_ISO_SEPARATOR.sub(" ", text))
    dates, day = [now.date() + timedelta(days=offset) for offset in range(8)], " ".join(days)
    if day in _DAY_OFFSETS:
        dates = [dates[_DAY_OFFSETS[day]]]
    elif day in _WEEKDAYS:
        dates = [each for each in dates if _WEEKDAYS[each.isoweekday() % 7] == day]
    elif day:
        try:
            dates = [datetime.combine(date.fromisoformat(day), clock_time).astimezone().date()]
        except (ValueError, OverflowError):  # The first and the last day have no local time.
            raise ScheduleError("On which day should I do it?") from None
    for each in dates:
        if (start := datetime.combine(each, clock_time)) > now:
            return start.astimezone()
    raise ScheduleError("That time has passed. When should I do it?")


def parse_delay(text: str) -> float | None:
    """Return the minutes in `text`, or None if it is no duration or, like "18h", may be a clock time."""
    return None if re.fullmatch(r"\d+h", text) else _parse_interval(text)


def _parse_interval(text: str) -> float | None:
    """Return the minutes in `text`, such as "2 h" or "hour", or None if it is no positive duration."""
    text = text.removeprefix("every ")
    with suppress(EvaluationError):
        if not re.search(r"[ap]\.?m\b", text) and (quantity := parse_quantity(text) or parse_quantity(f"1 {text}")):
            return max(round(float(convert_quantity(quantity, "min")), 6), 0) or None
    return None


def _split_clock_time(text: str) -> tuple[time, list[str]]:
    """Return the only clock time in `text`, and the other words."""
    if len(matches := _CLOCK_TIME.findall(text)) == 1:
        hour, minute, period = int(matches[0][0]), int(matches[0][1] or 0), matches[0][2]
        if minute < 60 and (1 <= hour <= 12 if period else hour < 24):
            words = [word for word in _SEPARATOR.split(_CLOCK_TIME.sub("", text)) if word]
            return time(hour % 12 + 12 * (period == "p") if period else hour, minute), words
    raise ScheduleError("At which one time of day should I do it?")


def _format_step(step: float) -> str:
    return "*" if step == 1 else f"*/{step:g}"
