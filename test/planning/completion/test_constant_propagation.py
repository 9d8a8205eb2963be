"""Constant propagation and completion agree with the executor on setpoints, sensors and aliases."""

import random

import pytest

from bt_agent import Agent
from bt_agent.documents.reader import parse_document
from bt_agent.expressions.syntax import Variable
from bt_agent.manifest.loader import parse_manifest
from bt_agent.planning.completion import complete_plan
from bt_agent.planning.completion.constant_propagation import ConstantPropagator
from bt_agent.planning.completion.constant_state import ConstantState
from bt_agent.robots.sim.robot import SimRobot
from bt_agent.robots.sim.world import World
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.nodes import Call
from bt_agent.tree.tree import Tree

DOCUMENT = """
types: {bed: [{name: roses, aliases: [flowers]}, beans]}
state:
  at: {type: bed, initial: roses}
  watered: {type: boolean, per: bed, initial: false}
  gripped: {type: boolean, initial: false, topic: /gripped}
capabilities: [{id: speed, type: number, min: 0, max: 9, max_delta: 3, units: m/s, initial: 0, topic: /speed}]
skills:
  - {name: go, input_schema: {to: bed}, effects: {at: $to}, interface: &interface {type: action, name: /do}}
  - {name: fly, input_schema: {to: bed}, effects: {at: $to}, interface: *interface}
  - {name: prune, preconditions: at == 'roses', interface: *interface}
  - name: water
    input_schema: {bed: bed}
    preconditions: "not watered[$bed]"
    effects: {"watered[$bed]": true}
    interface: *interface
  - {name: grip, effects: {gripped: true}, interface: *interface}
  - {name: lift, preconditions: gripped, interface: *interface}
  - {name: jam, interface: *interface}
  - {name: mark, interface: *interface}
"""
MANIFEST = parse_manifest(parse_document(DOCUMENT))


def parse_steps(steps):
    return parse_tree(parse_document(f"sequence: [{steps}]")).root


def complete_steps(steps, **state):
    return complete_plan(parse_steps(steps), MANIFEST, {}, MANIFEST.get_initial_state() | state).root


@pytest.fixture
def run_tree(monkeypatch):
    """Return a function that runs a tree in which `jam` fails, and returns the status and the calls received."""
    received, send = [], SimRobot.send

    def record_call(robot, goal, skill, args):
        received.append(" ".join([skill.name, *(f"{it:g}" if skill.name == "speed" else it for it in args.values())]))
        send(robot, goal, skill, args)

    def run(root, manifest=MANIFEST, **state):
        with Agent(manifest, state=state, fail={"jam": None}) as agent:
            received.clear()
            return agent.run_tree(Tree(root)).status, [*received]

    monkeypatch.setattr(SimRobot, "send", record_call)
    return run


@pytest.mark.parametrize(
    "branch",
    [
        "optional: {sequence: [speed: {value: 6}, jam: {}]}",
        "fallback: [sequence: [speed: {value: 6}, jam: {}], wait: 0]",
        "race: [sequence: [speed: {value: 6}, wait: 60], wait: 5]",
        "optional: {timeout: {seconds: 5, do: {sequence: [speed: {value: 6}, wait: 60]}}}",
    ],
)
def test_ramp_after_abandoned_branch_starts_from_stop_value(run_tree, branch):
    status, calls = run_tree(complete_steps(f"{branch}, speed: {{value: 6}}"))
    assert (status, [call for call in calls if call != "jam"]) == ("succeeded", [f"speed {it}" for it in "36036"])


def test_ramp_after_branch_that_rewrote_the_same_value_starts_from_stop_value(run_tree):
    steps = "speed: {value: 6}, optional: {sequence: [speed: {value: 6}, jam: {}]}, speed: {value: 6}"
    status, calls = run_tree(complete_steps(steps))
    assert (status, calls[-3:]) == ("succeeded", ["speed 0", "speed 3", "speed 6"])


def generate_node(rng, depth):
    if not depth or rng.random() < 0.2:
        return rng.choice(
            ["{speed: {value: 2}}", "{speed: {value: 2}}", "{speed: {value: 1}}", "{jam: {}}", "{wait: 9}"]
        )
    first, second = generate_node(rng, depth - 1), generate_node(rng, depth - 1)
    forms = [
        *[f"sequence: [{first}, {second}]"] * 3,
        f"fallback: [{first}, {second}]",
        f"ensure: {{do: {first}, finally: {second}}}",
        f"race: [{first}, wait: 5]",
        f"parallel: [{first}, sequence: [wait: 5, check: {rng.choice(['true', 'false'])}]]",
        f"timeout: {{seconds: 5, do: {first}}}",
        f"{rng.choice(['retry', 'repeat'])}: {{times: 2, do: {first}}}",
        f"{rng.choice(['optional', 'invert'])}: {first}",
    ]
    return f"{{{rng.choice(forms)}}}"


