"""Formulas, units and the built-in variables at run time. Each run is also replayed."""

import json
import time

import pytest

from bt_agent.expressions.quantities import AnnotatedNumber
from bt_agent.expressions.values import UNKNOWN

SKILLS = """
  - {<<: *skill, name: fill, effects: {level: 90}}
  - {<<: *skill, name: by_day, preconditions: [time.hour >= 8]}
  - name: measure
    output_schema: {gap: {type: number, units: cm}, delay: {type: number, units: min}}
    interface: {type: service, name: /measure}
  - name: move
    input_schema: {distance: {type: number, units: m}}
    interface: {type: service, name: /move}
"""
SATURDAY_07_58_30 = time.mktime((2027, 1, 9, 7, 58, 30, 0, 0, -1))


@pytest.fixture
def create_measuring_harness(create_harness):
    def create_measuring_harness(**library):
        harness = create_harness(SKILLS, **library)
        harness.robot.responders = {"measure": lambda *_: {"gap": 40, "delay": 0.5}, "move": lambda *_: {}}
        harness.robot.start_time = SATURDAY_07_58_30
        return harness

    return create_measuring_harness


@pytest.fixture
def harness(create_measuring_harness):
    return create_measuring_harness()


def get_distances(harness):
    return [args["distance"] for _, name, args in harness.robot.queries if name == "move"]


# Each reads `EXPRESSION`, a number.
FORMULA_USES = {
    "argument": "a: {duration: '${EXPRESSION}'}",
    "let": "let: {x: '${EXPRESSION}'}",
    "list": "let: {x: '${[EXPRESSION]}'}",
    "wait": "wait: '${EXPRESSION}'",
    "timeout": "timeout: {seconds: '${EXPRESSION}', do: {wait: 0}}",
    "retry": "retry: {times: '${EXPRESSION}', do: {wait: 0}}",
    "for_each": "for_each: {item: x, in: ['${EXPRESSION}'], do: {wait: 0}}",
    "until": "for_each: {item: x, in: [1], do: {wait: 0}, until: EXPRESSION > 0}",
    "max_iterations": "while: {condition: false, max_iterations: '${EXPRESSION}', do: {wait: 0}}",
    "while": "while: {condition: EXPRESSION < 0, do: {wait: 0}}",
    "max_transitions": "state_machine: {initial: s, max_transitions: '${EXPRESSION}', states: {s: {do: {wait: 0}}}}",
    "wait_until": "wait_until: {condition: EXPRESSION > 0, timeout: 0}",
    "wait_until_timeout": "wait_until: {condition: ok, timeout: '${EXPRESSION}'}",
    "check": "check: EXPRESSION > 0",
    "if": "if: {condition: EXPRESSION > 0, then: {wait: 0}, else: {c: }}",
    "guard": "guard: {while: EXPRESSION > 0, do: {wait: 0}}",
    "input": "identity: {value: '${EXPRESSION}'}",
}
IDENTITY = "{inputs: {value: number}, outputs: [value], root: {check: true}}"
each_formula_use = pytest.mark.parametrize("node", FORMULA_USES.values(), ids=FORMULA_USES)


@each_formula_use
def test_evaluation_error_fails_only_its_node(create_harness, node):
    harness = create_harness(identity=IDENTITY)
    tree = f"fallback: [{{{node.replace('EXPRESSION', '1 / (level - 50)')}}}, b: ]"
    assert harness.run_and_replay(tree) == ("succeeded", "0 start b, 1 succeeded b")
    (diagnostic,) = harness.outcome.diagnostics
    assert (diagnostic.code, diagnostic.file, diagnostic.line) == ("out_of_range", "tree.yaml", 1)


@each_formula_use
@pytest.mark.parametrize("wrapper", ["NODE", "race: [NODE, wait: 0.5]"], ids=["waiting", "preempted"])
def test_missing_reading_fails_run_without_selecting_branch(create_harness, node, wrapper):
    harness = create_harness(identity=IDENTITY)
    branch = wrapper.replace("NODE", node.replace("EXPRESSION", "(1 if fresh else 2)"))
    assert harness.run_and_replay(f"sequence: [optional: {{{branch}}}, b: ]") == ("failed", "")
    assert harness.codes == ["stale_state"]


@each_formula_use
def test_late_reading_is_awaited(create_harness, node):
    harness = create_harness(identity=IDENTITY)
    harness.robot.schedule_readings(0.5, fresh=True)
    status, log = harness.run_and_replay(f"sequence: [{{{node.replace('EXPRESSION', '(1 if fresh else 2)')}}}, b: ]")
    assert status == "succeeded" and log.startswith(("0.5 start", "1.5 start b"))


@pytest.mark.parametrize(
    "nodes", ["a: {tag: 'at ${level}'}", "let: {x: 'at ${level}'}, a: {tag: $x}"], ids=["argument", "let"]
)
def test_formula_after_effect_waits_for_newer_reading(harness, nodes):
    harness.robot.schedule_readings(1.5, level=90)
    assert "1.5 start a:at 90" in harness.run_and_replay(f"sequence: [fill: , {nodes}]")[1]


