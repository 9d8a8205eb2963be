"""The agent's task pipeline, with scripted model responses that trigger each failure."""

import json
import threading
from pathlib import Path

import pytest
from langchain_core.language_models import FakeListChatModel

from bt_agent import Agent, load_manifest
from bt_agent.robots.sim import SimRobot, create_sim_robot

CRUISE = {"sequence": [{"set_speed": {"value": 0.3}}, {"wait": 600}]}


def create_scripted_model(*answers):
    return FakeListChatModel(responses=list(answers))


def list_calls(result):
    return [(call.skill, *call.args.values(), call.outcome) for call in result.calls]


@pytest.fixture
def open_real_agent(monkeypatch):
    """Return a factory of agents whose simulator has an address, and so counts as a real robot."""
    monkeypatch.setattr(SimRobot, "address", "test bench")
    return lambda **settings: Agent("r80", backend=create_sim_robot(load_manifest("r80")), **settings)


@pytest.fixture
def running_agent():
    """Yield an agent and its task during a long run."""
    moving = threading.Event()

    def on_record(record):
        if record["kind"] == "result":
            moving.set()

    with Agent("r80", real_time=True, on_record=on_record, model=create_scripted_model("set_mode('slow')")) as agent:
        task = agent.start_tree(CRUISE)
        assert moving.wait(30)
        yield agent, task


def test_run_goal_succeeds_and_writes_a_trace():
    with Agent("r80", model=create_scripted_model("set_speed(0.2)")) as agent:
        result = agent.run("Set the speed to 0.2", who="operator")
    assert result.ok and list_calls(result) == [("set_speed", 0.2, "succeeded")]
    assert result.state["set_speed"] == 0.2
    records = [json.loads(line) for line in Path(result.trace).read_text().splitlines()]
    assert {"start", "prompt", "answer", "verdict", "tree", "call", "result", "end"} <= {r["kind"] for r in records}
    assert records[1]["who"] == "operator"


@pytest.mark.parametrize("approve", [None, lambda _: False, lambda _: "no"])
def test_run_on_real_robot_without_approval_is_refused(open_real_agent, approve):
    with open_real_agent(model=create_scripted_model("set_speed(0.2)"), approve=approve) as agent:
        result = agent.run("Set the speed to 0.2")
    assert (result.status, result.calls) == ("refused", ())


def test_tree_modified_during_approval_is_refused(open_real_agent):
    def approve_and_change(proposal):
        proposal.job.tree.root.args["value"] = 0.3
        return True

    with open_real_agent(approve=approve_and_change) as agent:
        result = agent.start_tree({"set_speed": {"value": 0.1}}, needs_approval=True).result()
    assert (result.status, result.calls) == ("refused", ())


def test_tree_invalidated_during_approval_is_rejected(open_real_agent):
    def change_state_and_approve(_):
        agent.override_state("set_speed", 0.8)
        return True

    with open_real_agent(approve=change_state_and_approve) as agent:
        result = agent.start_tree({"set_speed": {"value": 0.1}}, needs_approval=True).result()
    assert (result.status, result.calls, result.diagnostics[0].code) == ("rejected", (), "step_too_large")


def test_stop_during_approval_withdraws_the_proposal(open_real_agent):
    def stop_then_approve(proposal):
        agent.stop()
        assert proposal.withdrawn.wait(30)
        agent.reset()
        return True

    with open_real_agent(approve=stop_then_approve) as agent:
        result = agent.start_tree(CRUISE, needs_approval=True).result()
    assert (result.status, result.calls) == ("stopped", ())


def test_second_agent_on_real_robot_starts_from_the_saved_state(open_real_agent):
    with open_real_agent() as agent:
        assert agent.run_tree({"sequence": [{"set_speed": {"value": v}} for v in (0.3, 0.6)]}).ok
    with open_real_agent() as agent:
        assert agent.call("set_speed", {"value": 0.1}).status == "rejected"
        assert agent.call("set_speed", {"value": 0.8}).ok


