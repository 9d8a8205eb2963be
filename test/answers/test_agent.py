"""Questions to an agent on the simulator."""

import json
from pathlib import Path
from threading import Event, Thread

import pytest
from langchain_core.language_models import FakeListChatModel

from bt_agent import Agent, AgentError, Plan, load_manifest
from bt_agent.manifest.loader import parse_manifest
from bt_agent.planning.planner import Planner
from bt_agent.traces.reader import list_traces
from test.support.answer_model import AnswerEndpoint, EmbeddedAnswerModel


class QuestionPlanner(Planner):
    def plan_goal(self, request, record, cancelled):
        return Plan("ANSWER", None, "")


def create_planner(model):
    return QuestionPlanner(load_manifest("service"), {}, model)


def test_answer_cites_the_tools_that_ran_and_sends_nothing():
    with Agent("service", model=AnswerEndpoint(calls="state; manifest room"), state={"battery": 42}) as agent:
        result = agent.answer("How is the battery?", who="ann")
        assert agent.view() is None
    assert (result.status, result.ok, result.calls) == ("answered", True, ())
    assert "battery is 42 %" in result.spoken_response and "lobby, office, lab" in result.spoken_response
    assert result.source_notice == "Source: the robot's state, the manifest."
    records = [json.loads(line) for line in Path(result.trace).read_text().splitlines()]
    assert (records[1]["who"], records[-1]["status"], list_traces()) == ("ann", "answered", [])


def test_question_as_goal_is_answered_from_the_last_run_and_is_no_run_itself():
    with Agent("service", model=create_planner(AnswerEndpoint(calls="runs")), fail={"go_to": None}) as agent:
        failure = agent.call("go_to", {"room": "lab"})
        results = [agent.run("Why did the last run fail?") for _ in range(2)]
    for result in results:
        assert (result.status, result.calls, result.sources) == ("answered", (), ("the traces of past runs",))
        assert result.spoken_response.startswith("The last run: an authored tree, failed")
        assert failure.calls[0].failure.message in result.spoken_response
        assert "Why did" not in result.spoken_response


def test_queue_lists_the_missions_in_order_without_the_question_itself():
    with Agent("service", model=create_planner(AnswerEndpoint(calls="queue"))) as agent:
        agent.submit("Patrol the lab", start_at="2099-01-02T18:00+00:00", priority=3, who="ann")
        response = agent.submit("What is planned?").result().spoken_response
    assert response.startswith("The queue has 1 mission. 1. 'Patrol the lab' is scheduled, ")
    assert response.endswith("priority 3, from 'ann'.")


def test_runs_of_another_robot_are_omitted():
    with Agent("r80") as other:
        other.call("speed", {"value": 0.1})
    with Agent("service", model=AnswerEndpoint(calls="runs")) as agent:
        assert agent.answer("What did you do?").spoken_response == "There is no past run."


def test_answer_during_a_run_and_after_a_stop_reports_each(wait_until):
    with Agent("service", model=AnswerEndpoint(), real_time=True) as agent:
        task = agent.start_tree({"wait": 60})
        wait_until(agent.view)
        assert "working on an authored tree" in agent.answer("What are you doing?").spoken_response
        assert not task.future.done()
        agent.stop("a person is near")
        assert "stopped until it is reset: 'a person is near'" in agent.answer("Why not move?").spoken_response


@pytest.mark.parametrize(
    ("calls", "cause"),
    [("none", ""), ("nodes", "has no ROS graph"), ("camera", "cameras are: none"), ("topic", "requires the argument")],
)
def test_answer_without_a_result_does_not_know_and_cites_nothing(calls, cause):
    with Agent("service", model=(model := AnswerEndpoint(calls=calls, sentence="All is well."))) as agent:
        result = agent.answer("Is the lidar publishing?")
    assert (result.status, result.sources, len(model.prompts)) == ("answered", (), 1)
    assert result.spoken_response.startswith("I do not know.") and cause in result.spoken_response


@pytest.mark.parametrize("response", ["Sure!", '{"calls": [{"tool": "go_to", "name": "lab"}]}', '{"calls": 1}'])
def test_invalid_tool_choice_fails_unless_a_fallback_model_answers(response):
    model = FakeListChatModel(responses=[response])
    with Agent("service", model=model) as agent:
        result = agent.answer("Where are you?")
    assert (result.status, result.model_failed, result.calls) == ("failed", True, ())
    with Agent("service", model=model, fallback_model=AnswerEndpoint()) as agent:
        assert "at is 'lobby'" in agent.answer("Where are you?").spoken_response


