"""The planner's repair, replanning and second attempts, with scripted models."""

import threading

import pytest
from langchain_core.language_models import FakeListChatModel

from bt_agent.agent import Agent
from bt_agent.diagnostics import AgentError
from bt_agent.llm.errors import ModelError
from bt_agent.manifest.loader import load_manifest
from bt_agent.planning.plan import PlanRequest
from bt_agent.planning.planner import Planner
from bt_agent.planning.repair import MAX_REPAIRS
from bt_agent.tree.nodes import Call


def list_calls(plan):
    return [(node.target, *node.args.values()) for node in plan.tree.root.walk_subtree() if isinstance(node, Call)]


def test_valid_plan_is_completed_justified_and_recorded(plan_with_endpoint):
    records = []
    plan = plan_with_endpoint("Speed up to 0.5, then ring the bell", "set_speed(0.5)\nchime()", records=records)
    assert list_calls(plan) == [("set_speed", 0.3), ("set_speed", 0.5), ("chime",)]
    assert all(node.why for node in plan.tree.root.walk_subtree() if isinstance(node, Call))
    assert "ring the bell" in list(plan.tree.root.walk_subtree())[-1].why
    assert [record["kind"] for record in records] == ["prompt", "answer", "verdict"]


def test_spoken_response_with_binding_has_no_reference_syntax(plan_with_endpoint):
    code = 'if chime():\n    go("lobby")\nelse:\n    go("pharmacy")'
    plan = plan_with_endpoint("Chime. If that works go to the lobby, otherwise to the pharmacy", code)
    assert plan.spoken_response == (
        "I will do this: try to chime; if that has worked, drive to the lobby, otherwise drive to the pharmacy."
    )


def test_validator_error_appears_in_repair_prompt(plan_with_endpoint):
    records = []
    plan = plan_with_endpoint("Go to the lobby", 'go(where="lobby")', 'go("lobby")', records=records)
    assert (plan.status, plan.repairs) == ("EXECUTE", 1)
    assert "where is not an argument" in records[3]["messages"][-1]["content"]


def test_repair_with_persistent_error_stops_at_max_repairs(plan_with_endpoint):
    plan = plan_with_endpoint("Go to the lobby", *(f'go(where{index}="lobby")' for index in range(9)))
    assert (plan.status, plan.repairs, plan.rejected, plan.tree) == ("REFUSE", MAX_REPAIRS, True, None)


@pytest.mark.parametrize(
    ("goal", "response", "reason"),
    [
        ("Set the speed to 2.5", "set_speed(2.5)", "0.8"),
        ("Go to the garage", 'go("garage")', "garage"),
        ("Go to the lobby and mop it", 'go("lobby")\nmop()', "mop"),
        ("Go to the lobby and mop it", 'go("lobby")\nrefuse("I cannot mop.")', "mop"),
    ],
)
def test_infeasible_goal_is_refused_without_repair(plan_with_endpoint, goal, response, reason):
    plan = plan_with_endpoint(goal, response, 'go("lobby")')
    assert (plan.status, plan.repairs, plan.tree) == ("REFUSE", 0, None)
    assert reason in plan.spoken_response


@pytest.mark.parametrize(("last", "status"), [('refuse("No.")', "REFUSE"), ('go("ward_a")  # Yes.', "EXECUTE")])
def test_repair_that_drops_a_step_needs_confirmation(plan_with_endpoint, last, status):
    responses, records = ['go("ward_a")\ndispense(pills=3)', 'go("ward_a")', last], []
    plan = plan_with_endpoint("Go to ward A and dispense 3 pills", *responses, records=records)
    assert (plan.status, plan.repairs) == (status, 2)
    assert "leaves out dispense" in records[-3]["messages"][-1]["content"]


def test_request_with_answered_question_is_planned(plan_with_endpoint):
    first = plan_with_endpoint("Change the speed", 'clarify("To what speed?")')
    assert first.status == "NEED_MORE_INFO"
    records = []
    second = plan_with_endpoint(
        "Change the speed", "set_speed(0.2)", dialogue=((first.spoken_response, "0.2"),), records=records
    )
    assert list_calls(second) == [("set_speed", 0.2)]
    assert first.spoken_response in records[0]["messages"][-1]["content"]


