"""The XML reader preserves the semantics of each node, or rejects it."""

import pytest

from bt_agent.diagnostics import InvalidError
from bt_agent.safety.validator import validate
from bt_agent.tree.files import load_tree, save_tree
from bt_agent.tree.formats.serialiser import serialise_tree
from bt_agent.tree.library import load_library
from bt_agent.tree.xml.reader import XmlReader
from test.support.xml_text import parse_xml


def build_document(body, definitions="", version=4):
    main = build_tree_element("MainTree", body)
    return f'<root BTCPP_format="{version}" main_tree_to_execute="MainTree">\n{main}{definitions}</root>'


def build_tree_element(name, body):
    return f'<BehaviorTree ID="{name}">\n{body}</BehaviorTree>'


def build_retry(body):
    return f'<RetryUntilSuccessful num_attempts="3">{body}</RetryUntilSuccessful>'


def format_calls(outcome):
    """Format a skill that failed in upper case, and one that was cancelled in brackets."""
    formatters = {"succeeded": str, "failed": str.upper, "cancelled": "({})".format}
    return " ".join(formatters[call.outcome](call.skill) for call in outcome.calls)


DELAYED_B = '<Delay delay_msec="100"><b/></Delay>'
DELAYED_C = '<Delay delay_msec="200"><c/></Delay>'

BEHAVIOUR_CASES = [
    ("<Sequence><a/><b/><c/></Sequence>", {"b": 1}, "a B", False),
    ("<Fallback><a/><b/><c/></Fallback>", {"a": 1}, "A b", True),
    (build_retry("<Sequence><a/><b/></Sequence>"), {"b": 1}, "a B a b", True),
    (build_retry("<SequenceWithMemory><a/><b/><c/></SequenceWithMemory>"), {"b": 1, "c": 1}, "a B b C c", True),
    (build_retry("<SequenceWithMemory><a/><b/></SequenceWithMemory>"), {"a": 1, "b": 2}, "A a B B", False),
    ('<RetryUntilSuccessful num_attempts="0"><a/></RetryUntilSuccessful>', {}, "", False),
    ('<Repeat num_cycles="2"><a/></Repeat>', {}, "a a", True),
    ("<KeepRunningUntilFailure><Inverter><a/></Inverter></KeepRunningUntilFailure>", {"a": 2}, "A A a", False),
    ("<ForceFailure><a/></ForceFailure>", {}, "a", False),
    ("<ForceSuccess><a/></ForceSuccess>", {"a": 1}, "A", True),
    ('<Timeout msec="100"><a/></Timeout>', {}, "(a)", False),
    ('<Timeout msec="0"><a/></Timeout>', {}, "a", True),
    ("<IfThenElse><a/><b/><c/></IfThenElse>", {"b": 1}, "a B", False),
    ("<IfThenElse><a/><b/><c/></IfThenElse>", {"a": 1}, "A c", True),
    ("<IfThenElse><a/><b/></IfThenElse>", {"a": 1}, "A", False),
    ("<IfThenElse><ScriptCondition code=\"!ready || mode != 'slow'\"/><b/><c/></IfThenElse>", {}, "c", True),
    ('<RecoveryNode number_of_retries="3"><a/><b/></RecoveryNode>', {"a": 2}, "A b A b a", True),
    ('<RecoveryNode number_of_retries="2"><a/><b/></RecoveryNode>', {"a": 9}, "A b A b A", False),
    ('<RecoveryNode number_of_retries="3"><a/><b/></RecoveryNode>', {"a": 1, "b": 1}, "A B", False),
    (f"<Parallel><a/>{DELAYED_B}</Parallel>", {"a": 1}, "A (b)", False),
    (f'<Parallel success_count="1"><a/>{DELAYED_B}</Parallel>', {"a": 1}, "A (b)", False),
    (f'<Parallel success_count="1" failure_count="-1"><a/>{DELAYED_B}</Parallel>', {"a": 1}, "A b", True),
    (f'<Parallel success_count="2" failure_count="2"><a/>{DELAYED_B}{DELAYED_C}</Parallel>', {}, "a b (c)", True),
    (f'<Parallel success_count="2" failure_count="2"><a/>{DELAYED_B}{DELAYED_C}</Parallel>', {"b": 1}, "a B c", True),
    (f"<ParallelAll><a/>{DELAYED_B}</ParallelAll>", {"a": 1}, "A b", False),
    ("<TryCatch><a/><b/><c/></TryCatch>", {"a": 1}, "A c", False),
    ('<Repeat num_cycles="2"><Sequence><RunOnce><a/></RunOnce><b/></Sequence></Repeat>', {}, "a b b", True),
    ("<ReactiveSequence><ready/><Sequence><unready/><a/></Sequence></ReactiveSequence>", {}, "unready", False),
    ("<WhileDoElse><ready/><Sequence><unready/><a/></Sequence><b/></WhileDoElse>", {}, "unready b", True),
    ('<Switch2 variable="{mode}" case_1="fast" case_2="slow"><a/><b/><c/></Switch2>', {}, "b", True),
    ('<Precondition if="!ready" else="SUCCESS"><a/></Precondition>', {}, "", True),
    ('<Sequence><a _skipIf="ready"/><b _successIf="ready"/><c/><a _failureIf="ready"/></Sequence>', {}, "c", False),
    ('<Fallback><a _while="!ready"/><b/></Fallback>', {}, "b", True),
    ('<LoopInt queue="1;2" value="{n}" if_empty="FAILURE"><a/></LoopInt>', {}, "a a", False),
]


