"""The observer turns trace records into observations."""

import json
import queue
import threading
from contextlib import closing

import pytest
from langchain_core.language_models import FakeListChatModel

from bt_agent.llm.client import LlmClient
from bt_agent.llm.errors import ModelError
from bt_agent.planning.observer import Observation, Observer, generate_observation

LOW_BATTERY = {"level": "concern", "subject": "battery", "text": "It is running out."}


class RecordingLlmClient(LlmClient):
    def __init__(self, *responses):
        super().__init__(FakeListChatModel(responses=list(responses)))
        self.windows, self.prompts = [], []

    def generate_response(self, prompt, context):
        self.windows.append(prompt.turns[-1][1])
        self.prompts.append(prompt)
        return super().generate_response(prompt, context)


def test_observer_with_many_records_emits_one_observation():
    model, observations = RecordingLlmClient(json.dumps(LOW_BATTERY)), queue.Queue()
    with closing(Observer(model, observations.put, period=0.3)) as observer:
        for level in range(90, 9, -1):
            observer.add_record({"kind": "state", "values": {"battery": level}, "unknown": []})
        observer.add_record({"kind": "feedback", "skill": "go", "stage": "driving", "progress": 0.5, "message": ""})
        observer.add_record({"kind": "prompt", "messages": "not a report"})
        assert observations.get(timeout=30) == Observation(**LOW_BATTERY)
    assert model.windows == ["battery: 90, then 12, then 11, then 10\ngo: driving 50%"]


def observe_records(records, response=None):
    model = RecordingLlmClient(response or json.dumps(LOW_BATTERY))
    return generate_observation(records, model, threading.Event()), model


def test_summary_keeps_failures_and_counts_repeats():
    failure = {"kind": "result", "skill": "pick", "outcome": "failed", "failure": {"message": "slipped", "code": "x"}}
    moving = [{"kind": "feedback", "skill": "pick", "progress": step / 10} for step in (1, 2, 3, 4, 4, 4)]
    noise = [{"kind": "state", "values": {f"joint_{index}": step for index in range(30)}} for step in range(3)]
    _, model = observe_records([failure, failure, *moving, *noise])
    assert model.windows[0].splitlines()[:2] == [
        "pick: failed slipped (x2)",
        "pick: 10%, then 20%, then 30%, then 40% (x3)",
    ]


def test_prompt_admits_only_reported_subjects():
    _, model = observe_records([{"kind": "state", "values": {"battery": 5}}])
    assert model.prompts[0].schema["properties"]["subject"]["enum"] == ["battery"]
    assert '("battery")' in model.prompts[0].grammar


@pytest.mark.parametrize(
    "response", ["concern, battery: It is running out.", f"```json\n{json.dumps(LOW_BATTERY)}\n```"]
)
def test_observation_in_line_or_fenced_form_is_parsed(response):
    assert observe_records([{"kind": "state", "values": {"battery": 5}}], response)[0] == Observation(**LOW_BATTERY)


@pytest.mark.parametrize("change", [{"level": "fine"}, {"subject": None}, {"text": []}])
def test_observation_with_invalid_field_raises(change):
    with pytest.raises(ModelError, match="not a valid observation"):
        observe_records([{"kind": "state", "values": {"battery": 5}}], json.dumps(LOW_BATTERY | change))


def test_observer_after_invalid_response_continues():
    events = queue.Queue()
    model = RecordingLlmClient("set_speed(0.8)", json.dumps(LOW_BATTERY))
    with closing(Observer(model, events.put, 0.01, lambda kind, **fields: events.put(kind))) as observer:
        for expected in ("observer_failed", Observation(**LOW_BATTERY)):
            observer.add_record({"kind": "result", "skill": "go", "outcome": "failed"})
            assert events.get(timeout=30) == expected
