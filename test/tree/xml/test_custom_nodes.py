"""Custom controls and decorators as library trees, and the bundled ones against the C++ nodes of their names."""

import random

import pytest

from bt_agent.diagnostics import InvalidError
from bt_agent.manifest.loader import parse_manifest
from bt_agent.planning.functions import FunctionRegistry
from bt_agent.safety.validator import validate
from bt_agent.tree.common import load_common_trees
from bt_agent.tree.files import load_tree
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.formats.serialiser import serialise_tree
from bt_agent.tree.library import load_library
from bt_agent.tree.xml.reader import XmlReader
from test.support.xml_text import parse_xml
from test.tree.xml.test_reader import build_document, format_calls

ROUND_ROBIN = "<RoundRobin><a/><b/><c/></RoundRobin>"
RETRY = '<RetryUntilSuccessfulOrTimeout num_seconds="{}"><a/></RetryUntilSuccessfulOrTimeout>'
TWICE = """
inputs: {body: node, times: {type: integer, min: 1, max: 5, default: 2}}
root: {repeat: {times: $times, do: {run: $body}}}
"""


def build_loop(count, body):
    return f'<Repeat num_cycles="{count}"><ForceSuccess>{body}</ForceSuccess></Repeat>'


def predict_round_robin(failure_counts, wraps_around, call_count):
    """Return the calls and the last status of Nav2's RoundRobin, if each skill fails its first `failure_counts`."""
    remaining, calls, index, is_success = dict(failure_counts), [], 0, False
    for _ in range(call_count):
        for _ in range(3):
            skill, index = "abc"[index], (index + 1) % 3
            is_success = remaining[skill] <= 0
            remaining[skill] -= 1
            calls.append(skill if is_success else skill.upper())
            if is_success or (index == 0 and not wraps_around):
                break
        index = index if is_success else 0
        calls += ["query"] if is_success else []
    return " ".join(calls)


@pytest.mark.parametrize(
    ("attribute", "version", "wraps_around"),
    [("", 4, False), ('wrap_around="true"', 4, True), ("", 3, True)],
)
def test_round_robin_calls_match_nav2(manifest, simulate_tree, attribute, version, wraps_around):
    body = build_loop(6, f"<Sequence><RoundRobin {attribute}><a/><b/><c/></RoundRobin><query/></Sequence>")
    tree, rng = parse_xml(build_document(body, version=version), manifest=manifest), random.Random(1)
    assert validate(tree, manifest, load_library(manifest)).ok
    for _ in range(25):
        failure_counts = {skill: rng.randint(0, 4) for skill in "abc"}
        outcome = simulate_tree(tree, **{skill: count for skill, count in failure_counts.items() if count})
        assert format_calls(outcome) == predict_round_robin(failure_counts, wraps_around, 6), failure_counts


@pytest.mark.parametrize(
    ("body", "fail", "expected_calls"),
    [
        (f"<Sequence>{ROUND_ROBIN}{ROUND_ROBIN}</Sequence>", {}, "a a"),
        (
            build_loop(3, '<Timeout msec="100"><RoundRobin><query/><a/><b/></RoundRobin></Timeout>'),
            {},
            "query (a) query",
        ),
        (build_loop(4, "<RoundRobin><RoundRobin><a/><b/></RoundRobin><c/></RoundRobin>"), {}, "a c b c"),
        (
            f'<RecoveryNode number_of_retries="3"><query/>{ROUND_ROBIN}</RecoveryNode>',
            {"query": 2},
            "QUERY a QUERY b query",
        ),
        (
            f'<RecoveryNode number_of_retries="2"><Sequence>{ROUND_ROBIN}<query/></Sequence><look/></RecoveryNode>',
            {"query": 9},
            "a QUERY look b QUERY look c QUERY",
        ),
        (f"<RecoveryNode>{ROUND_ROBIN}<look/></RecoveryNode>", {"a": 1, "b": 1, "c": 1, "look": 1}, "A B C LOOK"),
        (build_loop(2, '<RateController hz="0.01"><a/></RateController>'), {"a": 1}, "A a"),
        ('<RoundRobin><RateController hz="1"><a/></RateController><b/></RoundRobin>', {"a": 1}, "A b"),
        (RETRY.format(60), {"a": 2}, "A A a"),
        (
            f"<Fallback>{RETRY.format(0.1)}<b/></Fallback>",
            {},
            "(a) b",
        ),
        (
            f"<Fallback>{RETRY.format(0)}<b/></Fallback>",
            {},
            "b",
        ),
    ],
)
def test_common_tree_calls_match_the_cpp_node(manifest, simulate_tree, body, fail, expected_calls):
    tree = parse_xml(build_document(body), manifest=manifest)
    assert validate(tree, manifest, load_library(manifest)).ok
    assert format_calls(simulate_tree(tree, **fail)) == expected_calls


