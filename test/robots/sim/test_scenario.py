"""Scenarios: scripted results, sensor events, and their validation."""

import json
from datetime import datetime
from importlib.util import find_spec
from uuid import uuid4

import jsonschema
import pytest

from bt_agent import Agent, AgentError, InvalidError
from bt_agent.bundled import get_bundled_directory
from bt_agent.documents.reader import parse_document
from bt_agent.manifest.loader import parse_manifest
from bt_agent.robots.protocol import Ended, Failure, Reading
from bt_agent.robots.sim import create_sim_robot
from bt_agent.robots.sim.scenario import MAX_ITEMS, ScenarioFile, load_scenario
from bt_agent.tree.formats.editor_schemas import build_file_schema

MANIFEST_TEXT = """
robot: cart
types: {room: [hall, {name: lab, aliases: [workshop]}]}
state:
  at: {type: room, initial: hall}
  button: {type: boolean, initial: false, topic: /button}
  gap: {type: number, units: m, initial: 2, topic: /gap}
skills:
  - name: drive
    input_schema: {to: room}
    interface: {type: action, name: /drive}
    effects: {at: $to}
    on_failure: {at: unchanged}
    timeout: 60
  - name: look
    output_schema: {success: boolean, reason: optional_string, room: room, range: {type: number, units: m, max: 9}}
    interface: {type: service, name: /look}
    timeout: 1
"""
MANIFEST = parse_manifest(parse_document(MANIFEST_TEXT))
DRIVE = {"drive": {"to": "lab"}}
GUARDED_DRIVE = {"guard": {"while": "not button", "do": DRIVE}}


def run_tree(tree, scenario, **options):
    with Agent(MANIFEST, scenario=scenario, **options) as agent:
        return agent.run_tree(tree)


def test_outputs_are_successive_and_normalised_and_the_last_repeats(create_driver):
    sim = create_driver(MANIFEST, scenario={"outputs": {"look": [{"range": "40 cm"}, {"room": "workshop"}]}})
    results = [sim.call_successfully("look") for _ in range(3)]
    assert [(result["room"], result["range"]) for result in results] == [("hall", 0.4), ("lab", 1), ("lab", 1)]


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (
            {"failure": {"code": "dark", "stage": "focus", "message": "No light."}},
            Failure("No light.", "dark", "focus"),
        ),
        ({"failure": 104}, Failure("The scenario made look fail.", "104")),
        ({"failure": 0}, Failure("The scenario made look fail.", "0")),
        ({"failure": None}, Failure("The scenario made look fail.")),
        ({"success": False, "reason": "dark"}, Failure("/look reported that success is false.", "dark")),
    ],
)
def test_scripted_failure_follows_injected_failures_and_has_its_details(create_driver, result, expected):
    sim = create_driver(MANIFEST, fail={"look": 1}, scenario={"outputs": {"look": [result, {}]}})
    assert sim.call_skill("look").failure.code == "injected_failure"
    assert [sim.call_skill("look").failure for _ in range(2)] == [expected, None]


def test_cancelled_call_consumes_no_result(create_driver):
    sim = create_driver(MANIFEST, scenario={"outputs": {"drive": [{"failure": "blocked"}, {}]}})
    goal = sim.start_goal("drive", to="lab")
    sim.robot.cancel(goal, MANIFEST.skills["drive"])
    assert sim.wait_for_result(goal).outcome == "cancelled"
    assert sim.call_skill("drive", to="lab").failure.code == "blocked" and sim.robot.world.state["at"] == "hall"


@pytest.mark.parametrize("real_time", [False, True])
def test_event_during_call_preempts_it(real_time):
    scenario = {"durations": {"drive": 50}, "events": [{"after": 0.5, "set": {"button": True}}]}
    result = run_tree(GUARDED_DRIVE, scenario, real_time=real_time)
    assert [call.outcome for call in result.calls] == ["cancelled"] and result.state["button"]


def test_events_at_the_same_time_are_each_seen():
    events = [{"after": 5, "set": {"button": value}} for value in (True, False)]
    assert run_tree(GUARDED_DRIVE, {"durations": {"drive": 50}, "events": events}).calls[0].outcome == "cancelled"


def test_event_after_zero_precedes_the_first_call():
    assert run_tree(GUARDED_DRIVE, {"events": [{"after": 0, "set": {"button": True}}]}).calls == ()


def test_virtual_clock_between_runs_consumes_no_event():
    with Agent(MANIFEST, scenario={"events": [{"after": "1 min", "set": {"gap": "50 cm"}}]}) as agent:
        agent.run_tree({"wait": 40})
        assert [agent.state()["gap"] for _ in range(20)] == [2] * 20 and agent.robot.now() == 40
        assert agent.run_tree({"wait": 40}).state["gap"] == 0.5


