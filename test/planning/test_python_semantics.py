"""A generated program makes the same calls through the tree and the executor as it does in Python, or is rejected.

BT_AGENT_FUZZ sets the number of programs.
"""

import os
import random
import textwrap
from collections import Counter

from bt_agent.planning.functions import FunctionRegistry
from bt_agent.planning.notation.candidate import NotationError
from bt_agent.planning.notation.program import parse_program
from bt_agent.robots.protocol import Failure
from bt_agent.tree.formats.serialiser import serialise_node
from test.support.executor_harness import ExecutorHarness

PROGRAM_COUNT = int(os.environ.get("BT_AGENT_FUZZ", "100"))
OUTPUTS = {"act": None, "is_clear": "clear", "count_boxes": "boxes", "list_tags": "tags", "read_tag": "tag"}
SKILLS = """
  - &query {name: act, input_schema: {label: string}, interface: {type: service, name: /query}}
  - {<<: *query, name: is_clear, output_schema: {clear: boolean}}
  - {<<: *query, name: count_boxes, output_schema: {boxes: {type: integer, min: 0, max: 2}}}
  - {<<: *query, name: list_tags, output_schema: {tags: {type: list, items: string, max_items: 2}}}
  - {<<: *query, name: read_tag, output_schema: {tag: optional_string}}
"""
REPLIES = {"clear": [True, False], "boxes": [0, 1, 2], "tags": [[], ["x"], ["x", "y"]], "tag": [None, "", "x"]}


class ProgramGenerator:
    """Generates pairs of texts: the notation, and Python in which `attempt` makes a tested failure explicit."""

    def __init__(self, seed):
        self.rng, self.label_count = random.Random(seed), 0

    def generate_call(self, skill="act"):
        self.label_count += 1
        suffix = self.rng.choice(["", "", " {n}", " {n * 2 - 1} $n"])
        return f'{skill}({"f" * bool(suffix)}"{self.label_count}{suffix}")'

    def generate_test(self, depth=1):
        if depth and self.rng.random() < 0.35:
            template = self.rng.choice(["({} and {})", "({} or {})", "(not {} and {})"])
            return tuple(map(template.format, self.generate_test(depth - 1), self.generate_test(depth - 1)))
        skill, template = self.rng.choice(
            [
                *[("act", "{}"), ("act", "not {}")] * 2,
                *[(skill, "{}") for skill in OUTPUTS],
                ("count_boxes", "0 < {} < 2"),
                ("count_boxes", "{} + n > 1"),
                ("list_tags", '"y" in {}'),
                ("list_tags", "len({}) == 1"),
                *[("act", text) for text in ("n", "n < 2", "n % 2 == 0", "seen", "result", "not result")],
            ]
        )
        call = self.generate_call(skill)
        reference = f"attempt(lambda: {call})" if skill in {"act", "read_tag"} else call
        return template.format(call), template.format(reference)

    def generate_block(self, depth, is_in_loop=False):
        statements = [self.generate_statement(depth, is_in_loop) for _ in range(self.rng.randint(1, 2))]
        return tuple(textwrap.indent("\n".join(texts), "    ") for texts in zip(*statements, strict=True))

    def generate_statement(self, depth, is_in_loop):
        rng, call = self.rng, self.generate_call()
        if not depth or rng.random() < 0.25:
            jumps = ["return", "raise CallError", *["break", "continue"] * 2 * is_in_loop]
            text = rng.choice([*[call] * 6, "n += 1", "n = n - 1", 'seen.append("a")', *jumps])
            return text, text
        query, counter = self.generate_call(rng.choice([*OUTPUTS])), f"i{self.label_count}"
        outcome = f"succeeded = has_succeeded(lambda: {query}); failed = not succeeded"
        template, *reference = rng.choice(
            [
                ["if {test}:\n{first}"],
                ["if {test}:\n{first}\nelse:\n{second}"],
                ["if {test}:\n{first}\nelif {other}:\n{second}"],
                ["for {counter} in range(2):\n{body}"],
                ["for {counter} in [0, 1, 2]:\n    n += {counter}\n{body}\nelse:\n{first}"],
                ['for tag in list_tags("all"):\n    act(tag)\n{body}'],
                ["{counter} = 0\nwhile {counter} < 2 and {test}:\n    {counter} += 1\n{body}\nelse:\n{first}"],
                ["try:\n{first}\nexcept Exception:\n{second}"],
                ["try:\n{first}\nexcept:\n    pass\nelse:\n{second}"],
                ["try:\n{first}\nfinally:\n    {call}"],
                ["({test}) or {call}"],
                ["{query}\nif failed:\n{first}", "{outcome}\nif failed:\n{first}"],
                ["{query}\nif succeeded and n:\n{first}", "{outcome}\nif succeeded and n:\n{first}"],
                ["result = {call}\nif result:\n{first}", "result = attempt(lambda: {call})\nif result:\n{first}"],
            ]
        )
        parts = {
            "test": self.generate_test(),
            "other": self.generate_test(),
            "first": self.generate_block(depth - 1, is_in_loop),
            "second": self.generate_block(depth - 1, is_in_loop),
            "body": self.generate_block(depth - 1, True),
        }
        shared = {"call": call, "query": query, "counter": counter, "outcome": outcome}
        return tuple(
            text.format(**shared, **{name: pair[index] for name, pair in parts.items()})
            for index, text in enumerate([template, *(reference or [template])])
        )

    def generate_program(self):
        header = "n = 0\nseen = []\nresult = None\n"
        return tuple(f'{header}{textwrap.dedent(text)}\nact(f"end {{n}}")' for text in self.generate_block(2))


