"""Programs and answers: the trees that they parse to, the calls that they make, and what is rejected."""

import json
import os
import random
import re
from collections import Counter

import pytest
import yaml

from bt_agent import Agent
from bt_agent.expressions.functions import to_text
from bt_agent.manifest.loader import load_manifest, parse_manifest
from bt_agent.planning.functions import FunctionRegistry, to_identifier
from bt_agent.planning.notation.answers import parse_answer
from bt_agent.planning.notation.candidate import NotationError
from bt_agent.planning.plan import PlanRequest
from bt_agent.planning.planner import Planner
from bt_agent.planning.verifier import AnswerVerifier
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.formats.serialiser import serialise_node
from bt_agent.tree.library import load_library

CHIME, LOBBY = {"chime": {}}, {"go": {"to": "lobby"}}
SCAN = {"scan": {"label": "tray"}, "as": "result"}
WORKSHOP = """
state:
  count: {type: integer, initial: 7}
  global: {type: boolean, initial: true}
  range: {type: number, units: m, initial: 0.3}
  lit: {type: boolean, initial: false}
capabilities: [{id: speed, type: number, min: 0, max: 1, initial: 0, topic: /speed}]
skills:
  - &skill {name: say, input_schema: {text: string}, interface: {type: service, name: /do}}
  - {<<: *skill, name: move, input_schema: {from: string, steps: {type: number, default: 1}}}
  - {<<: *skill, name: light, input_schema: {}, effects: {lit: true},
     output_schema: {missed: {type: list, items: string}}}
  - {<<: *skill, name: find, output_schema: {item_id: string, size: number}}
  - {<<: *skill, name: is_open, input_schema: {}, output_schema: {opened: boolean}}
  - {<<: *skill, name: weigh, input_schema: {}, output_schema: {weight: number}}
  - {<<: *skill, name: list_boxes, input_schema: {}, output_schema: {boxes: {type: list, items: string, max_items: 3}}}
  - {<<: *skill, name: count_people, input_schema: {}, output_schema: {count: integer}}
  - {<<: *skill, name: jam, input_schema: {}, output_schema: {freed: boolean}}
"""
OUTPUTS = {
    "light": [{"missed": []}],
    "find": [{"item_id": "a", "size": 1}, {"item_id": "b", "size": 2}],
    "is_open": [{"opened": False}],
    "weigh": [{"weight": 1}, {"weight": 2}, {"weight": 3}],
    "list_boxes": [{"boxes": ["x", "y"]}],
    "count_people": [{"count": 0}],
}


def build_registry(*skill_names, state=()):
    skills = [
        {"name": name, "input_schema": {"text": "string"}, "interface": {"type": "service", "name": f"/{name}"}}
        for name in skill_names
    ]
    variables = {name: {"type": "boolean", "topic": f"/{name}"} for name in state}
    return FunctionRegistry(parse_manifest({"skills": skills, "state": variables}), {})


@pytest.fixture(scope="module")
def workshop():
    return FunctionRegistry(parse_manifest(yaml.safe_load(WORKSHOP)), {})