@pytest.mark.parametrize("parent", ["ReactiveSequence", "WhileDoElse", "PipelineSequence"])
def test_rate_controller_under_a_reticking_parent_is_rejected(manifest, parent):
    document = build_document(f'<{parent}>\n<RateController hz="1"><a/></RateController><b/></{parent}>')
    with pytest.raises(
        InvalidError, match=rf"4: error \[not_rechecked\] <RateController> may be ticked again by <{parent}>"
    ):
        parse_xml(document, manifest=manifest)
    converted = XmlReader(warn=lambda _: None).read_tree(document)
    pipeline = {"inputs": {"children": {"type": "list", "items": "node"}}, "root": {"run": "${children[0]}"}}
    library = {**load_library(manifest), "PipelineSequence": parse_tree(pipeline)}
    assert "not_rechecked" in {each.code for each in validate(converted, manifest, library).diagnostics}


def test_custom_decorator_runs_its_library_tree_in_the_scope_of_the_xml(manifest, simulate_tree, tmp_path):
    (tmp_path / "Twice.yaml").write_text(TWICE)
    library = load_library(manifest, [tmp_path])
    body = '<Script code="n := 1"/><Twice times="3"><use amount="{n}" _post="n := 2"/></Twice>'
    tree = XmlReader(manifest, library).read_tree(build_document(f"<Sequence>{body}</Sequence>"))
    assert validate(tree, manifest, library).ok
    assert [call.args["amount"] for call in simulate_tree(tree, library).calls] == [1, 2, 2]
    with pytest.raises(InvalidError, match="<Twice> has 2 children, but takes 1"):
        XmlReader(manifest, library).read_tree(build_document("<Twice><a/><b/></Twice>"))


def test_custom_node_with_no_tree_converts_with_a_warning_and_is_rejected_for_running(manifest, tmp_path):
    (path := tmp_path / "tree.xml").write_text(build_document('<Shuffle seed="3"><a/><Slowly><b/></Slowly></Shuffle>'))
    warnings = []
    tree = load_tree(path, warn=warnings.append)
    assert serialise_tree(tree) == {"Shuffle": {"seed": 3, "children": [{"a": {}}, {"Slowly": {"child": {"b": {}}}}]}}
    assert "Slowly.yaml with the inputs child: node" in warnings[0].message
    assert warnings[1].message == (
        "<Shuffle> is a custom control, so it runs only with a library tree of that name. Write Shuffle.yaml with the "
        "inputs children: {type: list, items: node}, seed, start the children with run, and pass its directory to "
        "--library."
    )
    assert not validate(tree, manifest, load_library(manifest)).ok
    with pytest.raises(InvalidError) as raised:
        load_tree(path, manifest, load_library(manifest))
    assert [(each.code, each.line, each.message) for each in raised.value.diagnostics] == [
        ("unknown_skill", 3, warning.message) for warning in warnings
    ]


@pytest.mark.parametrize("options", [[], ["-m", "tabletop"]])
def test_show_warns_of_a_missing_tree_and_check_rejects_it(command_line, tmp_path, options):
    body = "<PipelineSequence><RateController><Sleep msec='1'/></RateController><AlwaysSuccess/></PipelineSequence>"
    (path := tmp_path / "tree.xml").write_text(build_document(body))
    shown, checked = command_line("show", path, *options), command_line("check", path, "-m", "tabletop")
    assert (shown.returncode, checked.returncode) == (0, 3)
    assert "PipelineSequence.yaml" in shown.stderr
    assert "PipelineSequence.yaml" in checked.stdout


def test_common_tree_is_overridable_shadows_no_skill_and_is_not_offered_to_the_model(manifest, tmp_path):
    library = load_library(manifest)
    assert library.keys() == {"RoundRobin", "RateController", "RetryUntilSuccessfulOrTimeout"}
    assert not library.keys() & FunctionRegistry(manifest, library).functions.keys()
    (tmp_path / "RateController.yaml").write_text(TWICE)
    document = build_document(
        "<RetryUntilSuccessfulOrTimeout><RateController><a/></RateController></RetryUntilSuccessfulOrTimeout>"
    )
    tree = XmlReader(manifest, load_library(manifest, [tmp_path])).read_tree(document)
    assert tree.root.bodies["child"].bodies.keys() == {"body"}
    skills = [{"name": "RoundRobin", "interface": {"type": "service", "name": "/next"}}]
    assert "RoundRobin" not in load_library(parse_manifest({"skills": skills}))
    assert load_common_trees(parse_manifest({"types": {"node": ["a"]}, "skills": skills})) == {}
