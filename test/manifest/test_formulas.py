"""Formulas, bare input names and units in a manifest, from loading it to the gate and the request."""

import math

import pytest

from bt_agent import Agent
from bt_agent.diagnostics import InvalidError
from bt_agent.documents.reader import parse_document
from bt_agent.expressions.evaluation import compute_value
from bt_agent.expressions.parser import parse_expression
from bt_agent.expressions.quantities import parse_quantity
from bt_agent.expressions.templates import parse_template
from bt_agent.manifest.loader import parse_manifest
from bt_agent.robots.mapping.calls import CallMapping
from bt_agent.robots.mapping.schema import JSON, MappingError
from bt_agent.robots.mapping.server_side import decode_arguments
from bt_agent.safety.gate import CallAuthorisation, Gate
from bt_agent.safety.validator import validate
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.nodes import Call
from bt_agent.tree.semantics.repeatability import is_repeatable

TEXT = """
types: {place: [{name: dock, aliases: [base], pose: {x: 150 cm, y: 0}}, hall]}
state:
  at: {type: place, initial: dock}
  seen: {type: boolean, per: place, initial: false}
  load: {type: integer, min: 0, max: 2, initial: 0}
  odometer: {type: number, units: m, initial: 100 cm}
  lift: {type: number, units: cm, initial: 0}
  range: {type: number, units: m, topic: /range}
capabilities:
  - {id: speed, type: number, units: m/s, min: 0, max: 2, max_delta: 0.3, initial: 0 cm/s, topic: /speed}
  - {id: boom, type: number, units: m, initial: 5, on_stop: 5, topic: /boom}
skills:
  - name: drive
    input_schema: {distance: {type: number, units: cm, default: 1 m}}
    preconditions: odometer + distance <= 3 m
    effects: {odometer: "${odometer + distance}"}
    interface: {type: action, name: /drive, request: {millimetres: "${distance / 1 mm}"}}
  - name: pick
    effects: {load: "${load + 1}"}
    interface: &interface {type: action, name: /do}
  - {name: unload, effects: {load: 0}, interface: *interface}
  - name: raise_to
    input_schema: {height: {type: number, units: m}}
    preconditions: height < 2
    effects: {lift: $height}
    repeatable: true
    interface: *interface
  - {name: share, preconditions: 1 / load > 0, interface: *interface}
  - {name: vacuum, preconditions: time.hour >= 8, interface: *interface}
"""


def load_text(extra=""):
    return parse_manifest(parse_document(TEXT + extra), "robot.yaml")


MANIFEST = load_text()


def call_skill(gate, name, manifest=MANIFEST, **args):
    """Complete a call, and return the codes of its rejection."""
    decision = gate.authorise_call(manifest.skills[name], args)
    if not isinstance(decision, CallAuthorisation):
        return [error.code for error in decision.diagnostics]
    gate.apply_outcome(decision, "succeeded")
    return []


def build_mapping(inputs, interface):
    manifest = load_text(
        f"  - {{name: it, input_schema: {inputs}, interface: {{type: action, name: /it, {interface}}}}}"
    )
    return CallMapping(manifest, manifest.skills["it"], JSON, JSON)


@pytest.fixture
def gate():
    return Gate(MANIFEST, lambda: 0.0)


def test_constants_are_converted_on_load():
    assert MANIFEST.types["place"][0].pose == {"x": 1.5, "y": 0}
    assert MANIFEST.skills["drive"].input_schema["distance"].default == 100
    assert MANIFEST.validate_state({"odometer": "2 km"}) == {"odometer": 2000}


def test_precondition_and_effect_convert_units(gate):
    assert call_skill(gate, "drive", distance="1.5 m") == []
    assert call_skill(gate, "drive") == ["precondition_unmet"]
    assert call_skill(gate, "raise_to", height=0.4) == []
    assert repr([gate.get_state()[key] for key in ("odometer", "lift")]) == "[2.5, 40.0]"


def test_effect_that_leaves_the_range_rejects_the_call(gate):
    assert [call_skill(gate, "pick") for _ in range(3)] == [[], [], ["out_of_range"]]