@pytest.mark.parametrize(
    ("code", "tree"),
    [
        ('go("Ward B")', {"go": {"to": "ward_b"}}),
        ("# First.\ngo('lobby')  # Then stop.\nprint('Done')", LOBBY),
        ('def main():\n    """Go."""\n    go("lobby")\n\nmain()', LOBBY),
        ('  go("lobby")\n  chime()', {"sequence": [LOBBY, CHIME]}),
        ('say("$5, or ${more}")', {"say": {"text": "$$5, or $${more}"}}),
        ('dispense("3")', {"dispense": {"count": 3}}),
        ("dispense(2 ** 3 - 1)", {"dispense": {"count": 7}}),
        ("say(42)", {"say": {"text": "42"}}),
        ('lift(scan("tray"))', {"sequence": [SCAN, {"lift": {"tag_id": "$result.tag_id"}}]}),
        ("if battery < 20:\n    chime()", {"if": {"condition": "battery < 20", "then": CHIME}}),
        ('if scan("tray"):\n    chime()', {"sequence": [SCAN, {"if": {"condition": "$result.full", "then": CHIME}}]}),
        ('if not go("lobby"):\n    chime()', {"fallback": [LOBBY, CHIME]}),
        ('go("lobby")\nif failed:\n    chime()', {"fallback": [LOBBY, CHIME]}),
        ('go("lobby") or chime()', {"fallback": [LOBBY, CHIME]}),
        ('if go("lobby"):\n    chime()', {"fallback": [{"invert": LOBBY}, CHIME]}),
        ('try:\n    go("lobby")\nexcept:\n    chime()', {"fallback": [LOBBY, CHIME]}),
        ("for _ in range(3):\n    chime()", {"repeat": {"times": 3, "do": CHIME}}),
        ('for r in ["lobby"]:\n    go(r)', {"for_each": {"item": "r", "in": ["lobby"], "do": {"go": {"to": "$r"}}}}),
        ('with timeout(seconds=5):\n    go("lobby")', {"timeout": {"seconds": 5, "do": LOBBY}}),
        ('with race():\n    go("lobby")\n    print("Going")\n    chime()', {"race": [LOBBY, CHIME]}),
        ("wait_until(timeout=5, condition=battery > 9)", {"wait_until": {"condition": "battery > 9", "timeout": 5}}),
        ('achieve(at == "lobby")', {"achieve": "at == 'lobby'"}),
        ('at = "lobby"', {"achieve": "at == 'lobby'"}),
        ("if not known(battery):\n    chime()", {"if": {"condition": "not known(battery)", "then": CHIME}}),
        ("```python\nimport time\ntime.sleep(2)\n```", {"wait": 2}),
        ('<think>\nchime()\n</think>\nwait("2 min")', {"wait": 120}),
    ],
)
def test_valid_program_parses_to_tree(porter_manifest, code, tree):
    assert serialise_node(parse_answer(code, FunctionRegistry(porter_manifest, {})).root) == tree


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ('if say("a"):\n    jam()\nsay("b")', "say a, jam, failed"),
        ('if say("a"):\n    jam()\nelse:\n    say("b")', "say a, jam, failed"),
        ('if not jam():\n    say("a")', "jam, failed"),
        ('jam()\nif failed:\n    say("a")', "jam, say a"),
        ('is_open()\nif succeeded:\n    say("a")', "is_open, say a"),
        ('r = is_open()\nif not r.success:\n    say("a")\nelif not r:\n    say("b")', "is_open, say b"),
        ('r = jam()\nif r is None:\n    say("a")', "jam, say a"),
        ('is_open() or say("a")', "is_open, say a"),
        ('if light():\n    say("a")', "light, say a"),
        ('if count_people():\n    say("a")', "count_people"),
        ('r = find("x")\nsay("a")\nif r:\n    say(r.item_id)\nif not r:\n    say("b")', "find x, say a, say a"),
        ('r = find("x")\nif not r:\n    return\nr = find("y")\nif r:\n    say(r["item_id"])', "find x, find y, say b"),
        ('ok = False\nwhile not ok:\n    ok = say("a")', "say a"),
        (
            'r = None\nfor x in ["x", "y"]:\n  r = find(x)\n  if r:\n    break\nif r:\n  say(r.item_id)',
            "find x, say a",
        ),
        ("weigh()\nwhile weight < 3:\n    weigh()", "weigh, weigh, weigh"),
        ('if 0 < weigh() < 2:\n    say("a")', "weigh, say a"),
        ('r = list_boxes()\nsay(f"{r.count} {len(r)}")', "list_boxes, say 2 2"),
        (
            "say(len(count_people()))",
            "count_people, say 0",
        ),
        ('say("Weight " + str(weigh()))\nsay(f"{2 / 3:.2f}")', "weigh, say Weight 1, say 0.67"),
        ('cost = "$5 ${x}"\nsay(f"${count} {cost}")', "say $7 $5 ${x}"),
        ('move(from="a", steps=None)\nmove(from_="b", steps=math.degrees(math.pi))', "move a 1, move b 180"),
        ('if global_ and range < "40 cm":\n    say("a")', "say a"),
        ('count = 0\ncount += 1\nsay(f"{count}")', "say 1"),
        ("speed(0.25)\nspeed(speed() * 2)\nspeed -= 0.5", "speed 0.25, speed 0.5, speed 0"),
        ('if not wait_until(lit, timeout=2):\n    say("a")', "say a"),
        ('if say("a"):\n    refuse("No.")\nsay("b")', "say a, failed"),
        ("print(weigh())", "weigh"),
    ],
)
def test_program_makes_expected_calls(workshop, code, expected):
    tree = serialise_node(parse_answer(code, workshop).root)
    with Agent(workshop.manifest, fail={"jam": None}, scenario={"outputs": OUTPUTS}) as agent:
        result = agent.run_tree(parse_tree(tree))
    calls = [" ".join([call.skill, *map(to_text, call.args.values())]) for call in result.calls]
    assert ", ".join(calls + [result.status] * (result.status != "succeeded")) == expected, result.spoken_response


@pytest.mark.parametrize(
    "code",
    [
        "import os",
        "break",
        "return False",
        "(" * 999,
        "say(**{})",
        "say('a', text='b')",
        "wait(minutes=2)",
        "with timeout(minutes=2):\n    jam()",
        "move('a', 10 ** 10 ** 10)",
        "say(count or 5)",
        'say(f"{count:x}")',
        "speed = 0.25\nmove('a', speed)",
        "for i in range(10 ** 9):\n    say(i)",
        "i = 7\nfor i in [1, 2]:\n    jam()\nsay(i)",
        "a = []\nb = a\na.append(1)\nsay(len(b))",
        "a = [1]\nfor x in a:\n    a.append(x)\n    jam()",
        "try:\n    jam()\nexcept TimeoutError:\n    say('a')",
        "try:\n    jam()\nfinally:\n    return",
        "while True:\n    with race():\n        jam()\n        break",
        "r = find('x')\nif r:\n    r = 5",
        "while count < 9:\n    count = weigh()",
        "say('a') if say('b') else 1 + jam()",
        "<think>say('a')",
        "```\nsay('a')\n```\n```\nsay('b')\n```",
        '{"status": "EXECUTE", "steps": [{"code": "jam()", "why": ""}, {"code": "sa',
    ],
)
def test_program_with_no_equivalent_tree_raises_notation_error(workshop, code):
    with pytest.raises(NotationError):
        parse_answer(code, workshop)


