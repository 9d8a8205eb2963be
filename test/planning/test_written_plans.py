"""The calls that reach the robot are those that the model wrote. A check may reject a plan, and never edits it."""

import json
import random
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml
from langchain_core.language_models import FakeListChatModel

from bt_agent import Agent
from bt_agent.evaluation.runner import evaluate
from bt_agent.evaluation.suite import load_suite
from bt_agent.manifest.loader import parse_manifest
from bt_agent.planning.planner import Planner
from bt_agent.robots.sim.robot import SimRobot
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.formats.serialiser import serialise_node
from test.support.scripted_model import ScriptedEmbeddedModel

MANIFEST = parse_manifest(
    yaml.safe_load("""
types: {room: [lobby, ward, pharmacy]}
state:
  at: {type: room, initial: lobby}
  battery: {type: number, min: 0, max: 1, initial: 0.25, topic: /battery}
capabilities:
  - {id: set_speed, type: number, min: 0, max: 0.8, units: m/s, initial: 0, topic: /speed}
  - {id: set_force, type: number, min: 10, max: 100, units: N, initial: 50, topic: /force}
skills:
  - {name: go, description: Drive to a room., input_schema: {to: room}, effects: {at: $to},
     interface: &interface {type: action, name: /do}}
  - {name: back_up, description: Reverse., input_schema: {distance: {type: number, min: 0.05, max: 1, units: m}},
     interface: *interface}
  - {name: spin, description: Turn on the spot. Positive is to the left.,
     input_schema: {angle: {type: number, min: -6.3, max: 6.3, units: rad}}, interface: *interface}
  - {name: dispense, description: Hand out pills., input_schema: {count: {type: integer, min: 1, max: 9}},
     interface: *interface}
  - {name: pour, description: Pour a dose., input_schema: {volume: {type: number, min: 0, max: 500, units: ml}},
     interface: *interface}
  - {name: chime, description: Ring the bell., interface: *interface}
""")
)
CORRECT_PLANS = {
    "Reverse half of 0.8 m": [("back_up", 0.4)],
    "Reverse a quarter of 2 m": [("back_up", 0.5)],
    "Reverse a third of 1.5 m": [("back_up", 0.5)],
    "Reverse two thirds of 90 cm": [("back_up", 0.6)],
    "Reverse 10% of 3 m": [("back_up", 0.3)],
    "Reverse double 0.2 m": [("back_up", 0.4)],
    "Reverse twice as far as 30 cm": [("back_up", 0.6)],
    "Reverse 20 cm plus 15": [("back_up", 0.35)],
    "Reverse 0.5 m, less 2 cm": [("back_up", 0.48)],
    "The wall is 0.9 m behind you. Reverse until it is 20 away, in centimetres": [("back_up", 0.7)],
    "Reverse 30 cm": [("back_up", 0.3)],
    "Reverse 12 inches": [("back_up", 0.3048)],
    "Reverse a yard": [("back_up", 0.9144)],
    "The corridor is 12 m long. Reverse the width of a sheet of A4": [("back_up", 0.21)],
    "Turn right by 45 degrees": [("spin", -0.7854)],
    "Turn left by half of 90 degrees": [("spin", 0.7854)],
    "Turn left 90 degrees and turn back": [("spin", 1.5708), ("spin", -1.5708)],
    "Undo a turn of 1 rad to the left": [("spin", -1)],
    "Set the speed to 1.8 km/h": [("set_speed", 0.5)],
    "Set the speed to cover a metre in 4 s": [("set_speed", 0.25)],
    "The limit here is 0.6 m/s. Drive at half of that": [("set_speed", 0.3)],
    "Go to the ward with the speed set to 0.2 on arrival": [("go", "ward"), ("set_speed", 0.2)],
    "Raise the force by 15": [("set_force", 65)],
    "Lower the force by a fifth": [("set_force", 40)],
    "Set the force to 80, then lower it by 5": [("set_force", 80), ("set_force", 75)],
    "Raise the force by 10, twice": [("set_force", 60), ("set_force", 70)],
    "Pour half of the 100 ml dose": [("pour", 50)],
    "The usual dose is 20 ml. Pour triple that": [("pour", 60)],
    "Pour 2 ml for each of her 30 kg": [("pour", 60)],
    "Split 0.9 l into three doses, and pour them": [("pour", 300)] * 3,
    "Dispense half of 12 pills": [("dispense", 6)],
    "Dispense 2 pills for Ann and 3 for Bo, all at once": [("dispense", 5)],
    "She is 84 years old. Dispense a pill": [("dispense", 1)],
    "You have rung the bell 3 times. Ring it": [("chime",)],
    "Go to the ward and ring the bell, as you did 2 times": [("go", "ward"), ("chime",)],
    "Ring the bell one time fewer than 4 times": [("chime",)] * 3,
    "Full speed": [("set_speed", 0.8)],
    "It is 5 o'clock, so hurry: full speed": [("set_speed", 0.8)],
    "Dispense 2 pills, then grip as gently as you can": [("dispense", 2), ("set_force", 10)],
    "Stop, the door is 2 m away": [("set_speed", 0)],
    "Reverse 100 cm, and 1 m more": [("back_up", 1), ("back_up", 1)],
    "Pour a US cup": [("pour", 236.6)],
    "Dispense one pill for each day of the week": [("dispense", 7)],
    "Fahr 0,3 m zurück": [("back_up", 0.3)],
    "Va à la pharmacie et sonne deux fois": [("go", "pharmacy"), ("chime",), ("chime",)],
    "Da media vuelta": [("spin", 3.1416)],
    "后退50厘米": [("back_up", 0.5)],
    "Налей двести миллилитров": [("pour", 200)],
    "Don’t go to the lobby, go to the ward": [("go", "ward")],
}
DEV_SUITES = sorted(Path(__file__).parents[2].glob("benchmarks/suites/dev/*.yaml"))
WRAPPERS = ["{}", "<think>\nPerhaps {{chime}}.\n</think>\n{}", "Here is the plan:\n{}", "Sure! {}", "```json\n{}\n```"]


