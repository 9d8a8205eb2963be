"""Where a mission yields to a more urgent one, and how it goes on."""

from pathlib import Path

import pytest

from bt_agent.planning.plan import Plan
from bt_agent.traces.reader import read_trace
from bt_agent.traces.replay import replay_trace
from test.support.courier import MANIFEST, build_tree


def beep(tag):
    return {"beep": {"tag": tag}}


@pytest.mark.parametrize(
    ("tree", "expected"),
    [
        ("beep 1, beep 2", "beep 1, URGENT, beep 2"),
        ("go_to a, go_to b", "go_to a, URGENT, go_to b"),
        ("go_to a, beep 1, go_to b", "go_to a, beep 1, URGENT, go_to b"),
        ("open_door, beep 1", "open_door, URGENT, beep 1"),
        ("open_door, beep 1, close_door, beep 2", "open_door, beep 1, close_door, URGENT, beep 2"),
        ({"repeat": {"times": 2, "do": {"back_up": {"distance": 1}}}}, "back_up 1, back_up 1, URGENT"),
        ({"sequence": [{"wait": 20}, beep("1")]}, "URGENT, beep 1"),
        (
            {"sequence": [{"ensure": {"do": build_tree("beep 1, beep 2"), "finally": beep("3")}}, beep("4")]},
            "beep 1, beep 2, beep 3, URGENT, beep 4",
        ),
        (
            {"sequence": [beep("1"), {"ensure": {"do": beep("2"), "finally": beep("3")}}]},
            "beep 1, URGENT, beep 2, beep 3",
        ),
        (
            {"sequence": [{"parallel": [build_tree("beep 1, beep 2"), {"wait": 1}]}, beep("3")]},
            "beep 1, beep 2, URGENT, beep 3",
        ),
        (
            {"sequence": [{"speed": {"value": 0.5}}, beep("1"), beep("2"), {"speed": {"value": 0}}, beep("3")]},
            "speed 0.5, beep 1, beep 2, URGENT, beep 3",
        ),
        (
            {"for_each": {"item": "to", "in": ["a", "b", "c"], "do": {"go_to": {"to": "$to"}}}},
            "go_to a, URGENT, go_to b, go_to c",
        ),
        (
            {"sequence": [beep("1"), beep("${at}"), beep("2")]},
            "beep 1, beep dock, URGENT, beep 2",
        ),
        (
            {"sequence": [beep("1"), {"if": {"condition": "at == 'dock'", "then": beep("2"), "else": beep("3")}}]},
            "beep 1, URGENT, beep 2",
        ),
    ],
)
def test_urgent_mission_runs_at_the_first_safe_point(harness, tree, expected):
    handle = harness.submit(tree)
    harness.advance_to_call(1)
    harness.submit("go_to z", priority=1)
    assert harness.finish_missions().replace("1.0", "1") == expected.replace("URGENT", "go_to z")
    assert handle.result().ok
    assert {call.outcome for call in harness.robot.call_log} == {"succeeded"}


def test_measured_pose_keeps_the_mission_running_until_its_last_use(harness):
    harness.submit({"sequence": [{"find": {}, "as": "found"}, beep("at ${found.pose.x > 1000}"), beep("2")]})
    harness.advance_to_call(1)
    harness.submit("beep urgent", priority=1)
    assert harness.finish_missions() == "find, beep at false, beep urgent, beep 2"


def test_suspended_mission_reports_all_its_calls_and_each_trace_replays(harness):
    missions = []
    harness.agent.add_queue_listener(missions.append)
    handle = harness.submit("beep 1, beep 2, beep 3")
    harness.advance_to_call(1)
    harness.submit("beep equal")
    harness.submit("beep 4, beep 5", priority=1)
    harness.advance_to_call(2)
    harness.submit("beep 6", priority=2)
    assert harness.finish_missions() == "beep 1, beep 4, beep 6, beep 5, beep 2, beep 3, beep equal"
    assert [call.args["tag"] for call in handle.result().calls] == ["1", "2", "3"]
    statuses = [mission.status for mission in missions if mission.id == handle.id]
    assert statuses == ["queued", "running", "suspended", "running", "succeeded"]
    for path in {mission.trace for mission in missions} - {None}:
        assert [run.divergence for run in replay_trace(read_trace(Path(path)))] == [None]


