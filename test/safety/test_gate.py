"""The gate, on a fake clock."""

import math
from types import SimpleNamespace

import pytest

from bt_agent.diagnostics import InvalidError
from bt_agent.expressions.values import UNKNOWN
from bt_agent.safety.gate import CallAuthorisation, Gate

PLANT = {"plant_id": "p1", "pose": {"x": 1, "y": 2}, "ripe": True, "height": 3, "count": 1, "places": [], "words": []}


@pytest.fixture
def clock():
    return SimpleNamespace(time=0.0)


@pytest.fixture
def gate(sprayer, clock):
    return Gate(sprayer, lambda: clock.time)


@pytest.fixture
def authorise(gate, sprayer):
    return lambda skill, **args: gate.authorise_call(sprayer.skills[skill], args)


def get_codes(decision):
    return [] if isinstance(decision, CallAuthorisation) else [error.code for error in decision.diagnostics]


def test_step_equal_to_max_delta_in_decimal_is_authorised(gate, authorise):
    for value in (0.1, 0.4, 0.7, 0.4, 0.1):
        gate.apply_outcome(authorise("speed", value=value), "succeeded")
    assert get_codes(authorise("speed", value=0.4000001)) == ["step_too_large"]
    assert gate.get_state()["speed"] == 0.1


def test_arguments_of_authorised_call_are_canonical(authorise):
    assert authorise("drive", to="lake").args == {"to": "pond"}
    assert authorise("follow", goal={"x": 1, "y": 1}).args["goal"] == {"x": 1, "y": 1, "frame": "map"}


@pytest.mark.parametrize(
    ("skill", "outcome", "expected"),
    [("unfold", "failed", False), ("unfold", "cancelled", False), ("fold", "failed", None)]
    + [("unfold", outcome, None) for outcome in ("unconfirmed", "forgotten")],
)
def test_state_after_unsuccessful_goal_follows_outcome_and_on_failure(gate, authorise, skill, outcome, expected):
    gate.apply_outcome(authorise(skill), outcome)
    assert gate.get_state().get("boom_out") is expected


@pytest.mark.parametrize(("outcome", "expected"), [("succeeded", True), ("failed", False)])
def test_unconfirmed_goal_with_late_outcome_applies_it(gate, authorise, outcome, expected):
    gate.apply_outcome(authorisation := authorise("unfold"), "unconfirmed")
    gate.apply_outcome(authorisation, outcome)
    assert gate.get_state()["boom_out"] is expected


def test_override_during_unconfirmed_goal_survives_its_outcome(gate, authorise):
    gate.apply_outcome(authorisation := authorise("unfold"), "unconfirmed")
    gate.override_value("boom_out", True)
    gate.apply_outcome(authorisation, "failed")
    assert gate.get_state()["boom_out"] is True
    with pytest.raises(InvalidError) as raised:
        gate.override_value("speed", 2)
    assert [(error.code, error.path) for error in raised.value.diagnostics] == [("out_of_range", "speed")]


def test_goal_in_flight_constrains_calls_without_changing_state(gate, authorise):
    gate.apply_outcome(authorise("speed", value=0.3), "succeeded")
    unfolding = authorise("unfold")
    assert gate.get_state()["boom_out"] is False
    assert get_codes(authorise("speed", value=0.6)) == ["rule_violated"]
    gate.apply_outcome(unfolding, "succeeded")
    gate.observe_value("tank", 50)
    spraying = authorise("spray")
    (error,) = authorise("fold").diagnostics
    assert error.code == "precondition_unmet" and "would undo boom_out" in error.message
    gate.apply_outcome(spraying, "succeeded")
    assert get_codes(authorise("fold")) == []
    assert "with fold in flight" in authorise("spray").diagnostics[0].message


def test_call_with_stale_or_invalid_reading_is_rejected(gate, authorise, clock):
    gate.override_value("boom_out", True)
    gate.observe_value("tank", 50, age=0.5)
    assert (get_codes(authorise("spray")), gate.readings.next_deadline) == ([], 1.5)
    clock.time = 1.5
    assert "no usable reading of tank: there is none from the last 2 s" in authorise("spray").diagnostics[0].message
    for reading in (math.nan, "full", 101):
        gate.observe_value("tank", 50)
        gate.observe_value("tank", reading)
        assert get_codes(authorise("spray")) == ["precondition_unmet", "stale_state"]
    assert "its last reading is 101, above the maximum of 100" in authorise("spray").diagnostics[0].message


def test_ready_time_after_call_is_delayed_by_min_interval(gate, authorise, clock, sprayer):
    assert gate.get_ready_time(sprayer.skills["horn"]) <= 0
    clock.time = 5
    authorise("horn", value=True)
    assert gate.get_ready_time(sprayer.skills["horn"]) == 7


@pytest.mark.parametrize(
    ("pose", "is_rejected"),
    [({"x": 1, "y": 2}, False), ({"x": 11, "y": 2}, True), ({"x": 5, "y": 5}, True)]
    + [(pose, True) for pose in ({"x": 1, "y": 2, "frame": "camera"}, {"x": math.nan, "y": 2}, None)],
)
def test_id_with_several_results_is_checked_by_latest_pose(gate, authorise, pose, is_rejected):
    assert get_codes(authorise("grab", plant_id="p1")) == ["outside_zone"]
    gate.apply_outcome(authorise("look"), "succeeded", PLANT)
    gate.apply_outcome(authorise("look"), "succeeded", PLANT | {"pose": pose})
    assert get_codes(authorise("grab", plant_id="p1")) == ["outside_zone"] * is_rejected


def test_outputs_with_invalid_values_are_omitted(gate, authorise):
    outputs = gate.apply_outcome(authorise("look"), "succeeded", PLANT | {"count": 9, "ripe": "maybe", "extra": 1})
    assert outputs.keys() == PLANT.keys() - {"count", "ripe"}
    assert outputs["pose"]["z"] is None


def test_effect_with_unknown_index_invalidates_every_member(gate, authorise):
    gate.apply_outcome(authorise("drive", to="field"), "failed")
    gate.apply_outcome(authorise("unlatch"), "succeeded")
    assert not [key for key in gate.get_state() if key.startswith("open")]


@pytest.mark.parametrize("previous", [0.8, UNKNOWN])
def test_stop_value_from_any_value_is_authorised(gate, authorise, previous):
    gate.override_value("speed", previous)
    gate.apply_outcome(authorise("speed", value=0), "succeeded")
    assert gate.get_state()["speed"] == 0
