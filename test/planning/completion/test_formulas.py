"""Completion and constant propagation with formulas, counters, units, loops, state machines and subtree arguments."""

import random

import pytest

from bt_agent import Agent
from bt_agent.documents.reader import parse_document
from bt_agent.manifest.loader import parse_manifest
from bt_agent.planning.completion import complete_plan
from bt_agent.planning.completion.constant_propagation import ConstantPropagator
from bt_agent.planning.completion.constant_state import ConstantState
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.library import load_library
from bt_agent.tree.linker import link_tree
from bt_agent.tree.nodes import Call, Retry
from bt_agent.tree.rendering.labels import format_label
from bt_agent.tree.tree import Tree

MANIFEST = parse_manifest(
    parse_document("""
types: {bed: [roses, beans, kale]}
state:
  at: {type: bed, initial: roses}
  height: {type: number, units: m, initial: 0}
  level: {type: integer, initial: 0}
  range: {type: number, units: m, initial: 2, topic: /range}
capabilities: [{id: speed, type: number, min: 0, max: 9, max_delta: 3, units: m/s, initial: 0, topic: /speed}]
skills:
  - {name: go, input_schema: {to: bed}, effects: {at: $to}, interface: &action {type: action, name: /do}}
  - {name: prune, preconditions: at == 'roses', interface: *action}
  - {name: water, input_schema: {bed: bed}, preconditions: at == $bed, interface: *action}
  - {name: lift, input_schema: {to: {type: number, units: cm}}, effects: {height: $to}, interface: *action}
  - {name: dial, input_schema: {to: integer}, effects: {level: $to}, interface: *action}
  - {name: note, input_schema: {text: string}, preconditions: at == 'kale', interface: *action}
  - {name: is_clear, repeatable: true, interface: {type: service, name: /clear}}
  - {name: jam, interface: *action}
""")
)
LIBRARY_FILES = {
    "twice": "{inputs: {body: node}, root: {repeat: {times: 2, do: {run: $body}}}}",
    "select": "{inputs: {index: integer, children: {type: list, items: node}}, root: {run: '${children[index]}'}}",
    "shadow": "{inputs: {body: node}, root: {sequence: [let: {n: 5}, run: $body, dial: {to: $n}]}}",
    "tally": "{memory: {n: {type: integer, default: 0}}, root: {sequence: [let: {n: '${n + 1}'}, dial: {to: $n}]}}",
    "bump": "{inputs: {n: integer}, root: {sequence: [let: {n: '${n + 1}'}, dial: {to: $n}]}}",
    "restore": "{inputs: {to: integer}, root: {sequence: [dial: {to: 7}, dial: {to: $to}]}}",
    "hoist": "{inputs: {to: {type: number, units: mm}}, root: {lift: {to: $to}}}",
}


@pytest.fixture(scope="module")
def library_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("library")
    for name, text in LIBRARY_FILES.items():
        (directory / f"{name}.yaml").write_text(text)
    return directory


@pytest.fixture(scope="module")
def library(library_directory):
    return load_library(MANIFEST, [library_directory])


@pytest.fixture
def run_root(library_directory):
    def run_root(root):
        with Agent(MANIFEST, library=[library_directory], fail={"jam": None}) as agent:
            return agent.run_tree(Tree(root))

    return run_root


@pytest.fixture
def complete_steps(library):
    return lambda steps: complete_plan(parse_steps(steps), MANIFEST, library, MANIFEST.get_initial_state()).root


def parse_steps(steps):
    return parse_tree(parse_document(f"sequence: [{steps}]")).root


def format_calls(result):
    return [
        " ".join([call.skill, *(value if isinstance(value, str) else f"{value:g}" for value in call.args.values())])
        for call in result.calls
    ]