def test_formula_on_unknown_believed_state_fails_node(harness):
    harness.executor.override_state("holding", UNKNOWN)
    assert harness.run_and_replay("fallback: [a: {tag: 'is ${holding}'}, b: ]")[1] == "0 start b, 1 succeeded b"
    assert harness.codes == ["undefined_reference"]


def test_formula_treats_alias_as_its_member(create_harness):
    harness = create_harness("types: {site: {dock: [charger]}}")
    tree = """sequence: [let: {x: charger}, a: {tag: "${'same' if x == 'dock' else 'other'}"}]"""
    assert "start a:same" in harness.run_and_replay(tree)[1]


def test_guard_with_error_while_running_cancels_child(harness):
    harness.robot.schedule_readings(1, level=0)
    result = harness.run_and_replay("guard: {while: 100 / level > 1, do: {a: {duration: 9}}}")
    assert (result, harness.codes) == (("failed", "0 start a, 1 cancel a, 1.5 cancelled a"), ["out_of_range"])


def test_arguments_of_queued_call_are_evaluated_at_dispatch(harness):
    harness.robot.schedule_readings(0.5, level=7)
    assert "1 start wave:at 7" in harness.run_and_replay("parallel: [reach: , wave: {tag: 'at ${level}'}]")[1]


def test_resumed_call_keeps_its_first_arguments(harness):
    harness.robot.schedule_readings(2, level=7)
    harness.schedule_pause(0.2, 3)
    assert "3 start a:at 50" in harness.run_and_replay("a: {tag: 'at ${level}'}")[1]


def test_replay_applies_reading_before_deadline_at_which_it_was_recorded(harness):
    harness.robot.schedule_readings(0.5, level=7)
    harness.run_tree("sequence: [wait: 1, a: {tag: 'at ${level}'}]")
    for record in harness.records:
        if record.get("clock"):
            record["clock"] += 0.001  # On a real clock, the control loop wakes after its deadline.
    harness.assert_replay_matches()


def test_counter_bound_on_each_reading_is_replayed(harness):
    for index in range(3):
        harness.robot.schedule_readings(index + 1, level=index)
    count = "if: {condition: level != last, then: {let: {last: '${level}', n: '${n + 1}'}}}"
    loop = f"race: [repeat: {{times: forever, do: {{{count}}}}}, wait: 5]"
    assert (
        "start a:n=3"
        in harness.run_and_replay(f"sequence: [let: {{n: 0, last: 50}}, {loop}, a: {{tag: 'n=${{n}}'}}]")[1]
    )


def test_output_units_convert_into_argument_and_seconds(harness):
    moves = "move: {distance: $m.gap}, move: {distance: '${m.gap + 1 m}'}"
    tree = f"sequence: [{{measure: , as: m}}, {moves}, wait: $m.delay, a: ]"
    assert harness.run_and_replay(tree)[1] == "30 start a, 31 succeeded a"
    assert get_distances(harness) == [0.4, 1.4]
    assert not any(isinstance(distance, AnnotatedNumber) for distance in get_distances(harness))


@pytest.mark.parametrize("node", ["wait: $m.gap", "move: {distance: $m.delay}", "repeat: {times: '${2 m}', do: {a: }}"])
def test_incompatible_units_are_wrong_type(harness, node):
    assert harness.run_and_replay(f"sequence: [{{measure: , as: m}}, {node}]") == ("failed", "")
    assert harness.codes == ["wrong_type"]


def test_units_flow_through_inputs_memory_and_typed_outputs(create_measuring_harness):
    harness = create_measuring_harness(
        identity=IDENTITY,
        add="""
            inputs: {step: {type: number, units: mm}}
            memory: {total: {type: number, units: cm, default: 10}}
            outputs: {total: {type: number, units: km}}
            root: {let: {total: "${step + total}"}}
        """,
    )
    steps = "{identity: {value: $gap}, as: same}, {add: {step: $same.value}, as: sum}, move: {distance: $sum.total}"
    tree = f"""
        inputs: {{gap: {{type: number, units: cm}}}}
        outputs: {{sum: $sum.total, gap: $gap}}
        root: {{repeat: {{times: 2, do: {{sequence: [{steps}]}}}}}}
    """
    assert harness.run_and_replay(tree, gap="0.4 m")[0] == "succeeded"
    assert get_distances(harness) == [0.5, 0.9]
    assert repr(harness.outcome.outputs) == "{'sum': 0.0009, 'gap': 40.0}"


@pytest.mark.parametrize("is_library_tree", [False, True])
def test_typed_output_with_incompatible_units_fails(create_harness, is_library_tree):
    tree = "{outputs: {x: {type: number, units: m}}, root: {let: {x: '${2 s}'}}}"
    harness = create_harness(callee=tree)
    assert harness.run_and_replay("callee: " if is_library_tree else tree)[0] == "failed"
    assert harness.codes == ["wrong_type"]