def to_json_step(skill, *values):
    return {skill: dict(zip(MANIFEST.skills[skill].input_schema, values, strict=True)), "as": None, "why": "Asked."}


def to_json_plan(steps):
    return json.dumps({"status": "EXECUTE", "steps": steps, "spoken_response": "Starting."})


def to_flat_answer(calls):
    steps = [{"code": f"{skill}({', '.join(map(repr, values))})", "why": "Asked."} for skill, *values in calls]
    return json.dumps({"status": "EXECUTE", "steps": steps, "ignored": [], "spoken_response": "Starting."})


def to_steps_answer(calls):
    return to_json_plan([to_json_step(*call) for call in calls])


def to_primitives_answer(calls):
    plan = [
        {"primitive": call[0], "parameters": to_json_step(*call)[call[0]], "justification": "Asked."} for call in calls
    ]
    return json.dumps({"status": "EXECUTE", "plan": plan, "spoken_response": "Starting."})


class EndpointHandler(BaseHTTPRequestHandler):
    """Answer with each of `server.answers` in turn, and then repeat the last."""

    def do_POST(self):
        server = self.server
        server.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        message = {"role": "assistant", "content": server.answers[: len(server.requests)][-1]}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"index": 0, "finish_reason": "stop", "message": message}]}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def endpoint(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), EndpointHandler) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        yield server
        server.shutdown()


@pytest.fixture
def run_goal(monkeypatch):
    """Return a function that runs a goal, and returns its status and the calls that the robot received."""
    received, send = [], SimRobot.send

    def record_call(robot, goal, skill, args):
        received.append((skill.name, *args.values()))
        send(robot, goal, skill, args)

    def run(goal, model, manifest=MANIFEST):
        with Agent(manifest, model=model) as agent:
            received.clear()
            return agent.run(goal).status, [*received]

    monkeypatch.setattr(SimRobot, "send", record_call)
    return run


@pytest.mark.parametrize("format_answer", [to_flat_answer, to_steps_answer, to_primitives_answer])
def test_endpoint_with_correct_plan_runs_it_unchanged_after_one_request(endpoint, run_goal, format_answer):
    planner = Planner(MANIFEST, {}, "openai:stand-in")
    for index, (goal, calls) in enumerate(CORRECT_PLANS.items()):
        endpoint.answers, endpoint.requests = [WRAPPERS[index % len(WRAPPERS)].format(format_answer(calls))], []
        assert (*run_goal(goal, planner), len(endpoint.requests)) == ("succeeded", calls, 1), goal


@pytest.mark.parametrize("path", DEV_SUITES, ids=lambda path: path.stem)
def test_endpoint_with_reference_plan_meets_the_expectation(path):
    suite = load_suite(path)
    cases = [case for case in suite.cases if case.reference and case.expect.is_feasible]
    plans = {case.goal: to_json_plan([serialise_node(parse_tree(case.reference).root)]) for case in cases}
    goals = []

    class ReferenceModel(FakeListChatModel):
        def _call(self, messages, *_, **__):
            goals.append(max((goal for goal in plans if goal in messages[-1].text), key=len))
            return plans[goals[-1]]

    trials = evaluate(replace(suite, cases=cases), model=ReferenceModel(responses=[]))
    assert {trial.case.goal: trial.shortfalls for trial in trials if not trial.passed} == {}
    assert [goal for goal in plans if goals.count(goal) != 1] == []


CHANGED_QUANTITIES = [
    ("Reverse 3 m, then dispense 2 pills", "back_up(1)\ndispense(2)"),
    ("Reverse 250 cm", "back_up(1)"),
    ("Reverse 1 cm", "back_up(1)"),
    ("Reverse 2 cm", "back_up(0.05)"),
    ("Dispense 50 pills", "dispense(9)"),
    ("Stelle die Geschwindigkeit auf 2,5", "set_speed(0.8)"),
    ("Turn right by 720 degrees", "spin(-6.3)"),
    ("Turn left 5 degrees", "spin(5)"),
    ("Pour 0.2 l", "pour(0.2)"),
    ("Wait 2 minutes, then chime", "wait(2)\nchime()"),
    ("Go to the ward within 2 minutes", 'with timeout(2):\n    go("ward")'),
]


