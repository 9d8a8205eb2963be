"""A script computes what it does in BehaviorTree.CPP 4.11, or is rejected."""

import operator
import random
from itertools import pairwise
from xml.sax.saxutils import quoteattr

import pytest

from bt_agent.diagnostics import InvalidError
from bt_agent.expressions.evaluation import compute_value
from bt_agent.expressions.parser import parse_expression
from bt_agent.expressions.values import Reference
from bt_agent.manifest.loader import parse_manifest
from bt_agent.safety.validator import validate
from bt_agent.tree.xml.reader import XmlReader
from bt_agent.tree.xml.script_lowering import ScriptLowering
from bt_agent.tree.xml.script_operators import ScriptOperand, build_constant
from test.support.mutation import CASE_COUNT
from test.support.xml_text import parse_xml
from test.tree.xml.test_reader import build_document, build_tree_element

EPSILON = 2**-23
COMPARISONS = {
    "==": lambda left, right: abs(left - right) <= EPSILON,
    "!=": lambda left, right: abs(left - right) > EPSILON,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
# The binding power of each operator in the C++ parser, and its function. Every value there is a number.
OPERATORS = {
    "||": (6, lambda left, right: int(bool(left or right))),
    "&&": (8, lambda left, right: int(bool(left and right))),
    "|": (12, operator.or_),
    "^": (12, operator.xor),
    "&": (14, operator.and_),
    "+": (16, operator.add),
    "-": (16, operator.sub),
    "*": (18, operator.mul),
}
PREFIXES = {"-": operator.neg, "~": operator.invert, "!": lambda value: int(not value)}
MUTATION_TOKENS = [*COMPARISONS, *OPERATORS, *"()!';:=?/.,\"\\@$[] \n", ":=", "..", "+="]
MUTATION_TOKENS += ["a", "and", "in", "null", "1e999", "0x1", "'x'", "é", "0.5", "9" * 30]


def generate_expression(rng, depth, min_power=0):
    """Return script text with only the brackets that the C++ parser needs, and a function that evaluates it."""
    choice = rng.random() if depth else 1
    if choice < 0.45:
        symbol = rng.choice([each for each in OPERATORS if depth == 1 or each not in "&|^"])
        power, apply = OPERATORS[symbol]
        (left_text, left), (right_text, right) = (generate_expression(rng, depth - 1, power + step) for step in (0, 1))
        text, evaluate = f"{left_text} {symbol} {right_text}", lambda keys: apply(left(keys), right(keys))
    elif choice < 0.6:
        symbols, power = rng.choices(list(COMPARISONS), k=rng.randint(1, 2)), 10
        texts, operands = zip(*(generate_expression(rng, depth - 1, 11) for _ in range(len(symbols) + 1)), strict=True)
        text = "".join(f"{each} {symbol} " for each, symbol in zip(texts, symbols, strict=False)) + texts[-1]

        def evaluate(keys):
            pairs = pairwise(operand(keys) for operand in operands)
            return int(all(COMPARISONS[symbol](*pair) for symbol, pair in zip(symbols, pairs, strict=True)))

    elif choice < 0.7:
        (test_text, test), (then_text, then), (else_text, otherwise) = (
            generate_expression(rng, depth - 1, each) for each in (5, 0, 4)
        )
        text, power = f"{test_text} ? {then_text} : {else_text}", 4
        evaluate = lambda keys: then(keys) if test(keys) else otherwise(keys)  # noqa: E731
    elif choice < 0.8:
        symbol, (operand_text, operand), power = rng.choice(list(PREFIXES)), generate_expression(rng, depth - 1, 20), 20
        text, evaluate = symbol + operand_text, lambda keys: PREFIXES[symbol](operand(keys))
    else:
        literals = {"0": 0, "1": 1, "3": 3, "0x1F": 31, "true": 1, "false": 0}
        text, power = rng.choice([*literals, *"aabbff"]), 20
        evaluate = lambda keys, token=text: (literals | keys)[token]  # noqa: E731
    return f"({text})" if power < min_power else text, evaluate


def lower_script(code, scope):
    lowering = ScriptLowering(str, lambda name, _: ScriptOperand(Reference(name), build_constant(scope.get(name)).type))
    lowering.lower_statements(code)
    return {name: parse_expression(str(operand.expression)) for name, operand in lowering.assignments.items()}


def test_random_script_assigns_what_behaviortree_cpp_does():
    rng = random.Random(1)
    for _ in range(3 * CASE_COUNT):
        scope = {"a": rng.randint(-5, 5), "b": rng.randint(0, 9), "f": rng.random() < 0.5}
        expected, statements = {name: int(value) for name, value in scope.items()}, []
        for _ in range(rng.randint(1, 2)):
            name, symbol = rng.choice("ab"), rng.choice([":=", "=", "+=", "-=", "*="])
            text, evaluate = generate_expression(rng, 1 if statements else 3)
            value = evaluate(expected)
            expected[name] = OPERATORS[symbol[0]][1](expected[name], value) if symbol[0] in OPERATORS else value
            statements.append(f"{name} {symbol} {text}")
        bindings = lower_script(code := "; ".join(statements), scope)
        assert scope | {name: compute_value(each, {}, scope) for name, each in bindings.items()} == expected, code


def test_mutated_script_is_lowered_or_raises_value_error():
    rng, lowered_count = random.Random(2), 0
    for _ in range(20 * CASE_COUNT):
        text = rng.choice([f"a := {generate_expression(rng, 2)[0]}", "x := 1; y = 'two' .. s; f ? (x /= 2) : (s += y)"])
        index = rng.randrange(len(text))
        tokens = "".join(rng.choices(MUTATION_TOKENS, k=rng.randrange(3)))
        try:
            lower_script(text[:index] + tokens + text[index + rng.randrange(3) :], {"a": 1, "f": True, "s": "x"})
        except ValueError:
            continue
        lowered_count += 1
    assert CASE_COUNT < lowered_count < 19 * CASE_COUNT


def build_script(code):
    return f"<Script code={quoteattr(code)}/>"


@pytest.mark.parametrize(
    ("code", "port", "expected"),
    [
        ("v := 7 / 2", "amount", 3.5),
        ("v := n; v *= 3; v -= 1; v /= 2", "amount", 2.5),
        ("w := v := n + 1; v += w", "amount", 6),
        ("v := n w := 5 v += w", "amount", 7),
        ("v := 1; ready ? (v += n) : (v -= n)", "amount", 3),
        ("v := (n := n + 1) * n", "amount", 9),
        ("v := '4' + n", "amount", 6),
        ("v := ready + ready", "amount", 2),
        ("v := n * 0.5 == 1.00000001", "flag", True),
        ("v := n * 0.5 == 1.000001", "flag", False),
        ("v := ready || n > 5 && false", "flag", True),
        ("v := !n == 1", "flag", False),
        ("v := 1 < n <= 2", "flag", True),
        ("v := n == '2'", "flag", True),
        ("v := 'a' + mode", "text", "aslow"),
        ("v := n + 1 .. 'x' .. 0.5 .. ready .. n / 2", "text", "3x0.511"),
        ('v := mode; v += "\'s ${n}"', "text", "slow's ${n}"),
        ("v := '$n'; v = n > 1 ? v : mode", "text", "$n"),
    ],
)
def test_script_result_reaches_the_robot(manifest, simulate_tree, code, port, expected):
    body = f'<Script code="n := 1"/><Script code="n += 1"/>{build_script(code)}<use {port}="{{v}}"/>'
    tree = parse_xml(build_document(f"<Sequence>{body}</Sequence>"), manifest=manifest)
    assert validate(tree, manifest).ok
    assert simulate_tree(tree).calls[-1].args == {port: expected}


@pytest.mark.parametrize(
    ("body", "expected_amounts"),
    [
        (
            '<Script code="n := 0"/><Repeat num_cycles="3"><use amount="{n}" _post="n += 2"/></Repeat>',
            [0, 2, 4],
        ),
        (
            (
                '<Script code="n := 0"/><RetryUntilSuccessful num_attempts="9"><ScriptCondition code="n += 1; n > 2"/>'
                '</RetryUntilSuccessful><use amount="{n}"/>'
            ),
            [3],
        ),
        ('<SetBlackboard output_key="n" value="4"/><Script code="m := n * 2"/><use amount="{m}"/>', [8]),
        ('<SubTree ID="Double" n="21"/>', [42]),
        ('<Script code="n := 3"/><SubTree ID="Double" n="{n}"/><SubTree ID="Double" _autoremap="true"/>', [6, 6]),
        ('<Script code="n := 0"/><a _onSuccess="n := true"/><use amount="{n}" _onlyIf="n"/>', [1]),
        ('<Script code="s := \'1\'"/><use amount="1" _onlyIf="s + s == \'11\'"/>', [1]),
        (
            (
                '<Script code="t := 50"/><Script code="t *= 2"/><Sleep msec="{t}"/><use amount="1"/>'
                '<Inverter><Timeout msec="{t}"><a/></Timeout></Inverter>'
            ),
            [1],
        ),
    ],
)
def test_keys_carry_computed_values_between_nodes(manifest, simulate_tree, body, expected_amounts):
    double = build_tree_element("Double", '<use amount="{m}" _onStart="m := n * 2"/>')
    tree = parse_xml(build_document(f"<Sequence>{body}</Sequence>", double), manifest=manifest)
    assert validate(tree, manifest).ok
    outcome = simulate_tree(tree)
    assert outcome.status == "succeeded"
    assert [call.args["amount"] for call in outcome.calls if call.skill == "use"] == expected_amounts


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("gear == HIGH", "gear == 2"),
        ("gear > 'LOW'", "gear > 1"),
        ("colour != RED", "colour != 'RED'"),
        ("level == 0.1", f"abs(level - 0.1) <= {EPSILON}"),
        ("speed == 0", "speed == 0"),
        ("gear && !level", "gear != 0 and not (level != 0)"),
    ],
)
def test_declared_types_decide_enums_and_equality(code, expected):
    state = {
        "gear": {"type": "gear", "initial": 1},
        "colour": {"type": "string", "enum": ["RED", "GREEN"]},
        "level": {"type": "number", "topic": "/level"},
        "speed": {"type": "number", "initial": 0},
    }
    types = {"gear": [{"name": 1, "aliases": ["LOW"]}, {"name": 2, "aliases": ["HIGH"]}]}
    skills = [{"name": "a", "interface": {"type": "service", "name": "/a"}}]
    manifest = parse_manifest({"types": types, "state": state, "skills": skills})
    assert (
        str(parse_xml(build_document(f'<ScriptCondition code="{code}"/>'), None, manifest).root.condition) == expected
    )