@pytest.mark.parametrize(("body", "fail", "expected_calls", "expected_success"), BEHAVIOUR_CASES)
def test_builtin_node_behaves_as_in_behaviortree_cpp(
    manifest, simulate_tree, body, fail, expected_calls, expected_success
):
    tree = parse_xml(build_document(body), manifest=manifest)
    assert validate(tree, manifest).ok
    outcome = simulate_tree(tree, **fail)
    assert format_calls(outcome) == expected_calls
    assert (outcome.status == "succeeded") == expected_success


def test_attribute_with_manifest_is_parsed_as_declared_type(manifest):
    body = '<use text="42" amount="1e-1" flag="1" counts="1;2" spot="json:{&quot;x&quot;: 1, &quot;y&quot;: 2}"/>'
    expected = {"text": "42", "amount": 0.1, "flag": True, "counts": [1, 2], "spot": {"x": 1, "y": 2}}
    assert parse_xml(build_document(body), manifest=manifest).root.args == expected
    assert parse_xml(build_document('<use text="$5" amount=""/>'), manifest=manifest).root.args == {"text": "$5"}
    report = validate(parse_xml(build_document('<use amount="0,3" flag="2"/>'), manifest=manifest), manifest)
    assert [diagnostic.code for diagnostic in report.diagnostics] == ["wrong_type", "wrong_type"]


def test_attribute_without_manifest_is_typed_by_node_model_then_by_text():
    model = '<TreeNodesModel><Action ID="go"><input_port name="a" type="std::string"/><output_port name="e"/></Action>'
    call = parse_xml(
        build_document('<go a="42" b="42" c="true" d="007" e="{error}"/>', model + "</TreeNodesModel>")
    ).root
    assert (call.args, call.bind) == ({"a": "42", "b": 42, "c": True, "d": "007"}, {"e": "error"})


@pytest.mark.parametrize("has_manifest", [True, False])
def test_output_port_read_by_later_input_passes_its_value(manifest, simulate_tree, has_manifest):
    body = '<Sequence><look thing="{it}"/><use text="{it}"/></Sequence>'
    tree = parse_xml(build_document(body), manifest=manifest if has_manifest else None)
    assert simulate_tree(tree).calls[-1].args == {"text": "cup_1"}


def test_nested_subtrees_share_remapped_keys_only(manifest, simulate_tree):
    subtrees = build_tree_element("One", '<SubTree ID="Two" _autoremap="true"/>') + build_tree_element(
        "Two", '<SubTree ID="Three" out="{found}"/>'
    )
    subtrees += build_tree_element(
        "Three", '<Sequence><look thing="{out}"/><Script code="mine:=2"/><use text="{mine}"/></Sequence>'
    )
    body = '<Script code="mine := 1"/><SubTree ID="One" found="{it}"/><use text="{it}" amount="{mine}"/>'
    calls = simulate_tree(parse_xml(build_document(f"<Sequence>{body}</Sequence>", subtrees), manifest=manifest)).calls
    assert [call.args for call in calls[1:]] == [{"text": "2"}, {"text": "cup_1", "amount": 1}]


@pytest.mark.parametrize(
    ("call", "text"),
    [
        ('<SubTree ID="Say" words="greeting"/>', "hello"),
        ('<SubTreePlus ID="Say" words="greeting"/>', "greeting"),
        ('<SubTree ID="Say" __shared_blackboard="true"/>', "shared"),
        ('<Say words="greeting"/>', "hello"),
    ],
)
def test_format_3_subtree_resolves_its_ports(manifest, simulate_tree, call, text):
    assignments = (
        '<SetBlackboard output_key="greeting" value="hello"/><SetBlackboard output_key="words" value="shared"/>'
    )
    document = build_document(
        f"<Sequence>{assignments}{call}</Sequence>",
        build_tree_element("Say", '<Action ID="use" text="{words}"/>'),
        version=3,
    )
    assert simulate_tree(parse_xml(document, manifest=manifest)).calls[0].args == {"text": text}


@pytest.mark.parametrize(("fail", "amount"), [({}, 0.5), ({"a": 1}, 0.1)])
def test_conditional_assignment_is_bound_at_run_time(manifest, simulate_tree, fail, amount):
    branch = '<ForceSuccess><Sequence><a/><SetBlackboard output_key="v" value="0.5"/></Sequence></ForceSuccess>'
    tree = parse_xml(
        build_document(f'<Sequence><Script code="v:=0.1"/>{branch}<use amount="{{v}}"/></Sequence>'), None, manifest
    )
    assert validate(tree, manifest).ok
    assert simulate_tree(tree, **fail).calls[-1].args == {"amount": amount}


