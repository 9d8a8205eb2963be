"""Postconditions, Finally and catch_on_halt."""

import pytest

from bt_agent.diagnostics import InvalidError
from bt_agent.safety.validator import validate
from bt_agent.tree.xml.reader import XmlReader
from test.support.xml_text import parse_xml
from test.tree.xml.test_reader import build_document, format_calls

HOOKS = " ".join(
    f"{name}=\"log += '{name[3] if name != '_post' else 'P'}'\""
    for name in ("_onSuccess", "_onFailure", "_onHalted", "_post")
)
UNREADY = "<Sequence><unready/><a/></Sequence>"
RACE = '<Parallel success_count="1" failure_count="-1">{}<Sleep msec="100"/></Parallel>'


@pytest.mark.parametrize(
    ("body", "fail", "expected_log"),
    [
        (f"<a {HOOKS}/>", {}, "SP+"),
        (f"<a {HOOKS}/>", {"a": 1}, "FP"),
        (f'<a {HOOKS} _successIf="ready"/>', {"a": 1}, "SP+"),
        (f'<a {HOOKS} _failureIf="ready" _successIf="ready"/>', {}, "FP"),
        (f'<a {HOOKS} _skipIf="ready"/>', {}, "+"),
        (f"<a {HOOKS} _onStart=\"log += 'B'\"/>", {}, "BSP+"),
        (f'<Timeout msec="100"><a {HOOKS}/></Timeout>', {}, "H"),
        (f'<Timeout msec="100"><Sequence {HOOKS}><a _onHalted="log += \'h\'"/></Sequence></Timeout>', {}, "hH"),
        (f'<Timeout msec="100"><Sequence><a/><b {HOOKS}/></Sequence></Timeout>', {}, ""),
        (f'<Sequence {HOOKS} _while="ready"><unready/><a/></Sequence>', {}, "H+"),
        (f"<a {HOOKS} _while=\"log == '>'\"/>", {"a": 1}, "FP"),
        (f"<a {HOOKS} _while=\"log == '>'\"/>", {}, "SP+"),
        (f"<Sequence _while=\"log == '>'\"><a {HOOKS}/></Sequence>", {"a": 1}, "FP"),
        (f"<Sequence _while=\"log == '>'\"><a {HOOKS}/><b/></Sequence>", {}, "SP+"),
        (f"<ReactiveFallback><ScriptCondition code=\"log != '>'\"/><a {HOOKS}/></ReactiveFallback>", {"a": 1}, "FP"),
        (f'<Repeat num_cycles="2"><ForceSuccess><a {HOOKS}/></ForceSuccess></Repeat>', {"a": 1}, "FPSP+"),
        (
            f"<ReactiveSequence><ready _onFailure=\"log += 'F'\"/>{UNREADY}</ReactiveSequence>",
            {},
            "F",
        ),
    ],
)
def test_postconditions_run_as_in_behaviortree_cpp(manifest, simulate_tree, body, fail, expected_log):
    steps = f"<ForceSuccess><Sequence>{body}<Script code=\"log += '+'\"/></Sequence></ForceSuccess>"
    document = build_document(f"""<Sequence><Script code="log := '>'"/>{steps}<use text="{{log}}"/></Sequence>""")
    tree = parse_xml(document, manifest=manifest)
    assert validate(tree, manifest).ok
    assert simulate_tree(tree, **fail).calls[-1].args == {"text": f">{expected_log}"}


@pytest.mark.parametrize(
    ("body", "fail", "expected_calls", "expected_status"),
    [
        ("<Finally><a/><b/></Finally>", {}, "a b", "succeeded"),
        ("<Finally><a/><b/></Finally>", {"a": 1}, "A b", "failed"),
        ("<Finally><a/><b/></Finally>", {"b": 1}, "a B", "failed"),
        ('<Timeout msec="9000"><Finally><a/><b/></Finally></Timeout>', {"a": 1}, "A b", "failed"),
        (RACE.format("<Finally><a/><query/></Finally>"), {}, "(a) query", "succeeded"),
        (RACE.format("<Finally><a/><Sequence><query/><b/><c/></Sequence></Finally>"), {}, "(a) query (b)", "succeeded"),
        (RACE.format('<Finally halt_timeout_msec="9000"><a/><b/></Finally>'), {}, "(a) b", "succeeded"),
        (RACE.format('<Finally halt_timeout_msec="50"><a/><b/></Finally>'), {}, "(a) (b)", "succeeded"),
        ('<Timeout msec="100"><Finally halt_timeout_msec="9000"><a/><b/></Finally></Timeout>', {}, "(a) (b)", "failed"),
        (RACE.format("<TryCatch><a/><query/></TryCatch>"), {}, "(a)", "succeeded"),
        (RACE.format('<TryCatch catch_on_halt="true"><a/><query/></TryCatch>'), {}, "(a) query", "succeeded"),
        (RACE.format('<TryCatch catch_on_halt="true"><a/><b/></TryCatch>'), {}, "(a) (b)", "succeeded"),
        ('<TryCatch catch_on_halt="true"><a/><b/></TryCatch>', {"a": 1}, "A b", "failed"),
        ('<TryCatch catch_on_halt="true"><a/><b/></TryCatch>', {}, "a", "succeeded"),
    ],
)
def test_cleanup_runs_as_in_behaviortree_cpp(manifest, simulate_tree, body, fail, expected_calls, expected_status):
    tree = parse_xml(build_document(body), manifest=manifest)
    assert validate(tree, manifest).ok
    outcome = simulate_tree(tree, **fail)
    assert (format_calls(outcome), outcome.status) == (expected_calls, expected_status)


@pytest.mark.parametrize(("cleanup", "expected_count"), [("<b/>", 1), ("<query/>", 0)])
def test_cleanup_that_a_halt_would_cancel_gives_a_warning(manifest, cleanup, expected_count):
    warnings = []
    document = build_document(RACE.format(f"<Finally><a/>{cleanup}</Finally>"))
    XmlReader(manifest, warn=warnings.append).read_tree(document)
    assert [warning.line for warning in warnings if "<BtAgentEnsure>" in warning.message] == [3] * expected_count


def test_halt_timeout_that_applies_to_only_some_halts_is_rejected(manifest):
    race = RACE.format('<Finally halt_timeout_msec="500"><a/><b/></Finally>')
    with pytest.raises(InvalidError, match="<Finally> has a halt_timeout_msec"):
        parse_xml(build_document(f'<Timeout msec="900">{race}</Timeout>'), manifest=manifest)