@pytest.mark.parametrize("response", ["Sure! I will go there now.", "", '{"status": "EXECUTE", "steps": [{"go": {"to'])
def test_prose_or_truncated_response_raises_model_error(plan_with_endpoint, response):
    with pytest.raises(ModelError, match="returned no plan"):
        plan_with_endpoint("Go to the lobby", response)


def test_non_english_goal_reaches_endpoint_unchanged(plan_with_endpoint):
    records = []
    plan = plan_with_endpoint("说“你好，世界”", 'say("你好，世界")', records=records)
    assert list_calls(plan) == [("say", "你好，世界")]
    assert records[0]["messages"][-1]["content"] == "说“你好，世界”"


def test_prompt_prefix_for_different_goal_and_state_is_identical(plan_with_endpoint):
    first, second = [], []
    plan_with_endpoint("Ring the bell", "chime()", records=first)
    plan_with_endpoint("Go to the lobby", 'go("lobby")', records=second, state={"battery": 12})
    assert first[0]["messages"][:-1] == second[0]["messages"][:-1]


@pytest.mark.parametrize(("state", "status"), [({"at": "ward_a"}, "EXECUTE"), ({"battery": 12}, "NEED_MORE_INFO")])
def test_question_is_asked_again_with_changed_believed_state(plan_with_endpoint, state, status):
    records = []
    plan = plan_with_endpoint("Go to the other ward", 'clarify("Which?")', 'go("ward_b")', records=records, state=state)
    requests = [record["messages"][-1]["content"] for record in records if record["kind"] == "prompt"]
    assert (plan.status, requests[0]) == (status, "Go to the other ward")
    assert status != "EXECUTE" or ('at = "ward_a"' in requests[1] and not plan.answer)


def plan_with_fallback(manifest, goal, first, second):
    """A model with the response None is unreachable."""
    model, fallback = (FakeListChatModel(responses=[text] * 9 if text else []) for text in (first, second))
    request = PlanRequest(goal, manifest.get_initial_state())
    planner = Planner(manifest, {}, model, fallback_model=fallback)
    return planner.plan_goal(request, lambda *_, **__: None, threading.Event())


@pytest.mark.parametrize(
    ("goal", "first", "second", "calls"),
    [
        ("Go to the lobby", 'go("lobby")', "chime()", [("go", "lobby")]),
        ("Chime", None, "chime()", [("chime",)]),
        ("Chime", "Sure!", "chime()", [("chime",)]),
        ("Chime", "chime(loud=True)", "chime()", [("chime",)]),
        ("Chime", "chime(loud=True)", None, None),
        ("Set the speed to 2.5", "set_speed(2.5)", "set_speed(0.25)", None),
        ("Go to the garage", 'go("garage")', 'go("lobby")', None),
    ],
)
def test_fallback_model_is_asked_only_if_first_is_unsure_or_unreachable(porter_manifest, goal, first, second, calls):
    plan = plan_with_fallback(porter_manifest, goal, first, second)
    assert (plan.tree and list_calls(plan)) == calls


def test_unreachable_model_and_fallback_raise_model_error(porter_manifest):
    with pytest.raises(ModelError):
        plan_with_fallback(porter_manifest, "Chime", None, None)


@pytest.mark.parametrize(("goal", "status"), [(" ", "NEED_MORE_INFO"), ("go " * 5000, "REFUSE")])
def test_empty_or_oversized_goal_makes_no_model_call(porter_manifest, goal, status):
    planner = Planner(porter_manifest, {}, FakeListChatModel(responses=[]))
    assert planner.plan_goal(PlanRequest(goal, {}), pytest.fail, threading.Event()).status == status


def test_model_name_without_provider_raises_agent_error(porter_manifest):
    with pytest.raises(AgentError, match="openai:NAME"):
        Planner(porter_manifest, {}, "gpt-4o")


def run_goal(porter_manifest, goal, responses, fail):
    with Agent(porter_manifest, model=FakeListChatModel(responses=responses), fail=fail) as agent:
        result = agent.run(goal)
    return result, [call.skill for call in result.calls]


