"""The notation's functions that are no step: they decline a goal, answer it, record a waypoint or set a schedule."""

import ast
import re
from datetime import datetime

from bt_agent.planning.functions import Functions
from bt_agent.planning.notation.candidate import DECLINE_FUNCTIONS, PlanCandidate
from bt_agent.planning.notation.schedules import ScheduleError, build_cron, find_start_time, parse_delay
from bt_agent.planning.notation.source import parse_statements, read_text_argument

# Each is valid only as a program's first statement. A skill of the same name takes precedence.
DIRECTIVE_FUNCTIONS = ("answer", "remember_place", "schedule_every", "schedule_at")


def split_directive(statements: list[ast.stmt], functions: Functions) -> tuple[PlanCandidate, list[ast.stmt]]:
    """Return a candidate with no root, and the statements of its root. They count only for status EXECUTE."""
    calls = [_get_builtin_call(statement, functions) for statement in statements]
    for name, call in filter(None, calls):
        if name in DECLINE_FUNCTIONS:
            return PlanCandidate(DECLINE_FUNCTIONS[name], None, read_text_argument(call)), []
    match calls:
        case [("answer", _)]:
            return PlanCandidate("ANSWER"), []
        case [("remember_place", call)] if waypoint := read_text_argument(call).strip():
            return PlanCandidate("ADD_WAYPOINT", waypoint=waypoint), []
        case [("schedule_every" | "schedule_at" as name, call), *_] if len(call.args) + len(call.keywords) == 1:
            text = read_text_argument(call).strip().lower()
            if name == "schedule_at" and (minutes := parse_delay(text)):  # A delay is a step.
                return PlanCandidate("EXECUTE"), [*parse_statements(f"wait({minutes * 60})"), *statements[1:]]
            return _parse_schedule(name, text), statements[1:]
    return PlanCandidate("EXECUTE"), statements


def remove_start_time(answer: str) -> str:
    """Return `answer` without its `schedule_at`, which no longer parses once a time that names its day has passed."""
    return re.sub(r"\bschedule_at\([^)\n]*\)", "", answer, count=1)


def _get_builtin_call(statement: ast.stmt, functions: Functions) -> tuple[str, ast.Call] | None:
    match statement:
        case ast.Expr(ast.Call(ast.Name(name)) as call) | ast.Assign(_, ast.Call(ast.Name(name)) as call):
            return None if name in functions else (name, call)
    return None


def _parse_schedule(name: str, text: str) -> PlanCandidate:
    try:
        if name == "schedule_every":
            return PlanCandidate("EXECUTE", cron=build_cron(text))
        return PlanCandidate("EXECUTE", start_at=find_start_time(text, datetime.now()))  # noqa: DTZ005 (local)
    except ScheduleError as error:
        return PlanCandidate("NEED_MORE_INFO", None, str(error))