def propagate_steps(steps, library):
    """Return the certain state after `steps` succeed and after they fail; None for an unreachable exit."""
    root = link_tree(Tree(parse_steps(steps)), MANIFEST, library).root
    entry = ConstantState.from_state(MANIFEST.get_initial_state(), MANIFEST)
    exits = ConstantPropagator(MANIFEST, library).compute_exit_states(root, entry)
    return [state and state.to_state(MANIFEST.state) for state in exits]


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("speed: {value: 700 cm/s}", ["speed 3", "speed 6", "speed 7"]),
        ("speed: {value: '${2 * 3.5}'}", ["speed 3", "speed 6", "speed 7"]),
        ("speed: {value: '${14 m / 2 s}'}", ["speed 3", "speed 6", "speed 7"]),
        ("let: {n: 2}, let: {n: '${n + 2}'}, speed: {value: '${n + 1}'}", ["speed 3", "speed 5"]),
        ("let: {v: '${500 cm/s}'}, speed: {value: $v}", ["speed 3", "speed 5"]),
        ("speed: {value: 2}, speed: {value: '${speed + 5}'}", ["speed 2", "speed 5", "speed 7"]),
        ("speed: {value: '${range / 0.5 s}'}", ["speed 3", "speed 4"]),
        ("speed: {value: '${speed + 1}'}", ["speed 1"]),
    ],
)
def test_ramp_reaches_the_written_target(complete_steps, run_root, steps, expected):
    result = run_root(complete_steps(steps))
    assert (result.status, format_calls(result)) == ("succeeded", expected), result.spoken_response


@pytest.mark.parametrize("value", ["700 cm/s", "'${2 * 3.5}'"])
def test_ramp_keeps_the_written_call(complete_steps, value):
    steps = f"speed: {{value: {value}}}"
    assert complete_steps(steps).children[-1].args == parse_steps(steps).children[0].args


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("note: {text: 'I was at ${at}'}", ["go kale", "note I was at roses"]),
        ("water: {bed: \"${['beans', 'kale'][1]}\"}", ["go kale", "water kale"]),
        (
            (
                "let: {beds: [beans, kale], n: 0}, while: {condition: n < 2, max_iterations: 2, do: {sequence: ["
                "water: {bed: '${beds[n]}'}, let: {n: '${n + 1}'}]}}"
            ),
            ["go beans", "water beans", "go kale", "water kale"],
        ),
        (
            "for_each: {item: bed, in: [beans, kale], until: bed == 'beans', do: {water: {bed: $bed}}}",
            ["go beans", "water beans"],
        ),
        (
            (
                "state_machine: {initial: first, states: {first: {do: {water: {bed: beans}}, on_success: second}, "
                "second: {do: {prune: {}}}}}, prune: {}"
            ),
            ["go beans", "water beans", "go roses", "prune", "prune"],
        ),
        (
            "twice: {body: {sequence: [prune: {}, go: {to: kale}]}}",
            ["prune", "go kale", "go roses", "prune", "go kale"],
        ),
        ("twice: {body: {go: {to: kale}}}, note: {text: here}", ["go kale", "go kale", "note here"]),
        (
            "go: {to: kale}, wait_until: {condition: range > 1 m, timeout: 1}, prune: {}",
            ["go kale", "go roses", "prune"],
        ),
    ],
)
def test_prerequisites_are_added_in_and_after_each_form(complete_steps, run_root, steps, expected):
    result = run_root(complete_steps(steps))
    assert (result.status, format_calls(result)) == ("succeeded", expected), result.spoken_response


def test_prerequisite_met_by_the_same_formula_is_not_added(complete_steps):
    root = complete_steps(
        "let: {beds: [beans, kale]}, for_each: {item: n, in: [0, 1], do: {sequence: ["
        "go: {to: '${beds[n]}'}, water: {bed: '${beds[n]}'}]}}"
    )
    assert [node.target for node in root.walk_subtree() if isinstance(node, Call)] == ["go", "water"]


@pytest.mark.parametrize(
    "steps",
    [
        "reactive_sequence: [is_clear: {}, wait: 1]",
        "go: {to: \"${'kale' if at == 'roses' else 'beans'}\"}",
        "state_machine: {initial: a, states: {a: {do: {go: {to: kale}}, on_failure: b}, b: {do: {wait: 1}}}}",
        "twice: {body: {go: {to: kale}}}",
    ],
)
def test_retry_is_not_added_where_it_would_change_the_meaning(complete_steps, steps):
    assert not [format_label(node) for node in complete_steps(steps).walk_subtree() if isinstance(node, Retry)]


