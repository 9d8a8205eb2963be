"""Generate expressions from a seed, and check the parser, the evaluator and the type checker against each other."""

import math
import random

from bt_agent.documents.reader import parse_document
from bt_agent.expressions.evaluation import compute_value, evaluate_expression, find_evaluation_error
from bt_agent.expressions.functions import FUNCTIONS
from bt_agent.expressions.parser import parse_expression
from bt_agent.expressions.quantities import attach_units, convert_quantity, get_units, parse_quantity
from bt_agent.expressions.syntax import Constant, Variable
from bt_agent.expressions.templates import contains_unknown, parse_template, serialise_template
from bt_agent.expressions.type_algebra import get_bounds, is_numeric
from bt_agent.expressions.units import is_same_units
from bt_agent.expressions.values import UNKNOWN, is_number
from bt_agent.manifest.loader import parse_manifest
from bt_agent.manifest.names import resolve_names
from bt_agent.manifest.type_checker import ConditionChecker
from bt_agent.tree.semantics.symbolic import substitute_variables, to_expression

MANIFEST = parse_manifest(
    parse_document("""
types: {place: [dock, hall]}
state:
  count: {type: integer, min: -2, max: 9}
  ratio: {type: number, min: 0.25, max: 3.5}
  gap: {type: number, min: -1, max: 4, units: m}
  battery: {type: number, min: 0, max: 100, units: "%"}
  heat: {type: number, min: -10, max: 90, units: degC}
  range: {type: number, min: 0, max: 30, units: m, topic: /range}
  at: place
  open: {type: boolean, per: place}
  pose: pose
  widths: {type: list, max_items: 3, items: {type: number, min: 1, max: 50, units: cm}}
skills:
  - name: inputs
    interface: {type: service, name: /inputs}
    input_schema:
      n: {type: integer, min: 1, max: 5}
      speed: {type: optional_number, min: 0, max: 80, units: cm/s}
      name: string
      flag: boolean
      boxes: {type: list, max_items: 4, items: {type: object, fields: {id: {type: integer, min: 0, max: 7}, at: place}}}
""")
)
INPUTS = MANIFEST.skills["inputs"].input_schema
LEAVES = {
    "number": ["count", "ratio", "$n", "n", "0", "1", "3", "-2", "0.1", "2.5", "7e11", "1e99", "time.hour"],
    "quantity": [
        *("gap", "range", "pose.x", "speed", "battery", "heat"),
        *("40 cm", "-1.5 m", "0 m", "2 min", "10%", "300 K", "90 deg", "'5 cm'"),
    ],
    "text": ["at", "name", "'dock'", "'12'", "''", '"it\'s }"', "'1 m'", "'é\\n${'"],
    "boolean": ["flag", "true", "false", "open[at]", "known(range)", "speed == null"],
    "list": ["widths", "[]", "[b.id for b in boxes]", "[1, 2.5]"],
}
FORMS = {
    "number": [
        "{number} {arithmetic} {number}",
        "{number} {arithmetic} {number}",
        "{quantity} / {quantity}",
        "len({list})",
        "int({text})",
        "boxes[{number}].id",
        "{{a: {number}}}.a",
    ],
    "quantity": ["{quantity} {arithmetic} {quantity}", "{quantity} {arithmetic} {number}", "{number} * {quantity}"],
    "text": ["{text} + {text}", "str({any})", "lower({text})", "join({list}, {text})", "{text}[{number}]"],
    "boolean": [
        "{number} {comparison} {number}",
        "{quantity} {comparison} {quantity}",
        "{any} == {any}",
        "{any} in {list}",
        "{text} not in {text}",
        "not {boolean}",
        "{boolean} and {boolean}",
        "{boolean} or {boolean}",
    ],
    "list": [
        "[{number}, {number}]",
        "[{quantity}, {any}]",
        "{list} + {list}",
        "[x * {number} for x in {list} if {boolean}]",
    ],
}
NUMERIC_FORMS = [
    "-{same}",
    "{unary}({same})",
    "round({same}, 1)",
    "{extremum}({same}, {same})",
    "{extremum}({same}, {number})",
    "{extremum}({list})",
    "sum({list})",
    "{list}[{number}]",
]
SYMBOLS = {
    "arithmetic": ["+", "-", "*", "/", "//", "%"],
    "comparison": ["==", "!=", "<", "<=", ">", ">="],
    "unary": ["abs", "round", "int", "float"],
    "extremum": ["min", "max"],
}
TOKENS = [
    *"()[]{},.:$%'\"\\ \n",
    *("${", "$${", "$$", "**", "if", "else", "for", "in", "not", "null", "__class__", "__import__", "1e999", "9" * 400),
    *("m^9", "dB", "°C", "٣", "²", "\0", "\ud800", *FUNCTIONS),
]


