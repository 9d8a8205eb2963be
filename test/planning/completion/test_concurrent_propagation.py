"""Constant propagation through `parallel` and `race` is sound, with the executor as the oracle."""

import random
from itertools import count

import pytest

from bt_agent import Agent
from bt_agent.documents.reader import parse_document
from bt_agent.manifest.loader import parse_manifest
from bt_agent.planning.completion.constant_propagation import ConstantPropagator
from bt_agent.planning.completion.constant_state import ConstantState
from bt_agent.tree.formats.parser import parse_tree

INTERFACE = {"type": "action", "name": "/do"}
VARIABLES = ("left", "right")
# Concurrent branches may not share a skill, so each generated call has its own.
SKILLS = [
    {"name": f"{name}_{index}", "input_schema": {"to": "level"}, "effects": {name: "$to"}, "interface": INTERFACE}
    for name in VARIABLES
    for index in range(16)
]
MANIFEST = parse_manifest(
    {
        "types": {"level": ["low", "high"]},
        "state": {name: {"type": "level", "initial": "low"} for name in VARIABLES},
        "capabilities": [{"id": "speed", "type": "number", "min": 0, "max": 9, "initial": 0, "topic": "/speed"}],
        "skills": [*SKILLS, {"name": "mark", "interface": INTERFACE}],
    }
)


def propagate_constants(node):
    """Return the constants after the success of `node` and after its failure. An unreachable exit is None."""
    entry = ConstantState.from_state(MANIFEST.get_initial_state(), MANIFEST)
    exits = ConstantPropagator(MANIFEST, {}).compute_exit_states(parse_tree(parse_document(node)).root, entry)
    return [state and {variable.name: value.value for variable, value in state.values.items()} for state in exits]


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        ("parallel: [left_0: {to: high}, right_0: {to: high}]", {"left": "high", "right": "high"}),
        ("parallel: [left_0: {to: high}, left_1: {to: low}]", {"right": "low"}),
        (
            "parallel: [left_0: {to: high}, if: {condition: left == 'high', then: {right_0: {to: high}}}]",
            {"left": "high"},
        ),
        ("race: [left_0: {to: high}, wait: 1]", {"right": "low"}),
        ("race: [left_0: {to: high}, check: false]", {"left": "high", "right": "low"}),
    ],
)
def test_concurrent_node_after_success_keeps_only_order_independent_constants(node, expected):
    assert propagate_constants(node)[0] == expected | {"speed": 0}


def generate_node(rng, indices, depth, can_set_speed=True, is_concurrent=False):
    variable, level, index = rng.choice(VARIABLES), rng.choice(["low", "high"]), next(indices)
    condition = f"{variable} == '{level}'"
    if not depth:
        leaves = [*[f"{variable}_{index}: {{to: {level}}}"] * 5, f"check: {condition}", f"wait: {rng.choice([1, 9])}"]
        return f"{{{rng.choice(leaves + ['speed: {value: 2}'] * can_set_speed)}}}"
    kind = rng.choice(
        ["parallel", "parallel", "race", *([] if is_concurrent else ["sequence"] * 4 + ["fallback", "if"])]
    )
    first = generate_node(rng, indices, depth - 1, can_set_speed)
    second = generate_node(rng, indices, depth - 1, can_set_speed and kind not in {"parallel", "race"})
    if kind == "if":
        return f"{{if: {{condition: {condition}, then: {first}, else: {second}}}}}"
    return f"{{{kind}: [{first}, {second}]}}"


def test_propagated_constants_in_generated_concurrent_trees_equal_the_final_state():
    rng, compared_count = random.Random(0), 0
    for _ in range(120):
        node = generate_node(rng, count(), depth=rng.choice([2, 3]), is_concurrent=True)
        with Agent(MANIFEST) as agent:
            result = agent.run_tree(parse_tree(parse_document(f"optional: {{sequence: [{node}, mark: {{}}]}}")))
        assert result.status == "succeeded", node
        succeeded, failed = propagate_constants(node)
        constants = succeeded if any(call.skill == "mark" for call in result.calls) else failed
        assert constants is not None and constants.items() <= result.state.items(), node
        compared_count += len(constants)
    assert compared_count >= 100
