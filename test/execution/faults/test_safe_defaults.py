"""Abandoned setpoints, monitors, sensed effects and pauses over real DDS, checked against the server's log."""

import pytest

from test.execution.faults.client import SERVER_ARGUMENTS, SPEED, open_client, wait_until
from test.support import rig

SKILLS = [
    rig.create_skill("back_up", "/rig/base", repeatable=False, cancel_timeout=30),
    rig.create_skill("wave", "/rig/arm"),
    rig.create_skill("grip", "/rig/arm", effects={"bumped": True}),
    rig.create_skill("lift", "/rig/arm", preconditions=["bumped"]),
    rig.create_skill("home", "/rig/ask", "service", cancel_timeout=0.2),
]
STATE = {"bumped": {"type": "boolean", "topic": "/rig/bumped", "max_age": 10}}
RAMP = "speed: {value: 0.3}, speed: {value: 0.6}"


@pytest.fixture(scope="module")
def rig_server():
    with rig.ServerProcess(*SERVER_ARGUMENTS) as server:
        yield server


@pytest.fixture
def connect_client(rig_server):
    """Return a function that connects with these extra manifest keys, and clears the server's log."""

    def connect_client(skills=SKILLS, **keys):
        rig_server.clear_log()
        return open_client(rig.create_manifest(*skills, state=STATE, capabilities=[SPEED], **keys))

    return connect_client


def get_events(server):
    entries = (entry for entry in server.read_log() if entry["event"] in {"speed", "started", "cancel"})
    return [entry["value"] if entry["event"] == "speed" else f"{entry['event']} {entry['skill']}" for entry in entries]


def get_codes(outcome):
    return [diagnostic.code for diagnostic in outcome.diagnostics]


@pytest.mark.parametrize(
    "branch",
    [
        f"race: [sequence: [{RAMP}, wait: 600], wait: 2]",
        f"optional: {{guard: {{while: not bumped, do: {{sequence: [{RAMP}, wave: {{bump_after: 0.1}}, wait: 600]}}}}}}",
    ],
    ids=["race", "guard"],
)
def test_setpoint_of_preempted_branch_is_zero_before_next_goal(rig_server, connect_client, branch):
    with connect_client() as client:
        assert client.run_tree(f"sequence: [{{{branch}}}, back_up: ]").status == "succeeded"
    wait_until(lambda: "started back_up" in get_events(rig_server))
    assert get_events(rig_server)[-2:] == [0, "started back_up"]


def test_rule_broken_by_one_reading_cancels_goal_and_sends_stop_value(rig_server, connect_client):
    rules = [{"always": "speed == 0 or not bumped"}]
    with connect_client(rules=rules) as client:
        outcome = client.run_tree(f"sequence: [{RAMP}, back_up: {{takes: 10, bump_after: 0.2}}]")
    assert (outcome.status, get_codes(outcome)) == ("failed", ["rule_violated"])
    wait_until(lambda: {0, "cancel back_up"} <= set(get_events(rig_server)))


def test_invariant_broken_by_one_reading_cancels_goal(rig_server, connect_client):
    with connect_client(
        [rig.create_skill("drive", "/rig/base", invariants=["not bumped"], cancel_timeout=30)]
    ) as client:
        outcome = client.run_tree("drive: {takes: 10, bump_after: 0.2}")
    assert outcome.calls[0].failure.code == "invariant_violated"
    assert "cancel drive" in get_events(rig_server)


def test_effect_contradicted_by_sensor_sends_no_dependent_goal(rig_server, connect_client):
    with connect_client() as client:
        outcome = client.run_tree("sequence: [grip: , lift: ]")
    assert (outcome.status, get_codes(outcome)) == ("failed", ["precondition_unmet"])
    assert [entry["skill"] for entry in rig_server.read_log("started")] == ["grip"]


def test_resume_after_relative_move_sends_no_second_goal(rig_server, connect_client):
    with connect_client() as client:
        future = client.start_tree("back_up: {takes: 10}")
        rig_server.wait_for("started")
        client.executor.pause()
        rig_server.wait_for("ended")
        client.executor.resume()
        assert get_codes(future.result(60)) == ["interrupted"]
    assert len(rig_server.read_log("started")) == 1


def test_resume_during_slow_service_starts_no_fallback(rig_server, connect_client):
    with connect_client() as client:
        future = client.start_tree("fallback: [home: {takes: 1.5}, wave: ]")
        rig_server.wait_for("requested")
        client.executor.pause()
        client.executor.resume()
        assert future.result(60).status == "succeeded"
    assert not rig_server.read_log("started")