def generate_expression(rng, kind, depth):
    if kind in SYMBOLS:
        return rng.choice(SYMBOLS[kind])
    kind = rng.choice(list(LEAVES)) if kind == "any" or rng.random() < 0.02 else kind
    if depth == 0 or rng.random() < 0.15:
        return rng.choice(LEAVES[kind])

    class Operands(dict):
        def __missing__(self, name):
            return generate_expression(rng, kind if name == "same" else name, depth - 1)

    forms = [
        *FORMS[kind],
        "{same} if {boolean} else {same}",
        *(NUMERIC_FORMS if kind in {"number", "quantity"} else ()),
    ]
    text = rng.choice(forms).format_map(Operands())
    return f"({text})" if rng.random() < 0.8 else text


def mutate_text(rng, text):
    for _ in range(rng.randint(1, 3)):
        index = rng.randrange(len(text) + 1)
        text = text[:index] + rng.choice(TOKENS) * rng.choice([1, 1, 1, 2, 60]) + text[index + rng.randint(0, 2) :]
    return text


def sample_value(rng, declared):
    if declared.optional and rng.random() < 0.2:
        return None
    if declared.enum:
        return rng.choice(declared.enum)
    if declared.items:
        return [sample_value(rng, declared.items) for _ in range(rng.randint(0, declared.max_items))]
    if declared.field_types:
        return {name: sample_value(rng, part) for name, part in declared.field_types.items() if not part.optional}
    if not is_numeric(declared):
        return rng.choice([True, False] if declared.type == "boolean" else ["", "Dock", "3", "2 m"])
    low, high = (max(min(bound, 1e3), -1e3) for bound in get_bounds(declared))
    value = rng.choice([low, high, rng.uniform(low, high)])
    return round(value) if declared.type == "integer" else value


def is_member(value, declared):
    """Return whether the inferred type `declared` contains `value`."""
    if declared is None or declared.type == "any" or value is UNKNOWN:
        return True
    if value is None:
        return declared.optional
    if is_numeric(declared):
        value = parse_quantity(value) if isinstance(value, str) else value
        if not is_number(value):
            return False
        low, high = get_bounds(declared)
        has_units = any(is_same_units(get_units(value), each) for each in declared.unit_variants or [declared.units])
        is_whole = declared.type == "number" or value % 1 == 0
        return (
            has_units
            and is_whole
            and ((low, high) == (-math.inf, math.inf) or low <= convert_quantity(value, declared.units) <= high)
        )
    if declared.type == "list":
        max_items = math.inf if declared.max_items is None else declared.max_items
        return isinstance(value, list) and len(value) <= max_items and all(is_member(x, declared.items) for x in value)
    if declared.type in {"object", "pose"}:
        return isinstance(value, dict) and all(is_member(x, declared.field_types.get(k)) for k, x in value.items())
    return isinstance(value, bool if declared.type == "boolean" else str) and value in (declared.enum or [value])


def check_case(seed):
    """Check one case, and return its outcome. Raises AssertionError, or whatever a defect raises."""
    rng = random.Random(seed)
    text = generate_expression(rng, "any", rng.randint(1, 4))
    text = mutate_text(rng, text) if rng.random() < 0.3 else text
    check_template(rng.choice(["${%s}", "a ${%s}$", "%s", "$%s"]) % text)
    try:
        parsed = parse_expression(text)
    except ValueError:
        return "syntax error"
    assert parse_expression(str(parsed)) == parsed, text
    expression = resolve_names(parsed, MANIFEST.state, INPUTS)
    checker = ConditionChecker(MANIFEST, INPUTS.get)
    inferred = checker.infer_type(expression)
    state = {key: sample_value(rng, declared) for key, declared in MANIFEST.variables_by_key.items()}
    state["range"] = rng.choice([state["range"], state["range"], math.inf, -math.inf])
    state["@time"] = {"hour": rng.randrange(24), "minute": 0, "weekday": 0}
    scope = {name: attach_units(sample_value(rng, declared), declared) for name, declared in INPUTS.items()}
    if error := find_evaluation_error(expression, state, scope):
        assert checker.diagnostics or checker.may_fail or error.code == "too_large", (text, error)
        return "type error" if checker.diagnostics else "evaluation error"
    value = compute_value(expression, state, scope)
    assert is_plain_data(value), (text, value)
    if checker.diagnostics:
        return "type error"
    assert is_member(value, inferred), (text, value, inferred, state, scope)
    if isinstance(value, bool):
        check_folding(expression, state, scope, value)
    return "unknown" if contains_unknown(value) else "value"


def check_template(text):
    assert parse_template(serialise_template(text)) == text
    try:
        template = parse_template(text)
    except ValueError:
        return
    assert parse_template(serialise_template(template)) == template, text


def check_folding(condition, state, scope, expected):
    """Substituting the state keeps the value of `condition`, or at worst leaves it with none."""
    values = {
        Variable(name, None if member is None else Constant(member)): to_expression(state[key])
        for name in MANIFEST.state
        for key, member in MANIFEST.iter_members(name)
    }
    folded = substitute_variables(condition, values)
    assert evaluate_expression(folded, state, scope) is not (not expected), (str(condition), str(folded), state)


def is_plain_data(value):
    if isinstance(value, list | dict):
        return all(map(is_plain_data, value.values() if isinstance(value, dict) else value))
    return value is UNKNOWN or isinstance(value, str | int | float | None)
