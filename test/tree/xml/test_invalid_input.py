"""Mutated or oversized XML yields a diagnostic with a line number, never a crash or a hang."""

import copy
import random
import resource
import subprocess
import sys

from lxml import etree

from bt_agent.diagnostics import InvalidError
from bt_agent.safety.validator import validate
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.formats.serialiser import serialise_tree
from bt_agent.tree.xml.builtins import BUILTINS
from bt_agent.tree.xml.inlining import KIND_ALIASES, SCRIPT_ATTRIBUTES
from bt_agent.tree.xml.writer import to_xml
from test.support.mutation import CASE_COUNT
from test.support.xml_text import parse_xml
from test.tree.xml.test_reader import BEHAVIOUR_CASES, build_document, build_tree_element

TAGS = [*BUILTINS, *KIND_ALIASES, "a", "use", "look", "ready", "Action", "Condition", "BehaviorTree", "TreeNodesModel"]
TAGS = [*filter(str.isidentifier, TAGS), "query", "RoundRobin", "RateController", "Custom"]
ATTRIBUTE_NAMES = sorted({name for builtin in BUILTINS.values() for name in builtin.attributes})
ATTRIBUTE_NAMES += [*SCRIPT_ATTRIBUTES, "name", "ID", "_as", "_args", "_skill", "_header", "_autoremap", "_children"]
ATTRIBUTE_NAMES += ["text", "counts", "spot", "thing"]
ATTRIBUTE_VALUES = ["", "{x}", "{=}", "{@x.y}", "{ }", "{.}", "-1", "0", "2", "1e999", "9" * 5000]
ATTRIBUTE_VALUES += ["a b", "$x", "é", "ready", "a", "json:[", "json:{}", "json:NaN", 'json:"$"', "[1]", "1;2"]
ATTRIBUTE_VALUES += ['{"x": "$x"}', '{"": 1}', "x := 1", "x", "MainTree"]
ATTRIBUTE_VALUES += ["x := x + 1", "x := ready ? 'a' : 2", "x += mode .. 1; !x", "x & 3", "x[]", 'json:"${x + 1}"']


def mutate_xml(rng):
    """Return a test document with random elements renamed, removed or inserted, and attributes set or removed."""
    root, donor = (
        etree.fromstring(build_document(rng.choice(BEHAVIOUR_CASES)[0], version=rng.choice("344"))) for _ in "12"
    )
    for _ in range(rng.randint(1, 3)):
        element = rng.choice([*root.iterdescendants()] or [root])
        match rng.choice(["rename", "remove", "insert", "unset", "change", "set", "set", "set"]):
            case "rename":
                element.tag = rng.choice(TAGS)
            case "remove" if element is not root:
                element.getparent().remove(element)
            case "insert":
                element.append(copy.deepcopy(rng.choice([*donor.iterdescendants()])))
            case "unset" if element.attrib:
                del element.attrib[rng.choice(element.keys())]
            case "change" if element.attrib:
                element.set(rng.choice(element.keys()), rng.choice(ATTRIBUTE_VALUES))
            case _:
                element.set(rng.choice(ATTRIBUTE_NAMES), rng.choice(ATTRIBUTE_VALUES))
    text = etree.tostring(root)
    return text[: rng.randrange(len(text))] if rng.random() < 0.02 else text


def test_mutated_xml_is_rejected_with_a_line_or_parses_to_a_usable_tree(manifest):
    parsed_count = 0
    for seed in range(10 * CASE_COUNT):
        rng = random.Random(seed)
        try:
            parsed = parse_xml(text := mutate_xml(rng), manifest=rng.choice([manifest, None]))
        except InvalidError as error:
            diagnostics = error.diagnostics
            assert all(diagnostic.line for diagnostic in diagnostics), text
            continue
        codes = [
            {
                diagnostic.code
                for diagnostic in validate(candidate, manifest).diagnostics
                if diagnostic.severity == "error"
            }
            for candidate in (parsed, parse_tree(serialise_tree(parsed)))
        ]
        assert codes[0] == codes[1] and to_xml(parsed), text
        parsed_count += 1
    assert parsed_count > CASE_COUNT


def test_oversized_xml_is_rejected_within_memory_and_cpu_limits(tmp_path):
    def set_resource_limits():
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    def build_subtree_calls(name, count):
        return "<Sequence>" + f'<SubTree ID="{name}"/>' * count + "</Sequence>"

    texts = [
        build_document("<Inverter>" * 100_000 + "<a/>" + "</Inverter>" * 100_000),
        build_document("<Sequence>" + "<a/>" * 7_000_000 + "</Sequence>"),
        build_document("<a " + " ".join(f'a{number}="1"' for number in range(300_000)) + "/>"),
        build_document("<RecoveryNode>" * 30 + "<a/>" + "<b/></RecoveryNode>" * 30),
        build_document(
            build_subtree_calls("T0", 2),
            "".join(build_tree_element(f"T{number}", build_subtree_calls(f"T{number + 1}", 2)) for number in range(20)),
        ),
        build_document(
            build_subtree_calls("Long", 5000), build_tree_element("Long", f'<a text="{"word " * 1_000_000}"/>')
        ),
        build_document(f'<Script code="{" " * 1_000_000}x"/>'),
        build_document('<BtAgentCheck condition="' + "\\'" * 500_000 + '"/>'),
        build_document(f'<a value="json:{"[" * 900}{"]" * 900}"/>'),
        "<root>" + "<a '<!--" * 400_000,
        build_document(f'<set_speed value="{"1" * 1_000_000}x"/>'),
    ]
    files = [tmp_path / f"tree_{number}.xml" for number in range(len(texts))]
    for file, text in zip(files, texts, strict=True):
        file.write_text(text)
    command = [sys.executable, "-m", "bt_agent", "check", "-m", "r80", *files]
    result = subprocess.run(command, preexec_fn=set_resource_limits, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr) == (3, "")
    assert [line.partition(":")[0] for line in result.stdout.splitlines()] == list(map(str, files))
    assert result.stdout.count("[too_large]") == 6
