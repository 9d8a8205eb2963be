"""Spoken responses."""

import pytest

from bt_agent import Agent, load_manifest
from bt_agent.execution.outcome import CallRecord, PollRecord, RunOutcome
from bt_agent.manifest.loader import parse_manifest
from bt_agent.tasks.responses import format_outcome, format_status, format_unconfirmed
from test.support.phrases import remove_phrases

PUT_CUP = {"label": "cup", "color": "red", "relation": "right_of", "reference": "laptop"}
REJECTED = "The tree was rejected and did not run. "


@pytest.mark.parametrize(
    ("robot", "target", "args", "options", "expected"),
    [
        ("tabletop", "put_beside", PUT_CUP, {}, "I put the red cup to the right of the laptop."),
        (
            "tabletop",
            "put_beside",
            PUT_CUP,
            {"fail": {"place": None}},
            (
                "I could not finish. I picked up the red cup. I tried to put it to the right of the laptop, "
                "but failed. The simulator made place fail."
            ),
        ),
        (
            "tabletop",
            "grasp",
            {"label": "cup", "color": "red"},
            {"fail": {"pick": 1}},
            "I picked up the red cup from the side. On the way, an attempt to pick up the red cup failed.",
        ),
        (
            "tabletop",
            "check_status",
            {},
            {},
            "I checked my status. The battery is 87 percent and the gripper state is open.",
        ),
        (
            "r80",
            "ramp_and_hold",
            {"speed": 0.7, "seconds": 3},
            {},
            "I set my speed to 0.7 metres per second and set my speed to 0 metres per second.",
        ),
        (
            "turtlesim",
            "draw_square",
            {"side": 1},
            {},
            "I moved forward 1 metre and turned by 1.5708 radians, and did all that 4 times.",
        ),
        (
            "household",
            "place",
            {"location": "desk"},
            {},
            REJECTED + "I can only put it down at the desk if I am holding an item, but I am not holding any item.",
        ),
        (
            "r80",
            "set_speed",
            {"value": 2.5},
            {},
            REJECTED + "The speed would be 2.5 metres per second, above the maximum of 0.8 metres per second.",
        ),
        (
            "nav2",
            "go_to",
            {"waypoint": "kitchen"},
            {"state": {"battery": 0.1}},
            "I could not finish. I can only drive to the kitchen if the battery is above 0.15, but the battery is 0.1.",
        ),
    ],
)
def test_response_on_bundled_robot_describes_the_calls(robot, target, args, options, expected):
    with Agent(robot, **options) as agent:
        assert agent.call(target, args).spoken_response == expected


def test_response_without_phrases_uses_names_and_descriptions():
    with Agent(parse_manifest(remove_phrases(load_manifest("tabletop").document))) as agent:
        response = agent.call("put_beside", PUT_CUP).spoken_response
    assert response == "I grasped the red cup and placed it right of the laptop."


def test_rejection_keeps_the_precise_diagnostic_and_its_json_keys():
    with Agent("household") as agent:
        result = agent.call("place", {"location": "desk"})
    diagnostic = result.to_dict()["diagnostics"][0]
    assert list(diagnostic) == ["code", "message", "file", "line", "path", "severity"]
    assert "holding != null" in diagnostic["message"] and "Let pick succeed first" in diagnostic["message"]


def test_rejection_on_unknown_belief_says_where_to_correct_it():
    with Agent("nav2", fail={"dock": None}) as agent:
        agent.call("dock")
        response = agent.call("spin", {"angle": 1}).spoken_response
    assert response.endswith(
        "but I do not know whether I am docked. "
        'Please check the robot, then correct "docked" in the console or with bt-agent state --set.'
    )


def test_response_after_timeout_reports_the_call_as_unfinished():
    with Agent("service") as agent:
        result = agent.run_tree({"timeout": {"seconds": 0.1, "do": {"go_to": {"room": "lab"}}}})
    assert result.spoken_response == (
        "I could not finish. I started to drive to the lab, but did not finish. I ran out of time after 0.1 seconds."
    )


def test_format_outcome_after_stop_separates_finished_and_cancelled_calls():
    calls = [CallRecord("go_to", {"room": "lab"}, "succeeded"), CallRecord("go_to", {"room": "store"}, "cancelled")]
    assert format_outcome(RunOutcome("stopped", calls, failure="asked to stop"), calls, load_manifest("service")) == (
        "I was stopped: asked to stop. I drove to the lab. I started to drive to the store, but did not finish."
    )


def test_format_outcome_of_long_run_counts_the_middle_steps():
    calls = [CallRecord("pick_box", {"box_id": f"b{index}"}, "succeeded") for index in range(5000)]
    assert format_outcome(RunOutcome("succeeded", calls), calls, load_manifest("service")) == (
        "I loaded box b0 onto my tray, loaded box b1 onto my tray, completed 4,997 more steps "
        "and finally loaded box b4999 onto my tray."
    )


def test_format_outcome_omits_polls_and_reports_tree_outputs():
    polls = [PollRecord("dock", {}, outcome) for outcome in ("succeeded", "failed")]
    calls = [*polls, CallRecord("set_speed", {"value": 0.2}, "succeeded")]
    outcome = RunOutcome("succeeded", calls, outputs={"count": 3})
    assert format_outcome(outcome, calls, load_manifest("r80")) == (
        "I set my speed to 0.2 metres per second. The count is 3."
    )


def test_format_unconfirmed_setpoint_and_goal_names_each_cause():
    assert format_unconfirmed(["set_speed", "dock", "dock"], load_manifest("r80")) == (
        "The robot may still be moving: the stop value of the speed was not delivered, "
        'and the end of "dock" is unconfirmed.'
    )


def test_format_status_shows_no_constant():
    statuses = ("NEED_MORE_INFO", "needs_more_info", "ADD_WAYPOINT", "failed")
    assert list(map(format_status, statuses)) == ["Question", "Question", "Add waypoint", "Failed"]


def test_format_outcome_keeps_a_motion_with_outputs_and_names_an_id_by_its_query():
    interface = {"type": "action", "name": "/skill"}
    skills = [
        {"name": "find_parcel", "input_schema": {"customer": "string"}, "output_schema": {"parcel_id": "string"}},
        {"name": "drive", "output_schema": {"distance": "number"}},
        {"name": "lift", "input_schema": {"parcel_id": "string"}},
    ]
    manifest = parse_manifest({"skills": [skill | {"interface": interface} for skill in skills]})
    calls = [
        CallRecord("find_parcel", {"customer": "Ann"}, "succeeded", {"parcel_id": "p7"}),
        CallRecord("drive", {}, "succeeded", {"distance": 2}),
        CallRecord("lift", {"parcel_id": "p7"}, "succeeded"),
    ]
    assert format_outcome(RunOutcome("succeeded", calls), calls, manifest) == (
        "I found the parcel with customer Ann, drove and lifted the parcel for Ann."
    )


def test_check_of_unknown_belief_is_not_reported_as_false():
    with Agent("nav2", fail={"dock": None}) as agent:
        agent.call("dock")
        response = agent.run_tree({"check": "docked"}).spoken_response
    assert response.startswith("I could not finish. I do not know whether I am docked. Please check the robot")


def test_format_outcome_of_equal_calls_on_different_objects_names_each_object():
    steps = [("pick", {"object": "soda"}), ("place", {"location": "desk"}), ("pick", {"object": "bread"})]
    calls = [CallRecord(*step, "succeeded") for step in [*steps, steps[1]]]
    assert format_outcome(RunOutcome("succeeded", calls), calls, load_manifest("household")) == (
        "I put the soda down at the desk and put the bread down at the desk."
    )
