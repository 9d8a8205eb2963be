"""Skills that stand as conditions in reactive XML nodes are polled."""

import pytest

from bt_agent.diagnostics import InvalidError
from bt_agent.safety.validator import validate
from test.support.xml_text import parse_xml
from test.tree.xml.test_reader import build_document, format_calls

NOT_QUERY = "<Inverter><query/></Inverter>"


@pytest.mark.parametrize("has_manifest", [True, False])
@pytest.mark.parametrize(
    ("body", "failure_count", "expected_calls", "expected_status"),
    [
        (f"<ReactiveSequence>{NOT_QUERY}<a/></ReactiveSequence>", None, "a", "succeeded"),
        (f"<ReactiveSequence>{NOT_QUERY}<a/></ReactiveSequence>", 1, "(a)", "failed"),
        ("<ReactiveFallback><query/><a/></ReactiveFallback>", 1, "(a)", "succeeded"),
        (f"<ReactiveSequence><Fallback>{NOT_QUERY}<b/></Fallback><a/></ReactiveSequence>", 1, "(a) b a", "succeeded"),
        (f"<WhileDoElse>{NOT_QUERY}<a/></WhileDoElse>", 1, "(a)", "failed"),
        ("<WhileDoElse><query/><a/><b/></WhileDoElse>", 1, "(b) a", "succeeded"),
        ("<WhileDoElse><query/><a/><b/></WhileDoElse>", None, "b", "succeeded"),
    ],
)
def test_changed_result_of_a_polled_skill_halts_the_running_child(
    manifest, simulate_tree, has_manifest, body, failure_count, expected_calls, expected_status
):
    tree = parse_xml(
        build_document(f'<Timeout msec="60000">{body}</Timeout>'), manifest=manifest if has_manifest else None
    )
    assert validate(tree, manifest).ok
    outcome = simulate_tree(tree, query=failure_count)
    actions = [call for call in format_calls(outcome).split() if "query" not in call.lower()]
    assert (" ".join(actions), outcome.status) == (expected_calls, expected_status)


@pytest.mark.parametrize(
    ("child", "subject"),
    [
        ("<Sequence><query/><unready/></Sequence>", "unready"),
        ('<Script code="n := m"/>', "an assignment"),
        ('<Sleep msec="5"/>', "wait"),
    ],
)
def test_earlier_child_that_cannot_be_polled_is_rejected(manifest, child, subject):
    with pytest.raises(InvalidError, match=rf"3: error \[not_rechecked\] .* but {subject} cannot be polled"):
        parse_xml(build_document(f"<ReactiveSequence>{child}<a/></ReactiveSequence>"), manifest=manifest)


@pytest.mark.parametrize("has_manifest", [True, False])
@pytest.mark.parametrize(
    "child", ['<query _onSuccess="n += 1"/>', '<Fallback><ready/><Script code="n += 1"/></Fallback>']
)
def test_script_that_would_count_ticks_is_rejected(manifest, child, has_manifest):
    document = build_document(f"<ReactiveSequence>{child}<a/></ReactiveSequence>")
    with pytest.raises(InvalidError, match="a script that computes cannot be polled"):
        parse_xml(document, manifest=manifest if has_manifest else None)