@pytest.mark.parametrize(
    ("body", "fragment"),
    [
        ("<WaitValueUpdate><a/></WaitValueUpdate>", "<WaitValueUpdate> has no equivalent"),
        ("<a><b/></a>", "has children, but a is a skill"),
        ("<FallBack><a/></FallBack>", "did you mean Fallback?"),
        ('<Repeat num_cycle="2"><a/></Repeat>', "unknown attribute num_cycle"),
        ('<Repeat num_cycles="two"><a/></Repeat>', "needs an integer"),
        ('<Sleep msec="-5"/>', "<Sleep>"),
        ("<Inverter><a/><b/></Inverter>", "has 2 children"),
        ('<Inverter><a _skipIf="ready"/></Inverter>', "skipped"),
        ('<Precondition if="ready" else="RUNNING"><a/></Precondition>', "RUNNING"),
        ("<ReactiveSequence><a/><b/></ReactiveSequence>", "<a> is run again on every tick"),
        ('<SubTree ID="MainTree"/>', "MainTree > MainTree"),
        ('<look thing="cup"/>', "to a literal"),
        ('<UnsetBlackboard key="x"/>', "<UnsetBlackboard>"),
        ("<wait/>", "<wait>"),
        ("""<use amount='json:{"x": 1, "x": 2}'/>""", "given twice"),
        (
            (
                '<Switch2 variable="{v}" case_1="1" case_2="2"><a/><b/><TryCatch><Script code="v:=1"/><c/></TryCatch>'
                "</Switch2>"
            ),
            "may be halted",
        ),
    ],
)
def test_unsupported_node_is_rejected_with_its_name_and_line(manifest, body, fragment):
    with pytest.raises(InvalidError) as raised:
        parse_xml(build_document(body), "tree.xml", manifest)
    diagnostic = raised.value.diagnostics[0]
    assert fragment in diagnostic.message
    assert (diagnostic.file, diagnostic.line) == ("tree.xml", 3)


@pytest.mark.parametrize("suffix", [".yaml", ".json", ".xml"])
@pytest.mark.parametrize(
    "body",
    [
        "<ReactiveSequence><a/><b/></ReactiveSequence>",
        '<ReactiveFallback><Inverter><a _description="A note."/></Inverter><b/></ReactiveFallback>',
        '<ReactiveSequence><Condition ID="a" _successIf="ready"/><b/></ReactiveSequence>',
        "<WhileDoElse><a/><b/></WhileDoElse>",
        "<WhileDoElse><a/><b/><c/></WhileDoElse>",
    ],
)
def test_polled_skill_converted_without_manifest_fails_validation(manifest, tmp_path, body, suffix):
    warnings = []
    save_tree(XmlReader(warn=warnings.append).read_tree(build_document(body)), converted := tmp_path / f"tree{suffix}")
    assert [warning.code for warning in warnings] == ["not_rechecked"]
    report = validate(load_tree(converted, manifest), manifest)
    assert {diagnostic.code for diagnostic in report.diagnostics if diagnostic.severity == "error"} == {"not_rechecked"}


def test_include_needs_a_file_and_rejects_a_cycle(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/part.xml").write_text(f'<root BTCPP_format="4">{build_tree_element("Part", "<a/>")}</root>')
    (main := tmp_path / "main.xml").write_text(
        build_document('<SubTree ID="Part"/>', '<include path="parts/part.xml"/>')
    )
    assert serialise_tree(load_tree(main)) == {"a": {}, "name": "Part"}
    with pytest.raises(InvalidError, match="only in a tree that is read from a file"):
        parse_xml(main.read_text())
    (tmp_path / "parts/part.xml").write_text('<root><include path="../main.xml"/></root>')
    with pytest.raises(InvalidError, match=r"main\.xml > part\.xml > main\.xml"):
        load_tree(main)


def test_external_entity_is_rejected_without_being_read(tmp_path):
    (other := tmp_path / "other.txt").write_text("private words")
    with pytest.raises(InvalidError, match="DOCTYPE") as raised:
        parse_xml(f'<!DOCTYPE root [<!ENTITY e SYSTEM "{other.as_uri()}">]>' + build_document("<a>&e;</a>"))
    assert "private words" not in str(raised.value)


def test_library_xml_yields_each_tree_with_free_keys_as_inputs(manifest, tmp_path):
    trees = build_tree_element("pour", '<use amount="{litres}"/>') + build_tree_element("rest", "<a/>")
    (tmp_path / "several.xml").write_text(f'<root BTCPP_format="4">{trees}</root>')
    (tmp_path / "single.xml").write_text(build_document("<b/>"))
    library = load_library(manifest, [tmp_path])
    assert library.keys() - load_library(manifest).keys() == {"pour", "rest", "single"}
    assert library["pour"].inputs["litres"].type == "number"