def test_free_key_in_a_script_becomes_an_input_of_the_type_that_its_use_suggests(manifest):
    document = build_document("<ScriptCondition code=\"urgent || count * 2 > 3 || room == 'hall'\"/>")
    inputs = XmlReader(manifest, {}, open_inputs=True).read_tree(document).inputs
    assert {name: each.type for name, each in inputs.items()} == {
        "urgent": "boolean",
        "count": "number",
        "room": "string",
    }


@pytest.mark.parametrize(
    ("body", "fragment"),
    [
        (build_script("v := 3m"), "found '3m'"),
        (build_script("v := 1 / 0"), "divides by zero"),
        (build_script("v := 'a' * 2"), "is used as a number"),
        (build_script("v + 1 := 2"), "is not a name"),
        (build_script("v := 99999999999999999999"), "does not fit"),
        (build_script("v := n & 0.5"), "needs whole numbers"),
        (build_script("v := n;" + "v := v * v;" * 40), "more than 10,000 terms"),
        (build_script("v := n" + " + n" * 2000), "100 chained operations"),
        (build_script("v := " + "(" * 2000), "nesting exceeds"),
        ('<ScriptCondition code="ready and n > 1"/>', "found 'and'"),
        ("<ScriptCondition code=\"mode = 'fast'\"/>", "To compare, use =="),
        ('<ScriptCondition code="mode < mode"/>', "alphabetically"),
        ('<a _failureIf="v := 1; ready"/>', "assigns a key in a precondition"),
        ('<Repeat num_cycles="{n}"><Script code="n -= 1"/></Repeat>', "num_cycles changed by line 3"),
    ],
    ids=lambda value: value[:40],
)
def test_invalid_script_is_rejected_with_its_line(manifest, body, fragment):
    with pytest.raises(InvalidError) as raised:
        parse_xml(build_document(body), manifest=manifest)
    assert fragment in raised.value.diagnostics[0].message
    assert raised.value.diagnostics[0].line == 3


def test_scripts_that_multiply_their_terms_exceed_the_work_limit():
    script = build_script("v := n;" + "v := v + v;" * 9 + "".join(f"k{index} := v;" for index in range(800)))
    with pytest.raises(InvalidError, match="too_large"):
        parse_xml(build_document(f"<Sequence>{script * 3}</Sequence>"))
