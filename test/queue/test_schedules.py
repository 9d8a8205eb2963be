"""Start times, cron expressions and their approvals."""

import time
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from bt_agent.planning.functions import FunctionRegistry
from bt_agent.planning.verifier import AnswerVerifier
from bt_agent.queue.times import compute_first_time, compute_next_time, parse_start_time, to_local_time
from bt_agent.tasks.approval import Unreviewed
from test.support.courier import MANIFEST

HOUR = 3600
HOURLY = "0 * * * *"


@pytest.fixture
def berlin_time(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("cron", "after", "expected"),
    [
        ("0 9 * * *", "03-27T08:00+01:00", ["03-27T09:00+01:00", "03-28T09:00+02:00"]),
        ("30 2 * * *", "03-27T12:00+01:00", ["03-28T03:00+02:00", "03-29T02:30+02:00"]),
        ("30 2 * * *", "10-30T12:00+02:00", ["10-31T02:30+02:00", "11-01T02:30+01:00"]),
        ("30 2 * * *", "10-31T02:10+01:00", ["11-01T02:30+01:00"]),
        (HOURLY, "10-31T01:30+02:00", ["10-31T02:00+02:00", "10-31T02:00+01:00", "10-31T03:00+01:00"]),
    ],
)
def test_cron_across_daylight_saving_runs_once_at_each_local_time(berlin_time, cron, after, expected):
    now = datetime.fromisoformat(f"2027-{after}").timestamp()
    for text in expected:
        now = compute_next_time(cron, now)
        assert to_local_time(now).isoformat(timespec="minutes") == f"2027-{text}"


def test_naive_datetime_is_local_and_is_the_earliest_time_of_a_cron(berlin_time):
    start_at = parse_start_time(datetime.fromisoformat("2027-07-01T18:00"), 0)
    assert start_at == datetime(2027, 7, 1, 16, tzinfo=UTC)
    assert compute_first_time(start_at, HOURLY, 0) == start_at.timestamp()


def test_mission_waits_for_its_start_time_then_suspends_a_lower_one(harness):
    harness.submit("beep timed", priority=1, start_at=to_local_time(harness.now + HOUR))
    harness.submit("beep 1, beep 2, beep 3")
    harness.advance_to_call(2)
    harness.now += HOUR + 1
    harness.wait_for_dispatcher()
    assert harness.finish_missions() == "beep 1, beep 2, beep timed, beep 3"


def test_missed_times_give_one_run_also_after_a_restart(create_harness):
    first = create_harness()
    first.submit("beep x", cron=HOURLY)
    first.now += 5 * HOUR
    assert first.finish_missions() == "beep x"
    first.agent.close()
    second = create_harness()
    second.now += 50 * HOUR
    second.agent.start_queue()
    assert second.finish_missions() == "beep x"
    (mission,) = second.agent.missions()
    assert 0 < mission.start_at.timestamp() - second.now <= HOUR
    assert (mission.status, mission.schedule) == ("scheduled", "At the start of every hour")


def test_one_time_mission_missed_by_over_an_hour_is_held_after_a_restart(create_harness):
    first = create_harness()
    first.now -= 3 * HOUR
    missed = first.submit("beep missed", start_at=to_local_time(first.now + HOUR))
    first.submit("beep recent", start_at=to_local_time(first.now + 2.9 * HOUR))
    first.submit("beep hourly", cron=HOURLY)
    first.agent.close()
    second = create_harness()
    second.agent.start_queue()
    assert (second.finish_missions(), second.get_status(missed)) == ("beep recent, beep hourly", "held")
    assert second.agent.release_mission(missed.id).result().ok