@pytest.mark.parametrize(
    ("urgent", "expected"),
    [
        ({"tree": build_tree("go_to z")}, "go_to z, go_to b, unload x, go_to c"),
        ({"tree": build_tree("load y, unload y")}, "go_to b, unload x, load y, unload y, go_to c"),
        ({"goal": "go_to z"}, "go_to b, unload x, go_to z, go_to c"),
    ],
)
def test_urgent_mission_with_cargo_on_board_runs_only_if_proven_to_fit(harness, urgent, expected):
    harness.submit("go_to a, load x, go_to b, unload x, go_to c")
    harness.advance_to_call(2)
    harness.agent.submit(**urgent, priority=1)
    assert harness.finish_missions() == f"go_to a, load x, {expected}"


def test_second_urgent_mission_that_does_not_fit_lets_the_suspended_one_finish(harness):
    harness.submit("load x, go_to b, unload x")
    harness.advance_to_call(1)
    harness.submit("go_to z", priority=1)
    harness.advance_to_call(2)
    harness.submit("load y", priority=2)
    assert harness.finish_missions() == "load x, go_to z, go_to b, unload x, load y"


def test_tree_that_no_longer_fits_is_held_and_continues_after_release(harness):
    handle = harness.submit("load x, go_to b, unload x")
    harness.advance_to_call(1)
    harness.submit("unload x", priority=1)
    assert harness.finish_missions() == "load x, unload x"
    assert (handle.result().status, harness.get_status(handle)) == ("rejected", "held")
    assert harness.agent.missions()[0].reason == "Something changed the cargo meanwhile, so I cannot go on where I was."
    assert harness.agent.release_mission(handle.id).result().status == "rejected"
    harness.submit("load x").result()
    assert harness.agent.release_mission(handle.id).result().ok
    assert harness.robot.steps == "load x, unload x, load x, go_to b, unload x"


@pytest.mark.parametrize("is_planned", [True, False])
def test_goal_that_no_longer_fits_is_planned_again_with_approval_or_held(harness, is_planned):
    replan = harness.planner.create_plan("open_door, beep 2") if is_planned else Plan("REFUSE", None, "I cannot.")
    harness.planner.plans["work"] = [harness.planner.create_plan("beep 1, open_door, beep 2"), replan]
    handle = harness.agent.submit("work")
    harness.advance_to_call(2)
    harness.submit("close_door", priority=1)
    assert harness.finish_missions() == "beep 1, open_door, close_door" + ", open_door, beep 2" * is_planned
    (attempt,) = harness.planner.requests[1].attempts
    assert (len(attempt.succeeded_calls), attempt.succeeded_step_count) == (2, 2)
    assert [bool(proposal.replan_cause) for proposal in harness.proposals] == [False, True][: 1 + is_planned]
    assert harness.get_status(handle) == ("succeeded" if is_planned else "held")


@pytest.mark.parametrize("is_manifest_changed", [False, True])
def test_suspended_mission_after_restart_is_held_and_its_approval_needs_the_same_manifest(
    create_harness, is_manifest_changed
):
    first = create_harness()
    handle = first.agent.submit("beep 1, beep 2")
    first.advance_to_call(1)
    first.submit("beep urgent", priority=1)
    first.advance_to_call(2)
    first.agent.close()
    second = create_harness(MANIFEST.replace("max: 1,", "max: 2,") if is_manifest_changed else MANIFEST)
    second.agent.start_queue()
    assert (second.finish_missions(), second.agent.queue.held_count) == ("", 2)
    assert second.agent.release_mission(handle.id).result().ok
    assert (second.robot.steps, len(second.proposals)) == ("beep 2", is_manifest_changed)


def test_cancelled_suspended_mission_sends_nothing_more(harness):
    handle = harness.submit("beep 1, beep 2")
    harness.advance_to_call(1)
    harness.submit("beep urgent", priority=1)
    harness.advance_to_call(2)
    handle.cancel()
    assert (harness.finish_missions(), handle.result().status) == ("beep 1, beep urgent", "stopped")


def test_unanswered_approval_does_not_block_a_more_urgent_mission(harness):
    harness.reply = lambda proposal: len(harness.proposals) > 1 or not proposal.withdrawn.wait(30)
    harness.agent.submit("beep 1")
    harness.wait_until(lambda: harness.proposals)
    harness.submit("beep urgent", priority=1)
    assert harness.finish_missions() == "beep urgent, beep 1"
