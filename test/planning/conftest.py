"""A small robot, and planners with scripted models."""

import threading

import pytest
import yaml
from langchain_core.language_models import FakeListChatModel

from bt_agent.manifest.loader import parse_manifest
from bt_agent.planning.plan import PlanRequest
from bt_agent.planning.planner import Planner

PORTER = """
types:
  room: [lobby, ward_a, ward_b, {name: pharmacy, aliases: [dispensary]}]
state:
  at: {type: room, initial: lobby}
  battery: {type: number, units: "%", initial: 80, topic: /battery}
capabilities:
  - {id: set_speed, type: number, min: 0, max: 0.8, max_delta: 0.3, units: m/s, initial: 0, topic: /speed}
skills:
  - {name: go, description: Drive to a room., input_schema: {to: room}, effects: {at: $to},
     interface: {type: action, name: /go}}
  - {name: dispense, description: Hand out pills., input_schema: {count: {type: integer, min: 1, max: 9}},
     interface: {type: action, name: /dispense}}
  - {name: chime, description: Ring the bell., interface: {type: service, name: /chime}}
  - {name: say, input_schema: {text: string}, interface: {type: service, name: /say}}
  - {name: scan, input_schema: {label: string}, output_schema: {tag_id: string, full: boolean},
     interface: {type: service, name: /scan}}
  - {name: lift, input_schema: {tag_id: string}, interface: {type: action, name: /lift}}
"""


@pytest.fixture(scope="session")
def porter_manifest():
    return parse_manifest(yaml.safe_load(PORTER))


@pytest.fixture
def plan_with_endpoint(porter_manifest):
    """Return a function that plans a goal with a model that gives `responses` in order, and then repeats the last."""

    def plan_goal(goal, *responses, records=None, state=None, **request):
        model = FakeListChatModel(responses=[*responses, *[responses[-1]] * 9])
        records = [] if records is None else records
        return Planner(porter_manifest, {}, model).plan_goal(
            PlanRequest(goal, porter_manifest.get_initial_state() | (state or {}), **request),
            lambda kind, **fields: records.append({"kind": kind, **fields}),
            threading.Event(),
        )

    return plan_goal