def test_stopped_run_of_a_recurring_mission_is_dropped_and_its_schedule_stays(harness):
    handle = harness.submit("beep 1, beep 2", cron=HOURLY)
    harness.now += HOUR
    harness.advance_to_call(1)
    harness.agent.stop()
    assert (handle.result().status, harness.get_status(handle)) == ("stopped", "scheduled")
    harness.agent.reset()
    assert harness.finish_missions() == "beep 1"
    harness.now += HOUR
    assert harness.finish_missions() == "beep 1, beep 1, beep 2"


@pytest.mark.parametrize("method", ["start", "submit"])
def test_goal_with_a_schedule_is_approved_once_and_runs_only_at_its_times(harness, method):
    harness.planner.plans["hourly"] = [harness.planner.create_plan("beep x", cron=HOURLY)] * 3
    harness.agent.start_queue()
    result = getattr(harness.agent, method)("hourly").result()
    assert (result.status, result.spoken_response) == ("queued", "I will do that at the start of every hour.")
    assert [mission.id for mission in harness.agent.missions()] == [result.outputs["mission"]]
    for expected in ("", "beep x", "beep x, beep x"):
        assert harness.finish_missions() == expected
        harness.now += HOUR * (expected != "beep x, beep x")
    assert [proposal.schedule for proposal in harness.proposals] == ["At the start of every hour"]
    assert [request.stored_answer for request in harness.planner.requests] == ["", "beep x", "beep x"]


def test_goal_with_a_start_time_runs_once_and_not_if_declined(harness):
    plan = harness.planner.create_plan("beep x", start_at=to_local_time(harness.now + HOUR))
    harness.planner.plans["later"], harness.reply = [plan] * 3, False
    harness.agent.start_queue()
    assert (harness.agent.run("later").status, harness.agent.missions()) == ("refused", [])
    harness.reply = True
    assert (harness.agent.run("later").status, harness.finish_missions()) == ("queued", "")
    harness.now += HOUR + 1
    assert (harness.finish_missions(), harness.agent.missions(), len(harness.proposals)) == ("beep x", [], 2)


def test_goal_with_a_date_runs_at_its_time_without_the_model_or_a_second_approval(create_harness, monkeypatch):
    harness = create_harness()
    registry = FunctionRegistry(harness.agent.manifest, harness.agent.library)
    answer = f'schedule_at("{to_local_time(harness.now + 48 * HOUR):%F} 6 pm")\ngo_to("b")'

    def plan_goal(request, *_):
        return AnswerVerifier(registry, request).verify_answer(request.stored_answer or answer).plan

    monkeypatch.setattr(harness.planner, "plan_goal", plan_goal)
    harness.agent.start_queue()
    assert harness.agent.run("At 6 pm that day, go to b").status == "queued"
    monkeypatch.setattr("bt_agent.planning.notation.directives.find_start_time", lambda *_: pytest.fail("parsed again"))
    harness.now += 100 * HOUR
    assert (harness.finish_missions(), len(harness.proposals)) == ("go_to b", 1)


def test_scheduled_goal_that_depends_on_its_context_keeps_its_approved_tree(harness):
    harness.planner.plans["that hourly"] = [replace(harness.planner.create_plan("beep x", cron=HOURLY), answer="")]
    harness.agent.run("that hourly")
    harness.agent.start_queue()
    harness.now += HOUR
    assert (harness.finish_missions(), len(harness.planner.requests), len(harness.proposals)) == ("beep x", 1, 1)


def test_proposal_for_a_stored_tree_describes_it(harness):
    title = harness.agent.queue.get_mission(harness.submit("beep x", needs_approval=True).id).title
    harness.finish_missions()
    assert [proposal.spoken_response for proposal in harness.proposals] == [title] != [""]