@pytest.mark.parametrize(
    ("steps", "name", "expected"),
    [
        ("lift: {to: 40}", "height", 0.4),
        ("lift: {to: 0.5 m}", "height", 0.5),
        ("let: {h: 300}, hoist: {to: $h}", "height", 0.3),
        ("let: {n: 1}, let: {n: '${n * 4}'}, dial: {to: '${n + level}'}", "level", 4),
        ("lift: {to: '${range}'}", "height", None),
        ("dial: {to: '${time.hour}'}", "level", None),
        ("let: {n: 0}, repeat: {times: 2, do: {let: {n: '${n + 1}'}}}, dial: {to: $n}", "level", None),
        ("let: {n: 1}, shadow: {body: {lift: {to: $n}}}", "height", 0.01),
        ("let: {n: 1}, tally: {}", "level", None),
        ("bump: {n: 1}", "level", None),
        ("dial: {to: 3}, restore: {to: '${level}'}", "level", 3),
        ("select: {index: 1, children: [dial: {to: 1}, dial: {to: 2}, dial: {to: 3}]}", "level", 2),
        ("twice: {body: {twice: {body: {dial: {to: 2}}}}}", "level", 2),
        ("repeat: {times: '${time.hour}', do: {dial: {to: 2}}}", "level", None),
        ("while: {condition: at != 'kale', max_iterations: 2, do: {go: {to: kale}}}", "at", "kale"),
        ("lift: {to: 40}, if: {condition: height > 30 cm, then: {dial: {to: 1}}}", "level", 1),
    ],
)
def test_propagated_value_is_certain_or_absent(library, steps, name, expected):
    assert propagate_steps(steps, library)[0].get(name) == expected


def generate_node(rng, depth):
    integer = rng.choice(["1", "2", "$n", "'${n + 1}'", "'${level + 1}'", "'${int(2 / n)}'", "'${int(range / 1 m)}'"])
    if not depth or rng.random() < 0.15:
        length = rng.choice(["40", "0.2 m", "$n", "'${height + 10 cm}'", "'${n * 1 m}'"])
        speed = rng.choice(["2", "100 cm/s", "'${n % 3}'"])
        return rng.choice(
            [
                f"{{dial: {{to: {integer}}}}}",
                f"{{let: {{n: {integer}}}}}",
                f"{{{rng.choice(['lift', 'hoist'])}: {{to: {length}}}}}",
                f"{{speed: {{value: {speed}}}}}",
                rng.choice([f"{{bump: {{n: {integer}}}}}", f"{{restore: {{to: {integer}}}}}", "{tally: {}}"]),
                rng.choice(["{jam: {}}", "{wait: 9}", "{let: {n: 0}}"]),
            ]
        )
    first, second = generate_node(rng, depth - 1), generate_node(rng, depth - 1)
    condition = rng.choice(["n < 2", "level == 1", "height > 30 cm", "height == 40 cm", "2 / n > 1 or level >= 0"])
    targets = [rng.choice(["a", "b", "b", "succeeded", "succeeded", "failed"]) for _ in range(4)]
    states = [
        f"{name}: {{do: {node}, on_success: {targets.pop()}, on_failure: {targets.pop()}}}"
        for name, node in (("a", first), ("b", second))
    ]
    forms = [
        *[f"sequence: [{first}, {second}]"] * 3,
        f"fallback: [{first}, {second}]",
        f"if: {{condition: {condition}, then: {first}, else: {second}}}",
        f"while: {{condition: {condition}, max_iterations: 2, do: {first}}}",
        f"sequence: [{first}, wait_until: {{condition: {condition}, timeout: 1}}]",
        f"for_each: {{item: item, in: [1, 2], until: {condition}, do: {first}}}",
        f"state_machine: {{initial: a, max_transitions: 3, states: {{{', '.join(states)}}}}}",
        f"repeat: {{times: '${{n % 3}}', do: {first}}}",
        f"{rng.choice(['twice', 'shadow'])}: {{body: {first}}}",
        f"select: {{index: {integer}, children: [{first}, {second}]}}",
        f"race: [{first}, sequence: [wait: 5, let: {{n: 2}}]]",
        f"{rng.choice(['optional', 'invert'])}: {first}",
    ]
    return f"{{{rng.choice(forms)}}}"


def test_propagated_state_in_generated_trees_equals_the_executors(library, run_root):
    rng, compared_count = random.Random(1), 0
    for _ in range(120):
        node = generate_node(rng, 3)
        steps = f"let: {{n: {rng.choice([0, 1])}}}, {rng.choice([node, f'invert: {node}'])}, go: {{to: kale}}"
        # The note records the setpoint before the end of the run resets it.
        result = run_root(parse_steps(f"{steps}, note: {{text: '${{str(speed / 1 m/s)}}'}}"))
        if result.ok:
            actual = result.state | {"speed": float(result.calls[-1].args["text"])}
            predicted = propagate_steps(steps, library)[0]
            assert predicted is not None, steps
            assert predicted == {name: pytest.approx(actual[name]) for name in predicted}, steps
            compared_count += 1
    assert compared_count >= 30