def test_virtual_clock_during_run_without_deadline_jumps_to_the_event():
    robot = create_sim_robot(MANIFEST, scenario={"events": [{"after": "8 h", "set": {"button": True}}]})
    robot.poll(None)
    robot.start_timeline()
    robot.is_run_active = lambda: True
    assert [(event.key, event.value) for event in robot.poll(None)] == [("button", True)]
    assert robot.now() == 8 * 3600


def test_duration_above_timeout_times_the_call_out():
    (call,) = run_tree(DRIVE, {"durations": {"drive": "2 min"}}).calls
    assert call.failure.code == "timeout"


def test_state_sets_belief_and_world_and_the_argument_overrides_it():
    with Agent(MANIFEST, scenario={"state": {"at": "workshop", "gap": 5}}, state={"gap": 7}) as agent:
        assert agent.run_tree({"wait": 1}).state == agent.robot.world.state == {"at": "lab", "button": False, "gap": 7}


@pytest.mark.parametrize("real_time", [False, True])
@pytest.mark.parametrize(("text", "expected"), [("8:30", "Mon 08:30"), ("Saturday 22:00:05", "Sat 22:00")])
def test_start_time_sets_the_local_time(text, expected, real_time):
    robot = create_sim_robot(MANIFEST, real_time=real_time, scenario={"start_time": text})
    assert datetime.fromtimestamp(robot.start_time + robot.now() + 1).astimezone().strftime("%a %H:%M") == expected


def test_external_call_applies_effects_and_is_logged():
    robot, drive = create_sim_robot(MANIFEST, fail={"drive": 1}), MANIFEST.skills["drive"]
    robot.call_log, goal = [], uuid4()
    assert robot.intercept_call(uuid4(), drive, {"to": "hall"}) and not robot.is_overridden(drive)
    assert not robot.intercept_call(goal, drive, {"to": "lab"})
    robot.finish_external_call(Ended(goal, "succeeded"))
    while robot.call_log[0].outcome is None:
        robot.poll(None)
    assert [call.outcome for call in robot.call_log] == ["failed", "succeeded"] and robot.world.state["at"] == "lab"


def test_tabletop_scripted_results_override_only_what_they_name(create_driver):
    outputs = {"detect_object": [{"confidence": 0.2}, {"object_id": "unicorn"}, {}], "pick": [{"failure": "slip"}, {}]}
    sim = create_driver("tabletop", scenario={"outputs": outputs})
    found = sim.call_successfully("detect_object", label="apple")
    assert (found["object_id"], found["confidence"]) == ("green_apple", 0.2)
    assert sim.call_successfully("detect_object", label="unicorn")["object_id"] == "unicorn"
    assert sim.call_skill("detect_object", label="unicorn").failure.code == "not_found"
    for expected in (None, "green_apple"):
        sim.call_skill("pick", object_id="green_apple")
        assert sim.robot.get_ground_truth()["holding"] == expected


@pytest.mark.skipif(not find_spec("pyrobosim"), reason="the pyrobosim extra is not installed")
def test_household_event_changes_the_modelled_battery(create_driver):
    sim = create_driver("household", scenario={"events": [{"after": 0.1, "set": {"battery": 15}}]})
    sim.robot.start_timeline()
    sim.call_successfully("navigate", location="kitchen")
    levels = [event.value for event in sim.events if isinstance(event, Reading)]
    assert levels[:2] == [100, 15] and 10 < levels[2] < 15


@pytest.mark.parametrize(
    ("text", "expected_text"),
    [
        ("outptus: {}", "did you mean outputs"),
        ("outputs: {lok: [{}]}", "did you mean look"),
        ("outputs: {look: []}", "has 0 items; the minimum is 1"),
        ("outputs: {look: {range: 1}}", "should be a list"),
        ("outputs: {look: [{rang: 1}]}", "did you mean range"),
        ("outputs: {look: [{range: 10}]}", "above the maximum"),
        ("outputs: {look: [{range: 1 kg}]}", "cannot be converted"),
        ("outputs: {look: [{failure: dark, range: 1}]}", "beside failure"),
        ("outputs: {look: [{failure: {cod: dark}}]}", "did you mean code"),
        ("outputs: {look: [{failure: [dark]}]}", "should be a string"),
        ("events: [{after: 1, set: {at: lab}}]", "at is not sensed"),
        ("events: [{after: 1, set: {buton: true}}]", "did you mean button"),
        ("events: [{after: -1, set: {button: true}}]", "below the minimum"),
        ("events: [{after: 3 m, set: {button: true}}]", "cannot be converted"),
        ("events: [{after: .inf, set: {button: true}}]", "not a finite number"),
        ("events: [{set: {button: true}}]", "after is missing"),
        (f"events: [&e {{after: 1, set: {{gap: 1}}}}{', *e' * MAX_ITEMS}]", "the maximum is 10,000"),
        ("state: {at: moon}", "not a known room"),
        ("durations: {drive: 0}", "must be above 0"),
        ("fail: {fly: 1}", "not a skill"),
        ("start_time: 25:00", "24-hour time"),
        ("version: 2", "later release"),
    ],
    ids=lambda value: value[:50],
)
def test_invalid_scenario_reports_file_line_and_cause(tmp_path, text, expected_text):
    (path := tmp_path / "bad.yaml").write_text(f"description: A mistake.\n{text}\n")
    with pytest.raises(InvalidError, match=expected_text) as raised:
        load_scenario(path, MANIFEST)
    assert [(error.file, error.line) for error in raised.value.diagnostics] == [(str(path), 2)]