@pytest.mark.parametrize("change", [None, "tree", "manifest"])
def test_approval_of_a_recurring_goal_covers_no_other_tree_or_manifest(create_harness, change):
    first = create_harness()
    first.agent.submit("beep x", cron=HOURLY)
    first.now += HOUR
    assert (first.finish_missions(), len(first.proposals)) == ("beep x", 1)
    first.agent.close()
    second = create_harness(MANIFEST.replace("max: 1,", "max: 2,") if change == "manifest" else MANIFEST, approve=None)
    second.planner.plans["beep x"] = [second.planner.create_plan("beep y" if change == "tree" else "beep x")]
    second.now += 2 * HOUR
    second.agent.start_queue()
    assert second.finish_missions() == ("" if change else "beep x")
    assert second.agent.missions()[0].status == ("held" if change else "scheduled")


def test_approval_covers_no_other_schedule_and_an_unreviewed_one_is_not_kept(harness):
    for cron in (HOURLY, "30 * * * *"):
        harness.submit("beep x", cron=cron, needs_approval=True)
    harness.reply = Unreviewed.ALLOWED
    for _ in range(2):
        harness.now += HOUR
        harness.finish_missions()
    fingerprints = [proposal.fingerprint for proposal in harness.proposals]
    assert (len(fingerprints), len(set(fingerprints))) == (4, 2)


def test_one_time_goal_is_refused_by_a_person_and_held_without_one(harness):
    for harness.reply, expected in [(False, "refused"), (Unreviewed.DECLINED, "held")]:
        handle = harness.agent.submit("beep x")
        assert (handle.result().status, harness.get_status(handle)) == ("refused", expected)
    assert harness.finish_missions() == ""


def test_scheduled_goal_in_an_agent_whose_queue_is_not_started_never_runs(harness):
    harness.planner.plans["hourly"] = [harness.planner.create_plan("beep x", cron=HOURLY)]
    assert harness.agent.run("hourly").status == "queued"
    harness.now += HOUR
    harness.wait_for_dispatcher()
    assert ([mission.status for mission in harness.agent.missions()], harness.robot.steps) == (["queued"], "")


@pytest.mark.parametrize("is_recurring", [True, False])
def test_schedule_approved_after_its_first_time_does_not_run_at_once(harness, is_recurring):
    def approve_late(_):
        harness.now += 3 * HOUR
        return True

    schedule = {"cron": HOURLY} if is_recurring else {"start_at": to_local_time(harness.now + HOUR)}
    harness.planner.plans["later"], harness.reply = [harness.planner.create_plan("beep x", **schedule)], approve_late
    assert harness.agent.submit("later").result().status == ("queued" if is_recurring else "refused")
    assert harness.finish_missions() == ""


@pytest.mark.parametrize("method", ["start", "submit"])
def test_scheduled_goal_given_twice_is_queued_once(harness, method):
    plans = [harness.planner.create_plan("beep x", cron=cron) for cron in (HOURLY, HOURLY, "0 0 1 1 *")]
    harness.planner.plans["patrol"] = plans
    harness.agent.start_queue()
    results = [getattr(harness.agent, method)("patrol").result() for _ in range(3)]
    assert [result.status for result in results] == ["queued", "refused", "queued"]
    assert f"already mission {results[0].outputs['mission']}" in results[1].spoken_response
    harness.now += HOUR
    assert harness.finish_missions() == "beep x"


def test_proposal_for_a_due_run_states_that_it_starts_now(harness):
    handle, harness.reply = harness.agent.submit("beep x", cron=HOURLY), Unreviewed.DECLINED
    harness.now += HOUR
    assert (handle.result().status, harness.get_status(handle)) == ("refused", "held")
    harness.reply = True
    harness.agent.release_mission(handle.id)
    assert harness.finish_missions() == "beep x"
    assert harness.proposals[-1].schedule == "At the start of every hour. A run is due, so it starts now"


def test_scheduled_runs_stay_out_of_the_goal_history(harness):
    harness.agent.submit("beep first")
    harness.agent.submit("beep patrol", cron=HOURLY)
    harness.now += HOUR
    harness.finish_missions()
    harness.agent.run("beep again")
    assert [past.goal for past in harness.planner.requests[-1].history] == ["beep first"]