@pytest.mark.parametrize(("old", "new", "condition"), [("5 cm", "5 m", "x < 1 m"), ("[5 cm]", "[5 m]", "x[0] < 1 m")])
def test_rebinding_to_other_units_is_change(harness, old, new, condition):
    guard = f"guard: {{while: '{condition}', do: {{a: {{duration: 9}}}}}}"
    tree = f"sequence: [let: {{x: '${{{old}}}'}}, parallel: [{guard}, sequence: [wait: 1, let: {{x: '${{{new}}}'}}]]]"
    assert harness.run_and_replay(tree) == ("failed", "0 start a, 1 cancel a, 1.5 cancelled a")


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        ("check: not ok", [None, None, None]),
        ("a: {outcome: failed}", ["a", "slipped", "working"]),
        ("sequence: [optional: {a: {outcome: failed}}, b: ]", ["a", "slipped", "working"]),
        ("timed: {duration: 9}", ["timed", "timeout", "working"]),
        ("timed: {duration: 9, cancel_delay: 9}", ["timed", "cancel_unconfirmed", "working"]),
        ("sequence: [pick: , pick: ]", ["pick", "precondition_unmet", None]),
        ("a: {duration: '${1 / (level - 50)}'}", ["a", "out_of_range", None]),
        ("timeout: {seconds: 0.2, do: {a: }}", [None, None, None]),
        ("parallel: [a: {outcome: failed}, b: {duration: 1.2, outcome: failed}]", ["a", "slipped", "working"]),
    ],
)
def test_last_failure_describes_latest_failed_call(harness, node, expected):
    fields = "${[last_failure.skill, last_failure.code, last_failure.stage]}"
    report = f"let: {{x: '{fields}'}}, c: {{tag: '${{str([last_failure])}}'}}"
    harness.run_and_replay(f"{{outputs: [x], root: {{sequence: [optional: {{{node}}}, {report}]}}}}")
    assert harness.outcome.outputs["x"] == expected


def test_last_failure_starts_null_in_each_run(harness):
    harness.run_tree("fallback: [a: {outcome: failed}, check: last_failure.skill == null]")
    assert harness.run_tree("check: last_failure.skill == null") == "succeeded"


def test_retry_continues_when_only_last_failure_changed(harness):
    attempt = "if: {condition: last_failure.skill == null, then: {speed: {value: 1}}, else: {b: }}"
    assert harness.run_and_replay(f"retry: {{times: 2, do: {{{attempt}}}}}") == (
        "succeeded",
        "0 start b, 1 succeeded b",
    )


def test_guard_on_last_failure_preempts_before_next_call(harness):
    tree = "guard: {while: last_failure.skill == null, do: {fallback: [speed: {value: 1}, b: ]}}"
    assert harness.run_and_replay(tree) == ("failed", "")


@pytest.mark.parametrize(
    ("tree", "expected_log"),
    [
        ("a: {tag: 'day ${time.weekday} ${time.hour}.${time.minute}'}", "0 start a:day 5 7.58"),
        ("sequence: [wait_until: {condition: time.hour == 8}, a: ]", "90 start a"),
        ("guard: {while: time.minute == 58, do: {a: {duration: 99}}}", "0 start a, 30 cancel a"),
        ("reactive_sequence: [check: time.hour < 8, a: {duration: 99}]", "0 start a, 90 cancel a"),
        ("sequence: [retry: {times: forever, do: {check: time.hour == 8}}, a: ]", "90 start a"),
        ("sequence: [wait: 3600, a: {tag: 'at ${time.hour}'}]", "3600 start a:at 8"),
        ("retry: {times: forever, do: {by_day: }}", "90 start by_day"),
        ("parallel: [a: {duration: 99}, sequence: [wait: 95, by_day: ]]", "0 start a, 95 start by_day"),
    ],
)
def test_time_follows_robot_clock_and_wakes_at_minute(harness, tree, expected_log):
    assert harness.run_and_replay(tree)[1].startswith(expected_log)


def test_time_advances_during_pause(harness):
    harness.schedule_pause(1, 100)
    log = harness.run_and_replay("guard: {while: time.hour < 8, do: {a: {duration: 9}}}")[1]
    assert log.count("start a") == 1 and harness.outcome.status == "failed"


def test_builtin_variables_are_not_state(harness):
    harness.run_tree(
        "sequence: [optional: {a: {outcome: failed}}, wait: 60, b: {tag: '${last_failure.code}${time.hour}'}]"
    )
    records = [record for record in harness.records if record["kind"] in {"begin", "state"}]
    assert "@" not in json.dumps([records, harness.executor.get_state()])
    assert [record["time"]["minute"] for record in records if "time" in record] == [58, 59]
