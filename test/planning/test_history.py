"""Goals that refer to earlier ones."""

import pytest
from langchain_core.language_models import FakeListChatModel

from bt_agent import Agent, load_library, load_manifest
from bt_agent.planning.follow_ups import resolve_follow_up
from bt_agent.planning.functions import FunctionRegistry
from bt_agent.planning.history import MAX_PAST_GOALS, PastCall, PastGoal
from bt_agent.planning.plan import PlanRequest
from bt_agent.planning.planner import Planner
from test.support.scripted_model import ScriptedEmbeddedModel


def run_goals(manifest, programs):
    """Run each goal of `programs` on one agent. Returns the last request, and the goals that are remembered."""
    records = []
    model = FakeListChatModel(responses=list(programs.values()))
    with Agent(manifest, model=model, approve=lambda _: True, on_record=records.append) as agent:
        assert all(agent.run(goal).ok for goal in programs)
        remembered_goals = agent.list_remembered_goals()
    return [record for record in records if record["kind"] == "prompt"][-1]["messages"][-1]["content"], remembered_goals


def test_endpoint_sees_earlier_goal_with_its_calls_and_previous_state(porter_manifest):
    request, _ = run_goals(porter_manifest, {"Drive to ward a": 'go("ward_a")', "Now go back": 'go("lobby")'})
    assert request == (
        '(Earlier request, succeeded: "Drive to ward a". Ran go(to="ward_a"). Before it, at="lobby")\nNow go back'
    )


def test_history_keeps_only_the_latest_goals(porter_manifest):
    request, _ = run_goals(porter_manifest, {f"Dispense {count}": f"dispense({count})" for count in range(2, 9)})
    assert (request.count("Earlier request"), "Dispense 4" in request) == (MAX_PAST_GOALS, False)


@pytest.mark.parametrize(
    ("goal", "program", "expected"),
    [
        ("Again", 'go("ward_a")', False),
        ("Drive back", 'go("lobby")', False),
        ("The same for ward b", 'go("ward_b")', False),
        ("Drive to the pharmacy", 'go("pharmacy")', True),
        ("Make a noise", "chime()", True),
    ],
)
def test_goal_that_may_depend_on_history_is_not_remembered(porter_manifest, goal, program, expected):
    _, remembered_goals = run_goals(porter_manifest, {"Drive to ward a": 'go("ward_a")', goal: program})
    assert (goal in remembered_goals) is expected


def run_follow_up(manifest, goal, rewrite, label="followup"):
    """Drive to ward a, then run `goal` as a drive to the lobby. Returns the model, the result and the memory."""
    model = ScriptedEmbeddedModel('go("ward_a")', label=label, rewrite=rewrite)
    with Agent(manifest, model=Planner(manifest, load_library(manifest), model), approve=lambda _: True) as agent:
        agent.run("Drive to ward a")
        model.programs = ['go("lobby")']
        return model, agent.run(goal), agent.list_remembered_goals()


def test_embedded_model_plans_follow_up_from_its_rewrite(porter_manifest):
    model, result, remembered_goals = run_follow_up(porter_manifest, "Now go back", "Drive to the lobby.")
    assert model.rewrite_requests == [
        "Earlier: Drive to ward a\nDid: go(to=ward a)\nBefore that: at=lobby\nNow: at=ward a\nNew: Now go back"
    ]
    assert model.prompts[-1].turns[-1][1].splitlines()[0] == "Drive to the lobby."
    assert (result.status, result.state["at"], remembered_goals) == ("succeeded", "lobby", ["Drive to ward a"])


@pytest.mark.parametrize(
    ("label", "rewrite"),
    [("order", "Leave the lobby"), ("followup", "drive to the lobby."), ("followup", "Drive to ward a")],
)
def test_goal_is_planned_as_given_if_it_is_complete_or_its_rewrite_drops_a_name(porter_manifest, label, rewrite):
    model, _, remembered_goals = run_follow_up(porter_manifest, "Drive to the lobby", rewrite, label)
    assert model.prompts[-1].turns[-1][1].splitlines()[0] == "Drive to the lobby"
    assert "Drive to the lobby" in remembered_goals


@pytest.mark.parametrize(("frame", "expected"), [("base_link", True), ("camera", False)])
def test_found_pose_is_shown_as_a_position_only_in_the_only_frame(frame, expected):
    manifest, model = load_manifest("tabletop"), ScriptedEmbeddedModel()
    outputs = {"object_id": "red_cup", "pose": {"x": 0.3, "y": 0.0, "z": 0.1, "yaw": 0.0, "frame": frame}}
    past = PastGoal("Find the cup", "succeeded", [PastCall("detect_object", {"label": "cup"}, outputs)], {})
    resolve_follow_up(PlanRequest("Go there", {}, history=(past,)), FunctionRegistry(manifest, {}), model, None)
    assert ("red cup=x 0.3, y 0, z 0.1\n" in model.rewrite_requests[0]) is expected


@pytest.mark.model
@pytest.mark.timeout(900)
def test_default_model_puts_object_back():
    with Agent("tabletop") as agent:
        initial_world = agent.call("check_status").world
        assert agent.run("Pick up the red cup and put it to the right of the laptop").ok
        assert agent.run("Now put it back").world["objects"] == initial_world["objects"]