def test_propagated_setpoint_in_generated_trees_equals_last_value_sent(run_tree):
    rng, compared_count = random.Random(1), 0
    for _ in range(100):
        start, node = f"speed: {{value: {rng.choice([0, 2])}}}", generate_node(rng, 3)
        state = ConstantPropagator(MANIFEST, {}).compute_exit_states(
            parse_steps(start), ConstantState.from_state(MANIFEST.get_initial_state(), MANIFEST)
        )[0]
        succeeded, failed = ConstantPropagator(MANIFEST, {}).compute_exit_states(parse_steps(node), state)
        _, calls = run_tree(parse_steps(f"{start}, fallback: [sequence: [{node}, mark: {{}}], grip: {{}}]"))
        marker, end = ("mark", succeeded) if "mark" in calls else ("grip", failed)
        if marker in calls and (value := end.values.get(Variable("speed"))):
            sent = [call for call in calls[: calls.index(marker)] if call.startswith("speed")]
            assert sent[-1] == f"speed {value.value:g}", (start, node)
            compared_count += 1
    assert compared_count >= 30


def test_effect_on_sensed_variable_leaves_it_unknown():
    state = ConstantPropagator(MANIFEST, {}).compute_exit_states(
        parse_steps("grip: {}"), ConstantState.from_state(MANIFEST.get_initial_state(), MANIFEST)
    )[0]
    assert Variable("gripped") not in state.values


@pytest.mark.parametrize("steps", ["grip: {}, lift: {}", "lift: {}", "achieve: gripped"])
def test_completed_plan_with_contradicting_sensor_fails_after_one_call(run_tree, monkeypatch, steps):
    monkeypatch.setattr(World, "update_state", lambda world: world.state.update(gripped=False))
    assert run_tree(complete_steps(steps)) == ("failed", ["grip", "speed 0"])


def test_achieve_with_reading_changed_since_planning_tests_it_again(run_tree):
    root = complete_steps("achieve: gripped and at == 'beans'", gripped=True)
    status, calls = run_tree(root, gripped=False)
    assert (status, sorted(calls)) == ("succeeded", ["go beans", "grip"])


def test_library_condition_on_alias_input_is_followed_as_its_member():
    leave = {"if": {"condition": "at == $bed", "then": {"go": {"to": "beans"}}}}
    library = {"leave": parse_tree({"inputs": {"bed": "string"}, "root": leave})}
    root = complete_plan(
        parse_steps("leave: {bed: flowers}, prune: {}"), MANIFEST, library, MANIFEST.get_initial_state()
    ).root
    assert [node.target for node in root.walk_subtree() if isinstance(node, Call)] == ["leave", "go", "prune"]


def test_loop_over_alias_keeps_the_branch_for_its_member(run_tree):
    branch = "if: {condition: \"$it == 'roses'\", then: {prune: {}}}"
    root = complete_steps(f"for_each: {{item: it, in: [flowers], do: {{{branch}}}}}", at="beans")
    assert run_tree(root, at="beans") == ("succeeded", ["go roses", "prune"])


@pytest.mark.parametrize(
    "steps",
    [
        "water: {bed: roses}, water: {bed: flowers}",
        "repeat: {times: 2, do: {water: {bed: roses}}}",
        "for_each: {item: it, in: [roses, roses], do: {water: {bed: $it}}}",
    ],
)
def test_repeated_call_that_may_run_once_is_rejected_and_not_skipped(run_tree, steps):
    assert run_tree(complete_steps(steps)) == ("rejected", [])


def test_call_whose_effect_holds_stays_in_the_tree():
    manifest = parse_manifest(parse_document(DOCUMENT.replace("at == 'roses'", "\"watered['roses']\"")))
    state = manifest.validate_state({"watered.roses": True})
    root = complete_plan(parse_steps("water: {bed: roses}"), manifest, {}, state).root
    assert [node.target for node in root.walk_subtree() if isinstance(node, Call)] == ["water"]