def test_replan_identical_to_failed_plan_is_not_run(porter_manifest):
    result, skills = run_goal(
        porter_manifest, "Dispense 2 pills and ring the bell", ["dispense(2)\nchime()"], {"chime": None}
    )
    assert (result.status, skills) == ("failed", ["dispense", "chime"])
    assert "no other way" in result.spoken_response


def test_replan_that_repeats_finished_work_is_repaired(porter_manifest):
    responses = ["dispense(2)\nchime()", 'dispense(2)\nsay("ring the bell")', 'say("ring the bell")']
    result, skills = run_goal(porter_manifest, "Dispense 2 pills and ring the bell", responses, {"chime": None})
    assert (result.status, skills) == ("succeeded", ["dispense", "chime", "say"])


def test_replan_that_returns_to_an_earlier_room_keeps_that_step(porter_manifest):
    responses = ['go("ward_a")\ngo("ward_b")\nchime()', 'go("ward_a")\nsay("ring the bell")']
    result, skills = run_goal(
        porter_manifest, "Go to ward A, go to ward B and ring the bell", responses, {"chime": None}
    )
    assert (result.status, skills) == ("succeeded", ["go", "go", "chime", "go", "say"])


def test_replan_that_restarts_a_finished_delivery_is_not_run():
    delivery = 'pick("soda")\nplace("desk")\n'
    model = FakeListChatModel(responses=[f"{delivery}charge()", *[f'{delivery}open("bin")'] * 6])
    with Agent("household", model=model, fail={"charge": None}) as agent:
        result = agent.run("Take the soda to the desk and charge")
    assert (result.status, [call.skill for call in result.calls].count("pick")) == ("failed", 1)


def test_replan_with_server_advice_needs_no_model_call():
    with Agent("tabletop", model=FakeListChatModel(responses=['pick("vase")', "No second answer."])) as agent:
        result = agent.run("Pick up the vase")
    assert (result.status, result.replans, result.world["holding"]) == ("succeeded", 1, "purple_vase")
    assert result.calls[-1].args["grasp_hint"] == "side"


@pytest.mark.parametrize(
    ("goal", "response", "status"),
    [
        ("Go to the kitchen", 'navigate("kitchen")', "REFUSE"),
        ("Wait 5 s, then go to the kitchen", 'wait(5)\nnavigate("kitchen")', "EXECUTE"),
    ],
)
def test_plan_conflicting_with_sensor_is_refused_unless_it_waits(goal, response, status):
    manifest = load_manifest("household")
    request = PlanRequest(goal, manifest.get_initial_state() | {"battery": 0})
    plan = Planner(manifest, {}, FakeListChatModel(responses=[response])).plan_goal(
        request, lambda *_, **__: None, threading.Event()
    )
    assert plan.status == status
    assert status == "EXECUTE" or "the battery is 0 percent" in plan.spoken_response


@pytest.mark.parametrize(("fail", "skills"), [({}, ["chime"]), ({"chime": 1}, ["chime", "go"])])
def test_undeclared_success_flag_tests_the_previous_call(porter_manifest, fail, skills):
    response = 'chime()\nif not chime_succeeded:\n    go("lobby")'
    assert run_goal(porter_manifest, "Ring the bell, or if that fails go to the lobby", [response], fail)[1] == skills


def test_condition_on_bare_output_name_reads_the_result(porter_manifest):
    response = 'scan("tray")\nif full:\n    chime()\nelse:\n    go("lobby")'
    result, skills = run_goal(
        porter_manifest, "Scan the tray. If it is full ring the bell, else go to the lobby", [response], {}
    )
    assert (result.status, skills[0], len(skills)) == ("succeeded", "scan", 2)


def test_chained_alternatives_stop_at_first_success(porter_manifest):
    response = 'if not chime() and not go("lobby"):\n    dispense(2)'
    goal = "Chime, or else go to the lobby, or else dispense 2 pills"
    assert run_goal(porter_manifest, goal, [response], {"chime": None})[1] == ["chime", "go"]


def test_argument_number_in_goal_with_word_times_adds_no_loop(porter_manifest):
    response = 'dispense(3)\ngo("lobby")'
    assert run_goal(porter_manifest, "Dispense 3 pills and go to the lobby, as at other times", [response], {})[1] == [
        "dispense",
        "go",
    ]