def test_counter_that_changes_during_the_call_becomes_unknown(gate):
    call_skill(gate, "pick")
    authorisation = gate.authorise_call(MANIFEST.skills["pick"], {})
    call_skill(gate, "unload")
    gate.apply_outcome(authorisation, "succeeded")
    assert "load" not in gate.get_state()


def test_precondition_that_cannot_be_evaluated_rejects_with_its_error(gate):
    assert call_skill(gate, "share") == ["out_of_range"]


@pytest.mark.parametrize(("hour", "expected"), [(7, ["precondition_unmet"]), (8, [])])
def test_precondition_reads_time(gate, hour, expected):
    gate.builtin_values = {"@time": {"hour": hour}}
    assert call_skill(gate, "vacuum") == expected


@pytest.mark.parametrize(("rule", "reading"), [("1 m / range < 5", 0), ("range - range < 1", math.inf)])
def test_monitored_rule_without_a_value_is_violated(rule, reading):
    gate = Gate(load_text(f"rules: [always: {rule}]"), lambda: 0.0)
    gate.observe_value("range", reading)
    assert [error.code for error in gate.find_rule_violations().values()] == ["rule_violated"]


@pytest.mark.parametrize(("value", "expected"), [("500 cm", True), ("5 cm", False), ("5 kg", False)])
def test_stop_value_is_compared_in_declared_units(gate, value, expected):
    assert gate.is_stop_value(MANIFEST.skills["boom"], {"value": parse_quantity(value)}) is expected


@pytest.mark.parametrize(
    ("fields", "fragment"),
    [
        ("preconditions: odometer < 2 s", "cannot be converted"),
        ("preconditions: last_failure.code == 'x'", "only in a tree"),
        ("invariants: time.hour > 3", "a tree or a precondition"),
        ("effects: {load: '${odometer > 1}'}", "is boolean"),
        ("effects: {load: '${1 m}'}", "declares no units"),
        ("effects: {odometer: '${d + e}'}", "e is not declared"),
        ("interface: {type: action, name: /it, request: {a: '${odometer}'}}", "not an input"),
        ("interface: {type: action, name: /it, request: {a: '${5 cm + d}'}}", "Divide it"),
        ("interface: {type: action, name: /it, success: error < 5 cm}", "plain number"),
    ],
)
def test_invalid_formula_is_reported_on_load_with_its_line(fields, fragment):
    inputs = "{d: {type: number, units: m}}"
    with pytest.raises(InvalidError) as raised:
        load_text(f"  - {{<<: {{interface: *interface}}, name: it, input_schema: {inputs}, {fields}}}")
    (error,) = raised.value.diagnostics
    assert (error.line, fragment in error.message) == (TEXT.count("\n") + 1, True)


def test_pose_written_as_list_shows_the_mapping_form():
    with pytest.raises(InvalidError, match=r"\{x: 1.5, y: -2, yaw: 0.7\}"):
        parse_manifest(parse_document(TEXT.replace("{x: 150 cm, y: 0}", "[1.5, -2.0, 0.7]")))
    with Agent("nav2") as agent:
        skill, name = next(
            (skill.name, name)
            for skill in agent.manifest.skills.values()
            for name, declared in skill.input_schema.items()
            if declared.type == "pose"
        )
        result = agent.run_tree({skill: {name: [1.5, -2.0, 0.7]}})
    assert "{x: 1.5, y: -2, yaw: 0.7}" in result.diagnostics[0].message


def test_request_formula_converts_units_and_is_inverted_for_the_simulator():
    mapping = CallMapping(MANIFEST, MANIFEST.skills["drive"], JSON)
    assert mapping.encode_request({"distance": 25}) == {"millimetres": 250}
    assert decode_arguments(mapping, {"millimetres": 250}) == {"distance": 25}


def test_request_formula_reads_members_and_skips_omitted_inputs():
    request = """{home: "${to == 'dock'}", text: "To ${to}", slow: "${1 / rate}"}"""
    mapping = build_mapping("{to: place, rate: optional_number}", f"request: {request}")
    assert mapping.encode_request({"to": "dock"}) == {"home": True, "text": "To dock"}
    with pytest.raises(MappingError, match="divides by zero"):
        mapping.encode_request({"to": "dock", "rate": 0})