@pytest.mark.parametrize(
    ("code", "status", "response"),
    [
        ("pass", "NEED_MORE_INFO", "nothing to do"),
        ('velocity = 0.5\nprint("Done")', "NEED_MORE_INFO", "nothing to do"),
        ('room = ask(question="Where?")\nsay(room)', "NEED_MORE_INFO", "Where?"),
        ('say("a")\nrefuse(reason="Too hot.")', "REFUSE", "Too hot."),
    ],
)
def test_program_that_declines_or_does_nothing_has_no_tree(workshop, code, status, response):
    candidate = parse_answer(code, workshop)
    assert (candidate.status, candidate.root) == (status, None)
    assert response in candidate.spoken_response


@pytest.mark.parametrize("name", ["ask", "wait_until", "open", "print", "input", "refuse", "sleep", "len", "pass"])
def test_skill_takes_precedence_over_builtin_or_keyword(name):
    root = parse_answer(f'{to_identifier(name)}("a")', build_registry(name)).root
    assert (root.target, root.args) == (name, {"text": "a"})


@pytest.mark.parametrize("flag", ["gripped", "success", "grip_succeeded"])
def test_sensor_test_after_a_call_stays_a_test(flag):
    root = parse_answer(f'grip("a")\nif {flag}:\n    wait(1)', build_registry("grip", state=[flag])).root
    steps = [{"grip": {"text": "a"}}, {"if": {"condition": flag, "then": {"wait": 1}}}]
    assert serialise_node(root) == {"sequence": steps}


def test_flat_answer_gives_justifications_and_ignored_parts(porter_manifest):
    steps = [{"code": 'go("lobby")', "why": "First."}, {"code": "chime()", "why": "Second."}]
    answer = {"status": "EXECUTE", "steps": steps, "ignored": ["it rains"], "spoken_response": "Off."}
    candidate = parse_answer(json.dumps(answer), FunctionRegistry(porter_manifest, {}))
    assert serialise_node(candidate.root) == {"sequence": [LOBBY | {"why": "First."}, CHIME | {"why": "Second."}]}
    assert (candidate.ignored, candidate.spoken_response) == (("it rains",), "Off.")


@pytest.mark.parametrize("model", ["local:unused", "openai:unused"])
@pytest.mark.parametrize("robot", ["r80", "tabletop", "household", "nav2", "turtlesim", "service"])
def test_examples_for_bundled_robot_parse(robot, model):
    manifest = load_manifest(robot)
    library = load_library(manifest)
    prefix, registry = Planner(manifest, library, model)._strategy.prefix, FunctionRegistry(manifest, library)
    start = max(index for index, (_, text) in enumerate(prefix) if "Functions:" in text)
    answers = [text for role, text in prefix[start + 2 :] if role == "assistant"]
    assert {parse_answer(text, registry).status for text in answers} >= {"EXECUTE", "REFUSE"}


def test_mutated_answer_gives_a_verdict(workshop):
    cases = [test_program_makes_expected_calls, test_program_with_no_equivalent_tree_raises_notation_error]
    programs = [case if isinstance(case, str) else case[0] for test in cases for case in test.pytestmark[0].args[1]]
    pieces = [re.findall(r'"[^"\n]*"|\w+|\n *|.', program[:200]) for program in programs]
    extras = ["None", "1e999", "[]", "{}", "-1", "\0", "\ud800", "é", "*", "**", "...", "1j", "b''", "9" * 400, "time"]
    extras += ["(x := jam())", "[x for x in range]", "[1 for a, b in []]", "lambda: 1", "known(1)", "max()", "a.b()"]
    words = [piece for program in pieces for piece in program if piece[0].isalnum() or piece[0] == '"'] + extras * 9
    verifier = AnswerVerifier(workshop, PlanRequest("Do it", workshop.manifest.get_initial_state()))
    rng, statuses = random.Random(0), Counter()
    for _ in range(int(os.environ.get("BT_AGENT_FUZZ", "150")) * 5):
        program = [*rng.choice(pieces), "\n", *rng.choice([[], *pieces])]
        for index in rng.choices([index for index, piece in enumerate(program) if piece in words] or [0], k=2):
            program[index] = rng.choice(words)
        text = "".join(program)
        if rng.random() < 0.2:
            step = rng.choice([{"code": text}, {"code": [text]}, {text: None}, text, None])
            text = json.dumps({"status": rng.choice(["EXECUTE", []]), rng.choice(["steps", "plan"]): [step]})
        plan = verifier.verify_answer(text).plan
        statuses[plan and plan.status] += 1
    assert statuses.keys() >= {None, "EXECUTE", "REFUSE"}