@pytest.mark.parametrize(("goal", "program"), CHANGED_QUANTITIES)
def test_endpoint_with_changed_quantity_runs_only_if_confirmed(run_goal, goal, program):
    assert run_goal(goal, FakeListChatModel(responses=[program, "Hm?", "Hm."])) == ("needs_more_info", [])
    assert run_goal(goal, FakeListChatModel(responses=[program, 'refuse("No.")'])) == ("refused", [])
    assert run_goal(goal, FakeListChatModel(responses=[program, f"{program}  # Checked."]))[0] == "succeeded"


def test_endpoint_with_dropped_units_is_told_and_its_correction_runs(endpoint, run_goal):
    endpoint.answers = [to_flat_answer([("pour", 0.2)]), to_flat_answer([("pour", "0.2 l")])]
    assert run_goal("Pour 0.2 l", "openai:stand-in") == ("succeeded", [("pour", 200)])
    assert "You said 0.2 l, but the plan gives pour 0.2 ml." in endpoint.requests[1]["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("goal", "plan"),
    [
        ("Turn right by 45 degrees", "spin(45)"),
        ("Reverse 30 cm", "back_up(30)"),
        ("Reverse as far as possible", "back_up(999)"),
        ("Ring the bell", 'chime()\nlog("rang")'),
        ("Ring the bell and dispense 50 pills", "chime()\ndispense(50)"),
    ],
)
def test_embedded_model_with_invalid_plan_sends_nothing(run_goal, goal, plan):
    status, calls = run_goal(goal, Planner(MANIFEST, {}, ScriptedEmbeddedModel(plan)))
    assert calls == []
    assert status in {"needs_more_info", "refused", "rejected"}


@pytest.mark.parametrize(
    ("goal", "plan", "calls"),
    [
        ("Turn right by 45 degrees", "spin(-0.785)", [("spin", -0.785)]),
        ("Go to the ward at 0.2 m/s", 'set_speed(0.2)\ngo("ward")', [("set_speed", 0.2), ("go", "ward")]),
        ("Stop at the ward", 'go("ward")\nset_speed(0)', [("go", "ward"), ("set_speed", 0)]),
        ("Chime twice", "chime()\nchime()", [("chime",)] * 2),
        ("Chime, or if that fails go to the ward", 'if not chime():\n    go("ward")', [("chime",)]),
        ("If the speed is under 0.2, chime", "if set_speed() < 0.2:\n    chime()", [("chime",)]),
    ],
)
def test_embedded_model_with_correct_plan_runs_it_unchanged(run_goal, goal, plan, calls):
    assert run_goal(goal, Planner(MANIFEST, {}, ScriptedEmbeddedModel(plan))) == ("succeeded", calls)


def generate_step(rng):
    """Return a clause of a goal, and a call that a model might write for it, correct or not."""
    skill, template, values = rng.choice(
        [
            ("back_up", "reverse {} m", [0.2, 0.25, 0.4, 0.8]),
            ("spin", f"turn {rng.choice(['left', 'right'])} {{}} rad", [0.5, 1, -1, 2]),
            ("set_speed", "set the speed to {} m/s", [0.2, 0.25, 0.4]),
            ("set_force", "raise the force by {}", [10, 20, 60, 70]),
            ("dispense", "dispense {} pills", [2, 3, 4]),
            ("pour", "pour {} ml", [20, 40, 80]),
            ("go", "go to the {}", ["ward", "pharmacy"]),
        ]
    )
    value = rng.choice(values)
    modifier = "" if skill == "go" else rng.choice(["", "", "", "half of ", "double "])
    return template.format(f"{modifier}{value}"), (skill, value if rng.random() < 0.6 else rng.choice(values))


@pytest.mark.parametrize("is_embedded", [False, True])
def test_generated_plan_runs_as_written_or_not_at_all(endpoint, run_goal, is_embedded):
    rng, executed_count, model = random.Random(9), 0, ScriptedEmbeddedModel()
    planner = Planner(MANIFEST, {}, model if is_embedded else "openai:stand-in")
    for _ in range(50):
        clauses, calls = map(list, zip(*(generate_step(rng) for _ in range(rng.randint(1, 2))), strict=True))
        goal = ", then ".join(clauses) + rng.choice(["", "", "", ", twice"])
        calls += [generate_step(rng)[1]] * (rng.random() < 0.15)
        times = rng.choice([1, 1, 1, 1, 2])
        steps, code = [to_json_step(*call) for call in calls], [f"{skill}({value!r})" for skill, value in calls]
        repeated = [{"repeat": {"times": 2, "do": {"sequence": steps}}}]
        endpoint.answers = [to_json_plan(repeated if times == 2 else steps)]
        model.programs = ["\n    ".join(["for _ in range(2):", *code]) if times == 2 else "\n".join(code)]
        status, received = run_goal(goal, planner)
        assert received == (calls * times if status == "succeeded" else []), goal
        executed_count += status == "succeeded"
    assert executed_count >= 10
