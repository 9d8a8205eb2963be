"""Checking a manifest against the robot that it describes."""

from types import SimpleNamespace

from bt_agent.manifest.loader import load_manifest, parse_manifest
from bt_agent.robots.inspection import find_mismatches
from bt_agent.robots.protocol import Reading
from bt_agent.robots.sim import create_sim_robot


def test_find_mismatches_servers_still_appearing_retries(monkeypatch):
    manifest = load_manifest("tabletop")
    robot, absent = create_sim_robot(manifest), [f"{name}: it has no server." for name in manifest.skills]
    results = iter([absent, absent[:2], absent[:1], absent[:1]])
    monkeypatch.setattr(robot, "missing", lambda *_: next(results))
    assert [diagnostic.message for diagnostic in find_mismatches(manifest, robot)] == absent[:1]


def test_find_mismatches_waits_for_a_late_reading_without_a_heartbeat(monkeypatch):
    monkeypatch.setattr("bt_agent.robots.inspection.READING_TIMEOUT", 0.5)
    state = {name: {"type": "number", "topic": f"/{name}"} for name in ("late", "silent")}
    manifest = parse_manifest(
        {"state": state, "skills": [{"name": "a", "interface": {"type": "action", "name": "/a"}}]}
    )
    events = iter([[], [], [Reading("late", 1.0)]])
    robot = SimpleNamespace(missing=lambda *_: [], read_sensors=lambda _: next(events, []))
    assert [(each.severity, each.path) for each in find_mismatches(manifest, robot)] == [("warning", "state.silent")]