@pytest.mark.parametrize(
    ("result", "expected"),
    [({"missed": [], "error": -0.01}, True), ({"missed": [1], "error": 0}, False), ({"missed": 3, "error": 0}, False)],
)
def test_success_formula_decides_the_outcome(result, expected):
    mapping = build_mapping("{}", "success: len(missed) == 0 and abs(error) < 0.05")
    assert (mapping.criterion.find_error(result) is None) is expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("len([s for s in $stops if s.to == at]) == 1", True),
        ("seen[$stops[0].to]", True),
        ("at == lower('BASE')", True),
        ("'base' in [s.to for s in $stops] and 'dock' in [s.to for s in $stops]", True),
        ("'base' in $text and 'bas' in $stops[0].to", True),
        ("'dock' in $text", False),
    ],
)
def test_alias_equals_its_member_in_computed_values_but_not_inside_text(text, expected):
    state, scope = {"at": "dock", "seen['dock']": True}, {"stops": [{"to": "base"}], "text": "to base"}
    assert compute_value(MANIFEST.resolve_aliases(parse_expression(text)), state, scope) is expected


@pytest.mark.parametrize(("height", "expected"), [("${$floor * 3}", True), ("${lift + 10 cm}", False)])
def test_call_with_target_computed_from_state_is_not_repeatable(height, expected):
    assert is_repeatable(Call(target="raise_to", args={"height": parse_template(height)}), MANIFEST) is expected


@pytest.mark.parametrize(
    ("goal", "expected"),
    [
        ("speed == 50 cm/s", [0.2, 0.5]),
        ("speed == target", [0.3, 0.4]),
        ("speed == target / 2", [0.2]),
        ("lift == 40", [0.4]),
        ("lift == height", [1.2]),
        ("lift >= 0.1 m + 5 cm", [0.15]),
    ],
)
def test_achieve_with_units_sends_converted_values(goal, expected):
    inputs = {
        "target": {"type": "number", "units": "cm/s", "default": 40},
        "height": {"type": "number", "default": 120},
    }
    with Agent(MANIFEST) as agent:
        result = agent.run_tree({"inputs": inputs, "root": {"achieve": goal}})
    assert result.status == "succeeded", result.diagnostics
    assert [value for call in result.calls for value in call.args.values()] == expected


@pytest.mark.parametrize("goal", ["odometer >= 2", "speed == speed + 0.1", "1 == speed * 2", "lift == 3 m"])
def test_achieve_that_determines_no_valid_call_is_rejected(goal):
    with Agent(MANIFEST) as agent:
        result = agent.run_tree({"achieve": goal})
    assert (result.status, result.calls) == ("rejected", ())


BOUNDED = parse_manifest(
    parse_document("""
state: {level: {type: number, min: 0, max: 5, initial: 0}}
skills:
  - &fill
    name: fill
    input_schema: {amount: {type: number, max: 9, optional: true}}
    output_schema: {measured: number}
    effects: {level: $amount}
    interface: {type: action, name: /fill}
  - {<<: *fill, name: measure, effects: {level: $measured}}
""")
)


@pytest.mark.parametrize(("amount", "expected_codes", "expected_level"), [(5, [], 5), (7, ["out_of_range"], 0)])
def test_effect_of_input_outside_the_range_rejects_the_call(amount, expected_codes, expected_level):
    gate = Gate(BOUNDED, lambda: 0.0)
    assert call_skill(gate, "fill", BOUNDED, amount=amount) == expected_codes
    assert gate.get_state() == {"level": expected_level}
    report = validate(parse_tree({"fill": {"amount": amount}}), BOUNDED)
    assert [error.code for error in report.diagnostics] == expected_codes


@pytest.mark.parametrize("name", ["fill", "measure"])
def test_effect_of_omitted_input_or_of_output_outside_the_range_is_unknown(name):
    gate = Gate(BOUNDED, lambda: 0.0)
    gate.apply_outcome(gate.authorise_call(BOUNDED.skills[name], {}), "succeeded", {"measured": 7})
    assert gate.get_state() == {}
