"""A setpoint belongs to the branch that set it. The robot's log shows what it received, and when."""

import pytest

from bt_agent import Agent
from bt_agent.documents.reader import parse_document
from bt_agent.manifest.loader import parse_manifest

SET = "speed: {value: 0.3}"
HOLD = f"sequence: [{SET}, wait: 60]"
FAIL = f"sequence: [{SET}, a: {{outcome: failed}}]"
RESET_AT_2 = "0 speed=0.3, 2 speed=0, 2 start b, 3 succeeded b"
RESET_AT_1 = "0 speed=0.3, 0 start a, 1 failed a, 1 speed=0, 1 start b, 2 succeeded b"
RAMP_DOWN = "sequence: [speed: {value: 0.2}, speed: {value: 0.1}]"

CASES = [
    (f"race: [{HOLD}, wait: 2]", RESET_AT_2),
    (f"optional: {{timeout: {{seconds: 2, do: {{{HOLD}}}}}}}", RESET_AT_2),
    (f"optional: {{guard: {{while: ok, do: {{{HOLD}}}}}}}", RESET_AT_2),
    (f"reactive_fallback: [check: not ok, {HOLD}]", RESET_AT_2),
    (f"optional: {{parallel: [{SET}, sequence: [wait: 2, check: holding]]}}", RESET_AT_2),
    (f"optional: {{{FAIL}}}", RESET_AT_1),
    (f"invert: {{{FAIL}}}", RESET_AT_1),
    (f"fallback: [{FAIL}, check: speed == 0]", RESET_AT_1),
    (f"optional: {{invert: {{{SET}}}}}", "0 speed=0.3, 0 speed=0, 0 start b, 1 succeeded b"),
    # The stop value does not wait for a slow cancel, nor for a `finally` that leaves the setpoint alone.
    (
        f"race: [sequence: [{SET}, a: {{duration: 9, cancel_delay: 3}}], wait: 2]",
        "0 speed=0.3, 0 start a, 2 cancel a, 2 speed=0, 5 cancelled a, 5 start b, 6 succeeded b",
    ),
    (
        f"race: [ensure: {{do: {{{HOLD}}}, finally: {{c: }}}}, wait: 2]",
        "0 speed=0.3, 2 speed=0, 2 start c, 3 succeeded c, 3 start b, 4 succeeded b",
    ),
    # What the branch's own `finally` sets stands, unless the tree has continued since.
    (
        f"race: [ensure: {{do: {{{HOLD}}}, finally: {{{RAMP_DOWN}}}}}, wait: 2]",
        "0 speed=0.3, 2 speed=0.2, 2 speed=0.1, 2 start b, 3 succeeded b",
    ),
    (
        f"optional: {{ensure: {{do: {{{FAIL}}}, finally: {{{RAMP_DOWN}}}}}}}",
        "0 speed=0.3, 0 start a, 1 failed a, 1 speed=0.2, 1 speed=0.1, 1 start b, 2 succeeded b",
    ),
    (
        f"race: [ensure: {{do: {{{HOLD}}}, finally: {{if: {{condition: holding, then: {{{SET}}}}}}}}}, wait: 2]",
        RESET_AT_2,
    ),
    (f"race: [sequence: [ensure: {{do: {{wait: 0}}, finally: {{{SET}}}}}, wait: 60], wait: 2]", RESET_AT_2),
    # A setpoint of an enclosing branch, of the winner, or with no stop value, stays.
    (f"sequence: [{SET}, optional: {{check: holding}}]", "0 speed=0.3, 0 start b, 1 succeeded b"),
    (f"race: [{SET}, wait: 2]", "0 speed=0.3, 0 start b, 1 succeeded b"),
    ("race: [sequence: [force: {value: 9}, wait: 60], wait: 2]", "0 force=9, 2 start b, 3 succeeded b"),
]


@pytest.mark.parametrize(("branch", "expected_log"), CASES, ids=[case[0] for case in CASES])
def test_setpoint_of_abandoned_branch_is_reset_before_next_call(harness, branch, expected_log):
    harness.robot.schedule_readings(2, ok=False)
    assert (harness.run_tree(f"sequence: [{{{branch}}}, b: ]"), harness.log) == ("succeeded", expected_log)
    assert harness.replay_runs()[0].divergence is None


def test_retry_after_failed_attempt_starts_from_stop_value(harness):
    assert (
        harness.run_tree(f"retry: {{times: 3, do: {{sequence: [{SET}, a: {{outcome: fails twice}}]}}}}") == "succeeded"
    )
    values = [line.partition("=")[2] for line in harness.robot.log if "speed=" in line]
    assert values == ["0.3", "0", "0.3", "0", "0.3"]


def test_library_ramp_that_loses_race_ends_at_speed_zero():
    with Agent("r80") as agent:
        assert agent.run_tree({"race": [{"ramp_and_hold": {"speed": 0.6, "seconds": 60}}, {"wait": 2}]}).ok
        assert agent.robot.world.state["set_speed"] == 0


def test_failed_call_holds_lift_and_stops_speed_without_initial_value():
    manifest = """
    capabilities:
      - {id: lift, type: number, min: 0, max: 3, units: m, initial: 0, topic: /lift}
      - {id: speed, type: number, min: 0.1, max: 1, units: m/s, topic: /speed}
    skills: [{name: scan, interface: {type: action, name: /scan}}]
    """
    with Agent(parse_manifest(parse_document(manifest)), fail={"scan": 1}) as agent:
        result = agent.run_tree({"sequence": [{"lift": {"value": 2}}, {"speed": {"value": 0.5}}, {"scan": {}}]})
        assert (result.status, agent.robot.world.state) == ("failed", {"lift": 2, "speed": 0})


@pytest.mark.parametrize(
    ("keys", "expected"),
    [({"units": units}, 0) for units in ("m/s", "rad/s", "km/h", "deg / s", "RPM", "m s^-1", "metres per second")]
    + [({"units": units, "initial": 0}, None) for units in ("m", "mm", "rad", "degrees", "°")]
    + [({"units": "bar", "initial": 0}, 0), ({"units": "bar", "initial": 1}, None), ({"units": "m/s^2"}, None)]
    + [({"units": "m/s", "on_stop": "keep"}, None), ({"units": "m", "on_stop": 1}, 1)],
)
def test_stop_value_by_default_follows_units(keys, expected):
    manifest = parse_manifest({"capabilities": [{"id": "x", "type": "number", "topic": "/x", **keys}]})
    assert manifest.capabilities["x"].stop_value == expected