class CallError(Exception):
    pass


def generate_reply(seed, index, skill):
    """Return the outputs of the call number `index`, or None if it fails."""
    rng, output = random.Random(f"{seed} {index}"), OUTPUTS[skill]
    return None if rng.random() < 0.2 else {output: rng.choice(REPLIES[output])} if output else {}


def attempt(call):
    try:
        return call()
    except CallError:
        return None


def run_in_python(program, seed):
    calls = []

    def call_skill(skill, label):
        calls.append((skill, label))
        if (reply := generate_reply(seed, len(calls), skill)) is None:
            raise CallError
        return reply.get(OUTPUTS[skill], True)

    scope = {skill: lambda label, skill=skill: call_skill(skill, label) for skill in OUTPUTS}
    scope |= {"CallError": CallError, "attempt": attempt, "has_succeeded": lambda call: bool(attempt(lambda: [call()]))}
    exec(f"def main():\n{textwrap.indent(program, '    ')}", scope)  # noqa: S102 (generated by this module)
    return "succeeded" if scope["has_succeeded"](scope["main"]) else "failed", calls


def run_in_executor(harness, root, seed):
    queries = harness.robot.queries
    queries.clear()

    def reply_to_call(*_):
        reply = generate_reply(seed, len(queries), queries[-1][1])
        return Failure("It failed.") if reply is None else reply

    harness.robot.responders = dict.fromkeys(OUTPUTS, reply_to_call)
    return harness.run_tree(serialise_node(root)), [(skill, args["label"]) for _, skill, args in queries]


def test_generated_program_makes_the_same_calls_as_python():
    harness, statuses = ExecutorHarness(SKILLS), Counter()
    registry = FunctionRegistry(harness.manifest, {})
    try:
        for seed in range(PROGRAM_COUNT):
            program, reference = ProgramGenerator(seed).generate_program()
            try:
                root = parse_program(program, registry).root
            except NotationError:
                statuses["rejected"] += 1
                continue
            for run_seed in (f"{seed} a", f"{seed} b"):
                status, calls = run_in_executor(harness, root, run_seed)
                statuses[status] += 1
                if status == "rejected":
                    break
                assert (status, calls) == run_in_python(reference, run_seed), f"seed={run_seed}\n{program}"
    finally:
        harness.executor.close()
    assert statuses["rejected"] < PROGRAM_COUNT / 10 < min(statuses["succeeded"], statuses["failed"]), statuses