@pytest.mark.parametrize("backend", ["ros", "rosbridge"])
def test_scenario_on_real_back_end_is_refused_before_connecting(backend, command_line):
    with pytest.raises(AgentError, match="scenario needs backend='sim'"):
        Agent(MANIFEST, backend=backend, scenario={})
    process = command_line("run", "Go", "-m", "r80", "--backend", backend, "--scenario", "any.yaml")
    assert process.returncode == 2 and "does not apply" in process.stderr


def test_run_command_with_scenario_reports_the_scripted_failure(tmp_path, command_line):
    files = {"cart": MANIFEST_TEXT, "tree": json.dumps(DRIVE), "blocked": "outputs: {drive: [{failure: blocked}]}"}
    for name, text in files.items():
        (tmp_path / f"{name}.yaml").write_text(text)
    manifest, tree, scenario = (tmp_path / f"{name}.yaml" for name in files)
    process = command_line("run", "--tree", tree, "-m", manifest, "--scenario", scenario, "--json")
    assert process.returncode == 1 and json.loads(process.stdout)["calls"][0]["failure"]["code"] == "blocked"


def test_bundled_schema_equals_built_schema_and_checks_keys():
    schema = json.loads((get_bundled_directory("schemas") / "scenario.schema.json").read_text())
    assert schema == build_file_schema(ScenarioFile, "scenario")
    jsonschema.validate({"events": [{"after": "2 min", "set": {"gap": 1}}], "start_time": "08:00"}, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"events": [{"after": 1}]}, schema)


def test_python_skill_with_scripted_outputs_is_not_imported(tmp_path):
    (manifest := tmp_path / "robot.yaml").write_text(
        "skills: [{name: count, output_schema: {n: integer}, interface: {type: python, name: 'absent_module:count'}}]"
    )
    with Agent(manifest, scenario={"outputs": {"count": [{"failure": "busy"}, {"n": 3}]}}) as agent:
        calls = agent.run_tree({"retry": {"times": 2, "do": {"count": {}}}}).calls
    assert (calls[0].failure.code, calls[1].outputs) == ("busy", {"n": 3})


def test_sim_command_with_scenario_serves_its_results_and_events(ros_sim, command_line, tmp_path):
    (scenario := tmp_path / "scenario.yaml").write_text(
        "outputs: {go_to: [{failure: {code: door_closed, stage: driving, message: Shut.}}, {}]}\n"
        "events: [{after: 0.5, set: {button: true}}]"
    )
    ros_sim("service", "--scenario", scenario)
    (tree := tmp_path / "tree.yaml").write_text("go_with_recovery: {room: lab}")
    process = command_line("run", "--tree", tree, "-m", "service", "--backend", "ros", "--json")
    calls = json.loads(process.stdout)["calls"]
    assert process.returncode == 0 and [call["skill"] for call in calls] == ["go_to", "say", "go_to"]
    assert [calls[0]["failure"][key] for key in ("code", "stage", "message")] == ["door_closed", "driving", "Shut."]


def test_polled_skill_consumes_one_result_per_poll():
    scenario = {"outputs": {"look": [{}, {}, {}, {"failure": "obstacle"}]}, "durations": {"drive": 50}}
    with Agent(MANIFEST, scenario=scenario) as agent:
        agent.robot.call_log = []
        assert agent.run_tree({"reactive_sequence": [{"look": {}}, DRIVE]}).status == "failed"
        outcomes = [call.outcome for call in agent.robot.call_log]
    assert outcomes == ["succeeded", "cancelled", "succeeded", "succeeded", "failed"]


def test_wait_without_timeout_ends_at_its_event_and_consumes_no_later_one():
    manifest = parse_manifest(parse_document(MANIFEST_TEXT + "limits: {max_duration: forever}"))
    events = [{"after": "8 h", "set": {"button": True}}, {"after": "9 h", "set": {"button": False}}]
    with Agent(manifest, scenario={"events": events}) as agent:
        assert agent.run_tree({"wait_until": {"condition": "button"}}).ok
        assert agent.state()["button"] and agent.robot.now() == 8 * 3600