def test_stop_during_a_run_latches_until_reset(running_agent):
    agent, task = running_agent
    agent.stop()
    assert task.result().status == "stopped" and task.result().state["set_speed"] == 0
    assert agent.call("set_speed", {"value": 0.1}).status == "stopped"
    agent.reset()
    assert agent.call("set_speed", {"value": 0.1}).ok


def test_task_started_on_end_record_is_accepted():
    observations = []

    def start_next_task(record):
        if record["kind"] == "end" and not observations:
            observations.append(agent.busy)
            observations.append(agent.start_tree({"set_speed": {"value": 0.2}}))

    with Agent("r80") as agent:
        agent.add_listener(start_next_task)
        assert agent.call("set_speed", {"value": 0.1}).ok
        was_busy, task = observations
        assert not was_busy and task.result().state["set_speed"] == 0.2


def test_task_on_busy_agent_is_refused_unless_it_interrupts(running_agent):
    agent, first = running_agent
    assert agent.call("set_mode", {"value": "slow"}).status == "refused"
    second = agent.start("Switch to slow mode", interrupt=True)
    assert list_calls(first.result()) == [("set_speed", 0.3, "succeeded"), ("set_speed", 0, "succeeded")]
    assert list_calls(second.result()) == [("set_mode", "slow", "succeeded")]


def test_close_during_a_run_stops_it(running_agent):
    agent, task = running_agent
    agent.close()
    assert task.result().status == "stopped" and task.result().state["set_speed"] == 0


def test_listener_that_raises_does_not_fail_the_task():
    with Agent("r80", on_record=lambda _: 1 / 0) as agent:
        assert agent.call("set_speed", {"value": 0.1}).ok


def test_vague_goal_runs_only_if_the_question_is_answered():
    model = create_scripted_model('clarify("How fast?")', "set_speed(0.2)")
    with Agent("r80", model=model, ask=lambda question: "0.2 m/s") as agent:
        assert list_calls(agent.run("Change the speed")) == [("set_speed", 0.2, "succeeded")]
    with Agent("r80", model=create_scripted_model('clarify("How fast?")')) as agent:
        assert agent.run("Change the speed").status == "needs_more_info"


def test_task_callbacks_override_the_constructor_for_that_task_only():
    question = 'clarify("How fast?")'
    model = create_scripted_model(question, "set_speed(0.2)", question, question)  # The last prompt shows the state.
    with Agent("r80", model=model, approve=lambda _: False) as agent:
        assert agent.start("Change the speed", approve=lambda _: True, ask=lambda _: "0.2 m/s").result().ok
        assert agent.run("Change the speed").status == "needs_more_info"
        tree = {"set_speed": {"value": 0.1}}
        assert agent.start_tree(tree, needs_approval=True, approve=lambda _: True).result().ok
        assert agent.start_tree(tree, needs_approval=True).result().status == "refused"


def test_failed_run_is_replanned_with_approval_and_reported():
    proposals = []
    model = create_scripted_model("navigate_to('shelf')", "check_status()\nnavigate_to('shelf')")
    with Agent("tabletop", model=model, fail={"navigate_to": None}, approve=lambda p: not proposals.append(p)) as agent:
        result = agent.run("Drive to the shelf")
    assert result.status == "failed" and 1 <= result.replans <= agent.max_replans
    assert len(proposals) == Path(result.trace).read_text().count('"kind":"tree"')
    assert "could not finish" in result.spoken_response and "drive to the shelf" in result.spoken_response


def test_observation_during_a_run_is_traced():
    observed = threading.Event()
    model = create_scripted_model('{"level": "normal", "subject": "set_speed", "text": "It moved off."}')

    def on_record(record):
        if record["kind"] == "observation":
            observed.set()

    with Agent("r80", real_time=True, model=model, observe=0.05, on_record=on_record) as agent:
        task = agent.start_tree(CRUISE)
        assert observed.wait(30)
    assert "It moved off." in Path(task.result().trace).read_text()


def test_response_after_repeated_query_reports_each_output():
    with Agent("tabletop") as agent:
        result = agent.run_tree(
            {"for_each": {"item": "it", "in": ["book", "vase"], "do": {"detect_object": {"label": "$it"}}}}
        )
    assert "blue book" in result.spoken_response and "purple vase" in result.spoken_response
