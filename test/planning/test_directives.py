"""Goals that are a question, a waypoint's name or a schedule."""

import threading
from datetime import datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bt_agent.planning.notation.schedules import ScheduleError, build_cron, find_start_time
from bt_agent.planning.plan import PlanRequest
from bt_agent.planning.planner import Planner
from test.support.scripted_answers import format_answer
from test.support.scripted_model import ScriptedEmbeddedModel

SUNDAY_NOON = datetime(2027, 1, 10, 12)  # noqa: DTZ001 (local time)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("hour", "0 * * * *"),
        ("2 h", "0 */2 * * *"),
        ("every 20 minutes", "*/20 * * * *"),
        ("0.5 h", "*/30 * * * *"),
        ("6 pm", "0 18 * * *"),
        ("day at 12 am", "0 0 * * *"),
        ("weekday 7:30 am", "30 7 * * 1-5"),
        ("mondays and friday at 18:05", "5 18 * * 1,5"),
        ("0 9-17 * * 1-5", "0 9-17 * * 1-5"),
    ],
)
def test_period_becomes_cron_expression(text, expected):
    assert build_cron(text) == expected


@pytest.mark.parametrize(
    "text", ["", "45 min", "10 s", "5 h", "90 min", "day", "2 days", "monday", "3 m", "-1 h", "morning 8 am", "8 and 9"]
)
def test_period_that_cron_cannot_keep_is_a_question(text):
    with pytest.raises(ScheduleError, match=r"\?$"):
        build_cron(text)


@pytest.mark.parametrize("text", ["2", "every 15", "2 weekdays", "3 mondays"])
def test_period_with_a_bare_count_is_not_a_time_of_day(text):
    with pytest.raises(ScheduleError, match="I can repeat it"):
        build_cron(text)


@pytest.mark.parametrize(
    ("text", "hours_ahead"),
    [
        ("6 pm", 6),
        ("11:00", 23),
        ("12 pm", 24),
        ("tomorrow 8", 20),
        ("9 a.m. tuesday", 45),
        ("2027-01-11 13:00", 25),
        ("2027-01-11t13:00:00", 25),
    ],
)
def test_start_time_is_the_next_match(text, hours_ahead):
    assert find_start_time(text, SUNDAY_NOON) == (SUNDAY_NOON + timedelta(hours=hours_ahead)).astimezone()


@pytest.mark.parametrize(
    "text", ["today 8 am", "25:00", "13 pm", "6:75", "soon", "next week 6 pm", "2020-01-01 6 pm", "9999-12-31 23:59"]
)
def test_unclear_or_past_start_time_is_a_question(text):
    with pytest.raises(ScheduleError, match=r"\?$"):
        find_start_time(text, SUNDAY_NOON)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(["1e9", "7", "30", ":", " ", "pm", "h", "min", "monday", "9999-12-31", "*", "é", "-"])))
def test_any_text_gives_a_schedule_or_a_question(parts):
    for convert in (build_cron, lambda text: find_start_time(text, SUNDAY_NOON)):
        try:
            outcome = str(convert("".join(parts)))
        except ScheduleError as error:
            outcome = str(error)
        assert outcome.endswith("?") or outcome.count(" ") in {1, 4}


def test_schedule_stands_beside_the_tree(plan_with_endpoint):
    recurring = plan_with_endpoint("Every hour, ring the bell", format_answer('schedule_every("hour")', "chime()"))
    delayed = plan_with_endpoint("Ring the bell at 6 pm", 'schedule_at("6 pm")\nchime()')
    assert (recurring.tree.root.key, recurring.cron, recurring.start_at) == ("chime", "0 * * * *", None)
    assert (delayed.tree.root.key, delayed.cron, delayed.start_at.hour) == ("chime", None, 18)


def test_delay_in_place_of_a_start_time_is_a_wait(plan_with_endpoint):
    plan = plan_with_endpoint("In ten minutes, ring the bell", 'schedule_at("10 min")\nchime()')
    wait, call = plan.tree.root.children
    assert (wait.seconds, call.target, plan.start_at) == (600, "chime", None)


@pytest.mark.parametrize(
    "program",
    [
        'schedule_every("45 min")\nchime()',
        'schedule_at("18h")\nchime()',
        'chime()\nschedule_every("hour")',
        'schedule_every("hour", "9 am")\nchime()',
        'schedule_every("hour")\nschedule_at("9 am")\nchime()',
        "chime()\nanswer()",
        'go("lobby")\nremember_place("door")',
    ],
)
def test_misplaced_or_unclear_directive_gives_no_tree(plan_with_endpoint, program):
    plan = plan_with_endpoint("Ring the bell", program, 'clarify("When?")')
    assert (plan.status, plan.tree, plan.cron) == ("NEED_MORE_INFO", None, None)


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        ("answer()", ("ANSWER", None)),
        ('{"status": "ANSWER", "steps": []}', ("ANSWER", None)),
        (format_answer('remember_place("linen cupboard")'), ("ADD_WAYPOINT", "linen cupboard")),
    ],
)
def test_directive_sets_the_status(plan_with_endpoint, response, expected):
    plan = plan_with_endpoint("A goal", response)
    assert (plan.status, plan.waypoint) == expected


@pytest.mark.parametrize(
    ("program", "label", "expected"),
    [
        ('clarify("What?")', "question", "ANSWER"),
        ('clarify("What?")', "order", "NEED_MORE_INFO"),
        ("chime()", "question", "EXECUTE"),
    ],
)
def test_label_applies_only_if_the_embedded_model_wrote_no_plan(porter_manifest, program, label, expected):
    planner = Planner(porter_manifest, {}, ScriptedEmbeddedModel(program, label=label))
    request = PlanRequest("Does the bell work?", porter_manifest.get_initial_state())
    assert planner.plan_goal(request, lambda *_, **__: None, threading.Event()).status == expected