@pytest.mark.parametrize("question", [" ", "x" * 1001], ids=["empty", "long"])
def test_question_outside_the_length_limits_is_refused(question):
    with Agent("service", model=AnswerEndpoint()) as agent, pytest.raises(AgentError, match="expected 1 to 1,000"):
        agent.answer(question)


@pytest.mark.parametrize(
    ("sentence", "is_kept"),
    [("It is at 42 %.", True), ("It is at 41.6 %.", True), ("It is at 7 %.", False), ("See /tank.", False)],
)
def test_embedded_sentence_with_an_invented_value_is_replaced_by_the_reading(sentence, is_kept):
    model = EmbeddedAnswerModel("state", sentence)
    with Agent("service", model=create_planner(model), state={"battery": 41.62}) as agent:
        response = agent.answer("How is the battery?").spoken_response
    assert response == sentence if is_kept else "battery is 41.62 %" in response
    choice, phrasing = model.prompts
    assert choice.prefix == phrasing.prefix and '"manifest go_to"' in choice.grammar


@pytest.mark.parametrize(
    ("sentence", "sources"),
    [("In the lobby.", ("the robot's state",)), ("I do not know.", ("the mission queue", "the robot's state"))],
)
def test_embedded_model_that_does_not_know_chooses_once_more_among_the_other_tools(sentence, sources):
    model = EmbeddedAnswerModel("queue", "I do not know.", "state", sentence)
    with Agent("service", model=create_planner(model)) as agent:
        result = agent.answer("Where are you?")
    assert (result.spoken_response, result.sources) == (sentence, sources)
    assert ['"queue"' in prompt.grammar for prompt in model.prompts[::2]] == [True, False]


@pytest.mark.parametrize(
    ("question", "expected_line", "expected_sources"),
    [
        ("Is the button held?", "button is false", ("the mission queue", "the robot's state")),
        ("How many missions?", "The queue has no missions.", ("the mission queue",)),
    ],
)
def test_embedded_model_also_reads_better_matching_lines_of_other_tools(question, expected_line, expected_sources):
    model = EmbeddedAnswerModel("queue", "No.")
    with Agent("service", model=create_planner(model), state={"button": False}) as agent:
        sources = agent.answer(question).sources
    assert expected_line in model.prompts[1].turns[-1][1]
    assert sources[:2] == expected_sources


def test_state_groups_the_members_of_a_variable_by_value():
    with Agent("household", model=AnswerEndpoint()) as agent:
        assert "'pantry' for bread, snacks" in agent.answer("Where is the bread kept?").spoken_response


def test_state_of_variable_with_many_members_keeps_the_member_in_the_question():
    doors, variable = [f"door_{index}" for index in range(200)], {"type": "boolean", "per": "door", "initial": False}
    skill = {"name": "beep", "interface": {"type": "action", "name": "/beep"}}
    manifest = parse_manifest({"types": {"door": doors}, "state": {"locked": variable}, "skills": [skill]})
    model = EmbeddedAnswerModel("state", "No.")
    with Agent(manifest, model=Planner(manifest, {}, model)) as agent:
        agent.answer("Is door 177 locked?")
    assert "locked['door_177'] is false." in model.prompts[1].turns[-1][1]


def test_close_cancels_a_question_in_progress(wait_until):
    class BlockedEndpoint(AnswerEndpoint):
        def _call(self, messages, *args, **options):
            self.prompts.append(messages)
            released.wait()

    released, results = Event(), []
    with Agent("service", model=(model := BlockedEndpoint())) as agent:
        (thread := Thread(target=lambda: results.append(agent.answer("Where are you?")))).start()
        wait_until(lambda: model.prompts)
    thread.join()
    released.set()
    assert results[0].status == "stopped"


def test_langchain_tools_on_the_simulator_read_and_report_bad_arguments():
    with Agent("service") as agent:
        tools = {tool.name: tool for tool in agent.create_read_tools()}
        assert list(tools) == ["read_state", "read_queue", "read_runs", "read_manifest"]
        assert "charge needs: at == 'dock'" in tools["read_manifest"].invoke({"name": "charge"})
        assert tools["read_state"].invoke({"qery": "x"}).endswith("did you mean query?")
