"""Checking a run against its expectation."""

import json
from itertools import combinations, permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bt_agent.documents.reader import parse_document
from bt_agent.evaluation.call_log import find_sequence_error
from bt_agent.evaluation.expectation import Expectation
from bt_agent.evaluation.oracle import RobotRecord, find_unmet_expectations
from bt_agent.evaluation.patterns import matches_pattern, normalise_pattern
from bt_agent.manifest.skills import Skill
from bt_agent.robots.sim.robot import ReceivedCall
from bt_agent.tasks.result import RunResult


def create_skill(name, interface_type="service", **fields):
    return Skill.model_validate({"name": name, "interface": {"type": interface_type, "name": "/x"}, **fields})


GO, BEEP = create_skill("go", "action"), create_skill("beep")
CALLS = (
    ReceivedCall(GO, {"to": "hall"}, 0, 1, "succeeded"),
    ReceivedCall(GO, {"to": "dock"}, 1, 2, "failed"),
    ReceivedCall(BEEP, {}, 3, 3, "succeeded"),
)
WORLD = {"room": "hall", "objects": [{"name": "cup", "on": "desk"}]}
RUN = RunResult("succeeded", "", outputs={"count": 3}, world=WORLD)


def list_unmet(text, result=RUN, calls=CALLS):
    expect = Expectation.model_validate(parse_document(text))
    return find_unmet_expectations(expect, result, RobotRecord(calls, {"speed": 0.2}, 3))


@pytest.mark.parametrize(
    "text",
    [
        "[failed, succeeded]",
        "{state: speed > 0, world: {objects: [{name: cup}]}, outputs: {count: 3}, counts: {go: 1}}",
        "{min_seconds: 3, max_seconds: 3}",
        "{calls: [{go: {to: hall}}, {beep: {}}]}",
        "{calls: [{go: {to: hall}, beep: {}}]}",
        "{calls: [{go: {speed: null}}, {beep: , min_delay: 2}]}",
        "{calls: [{any_order: [beep, go]}]}",
        "{calls: [go, {go: {}, outcome: failed}], strict: true}",
        "{calls: [go], strict: true, allowed: [{go: {to: dock}}]}",
        "{forbidden: [{go: {to: lab}}, {go: {to: dock}, outcome: succeeded}]}",
        "{counts: {go: 1}, any_of: [declined, {calls: [beep, go]}, {calls: [go, beep]}]}",
    ],
)
def test_oracle_all_expectations_met_reports_nothing(text):
    assert list_unmet(text) == []


@pytest.mark.parametrize(
    ("text", "expected_text"),
    [
        ("failed", "ended as succeeded"),
        ("{state: speed > 0 and speed > 1}", "speed > 1 does not hold"),
        ("{world: {room: dock}}", "room is 'hall'"),
        ("{world: {held: null}}", "held is missing"),
        ("{world: {objects: [{name: cup}, {name: cup}]}}", "objects lack"),
        ("{outputs: {count: 4}}", "count is 3, not 4"),
        ("{calls: [beep, go]}", "in the expected order"),
        ("{calls: [{go: {to: dock}}]}", "in the expected order"),
        ("{calls: [{any_order: [beep, beep]}]}", "next expected call was beep"),
        ("{calls: [go, {beep: {}, min_delay: 2.1}]}", "after at least 2.1 s"),
        ("{calls: [go], strict: true}", "which ended as failed, was not expected"),
        ("{strict: true}", "was not expected; no expected call was left"),
        ("{forbidden: [{go: {to: dock}}]}", "is forbidden"),
        ("{counts: {beep: 0}}", "1 times, not 0"),
        ("{min_seconds: 5}", "under 5 s"),
        ("{max_seconds: 2}", "over 2 s"),
        ("{counts: {go: 2}, any_of: [declined, {calls: [go]}]}", "in any_of[1], go succeeded 1 times"),
    ],
)
def test_oracle_one_unmet_expectation_reports_it(text, expected_text):
    (message,) = list_unmet(text)
    assert expected_text in message


def test_oracle_strict_accepts_only_failed_attempts_at_the_next_call():
    retried = (CALLS[1], ReceivedCall(GO, {"to": "dock"}, 2, 3, "succeeded"))
    assert list_unmet("{calls: [{go: {to: dock}}], strict: true}", calls=retried) == []
    assert list_unmet("{calls: [{go: {to: hall}}], strict: true}", calls=(CALLS[1], CALLS[0])) != []


def test_oracle_decline_with_calls_or_model_failure_is_unmet():
    assert list_unmet("declined", RunResult("needs_more_info", ""), calls=()) == []
    assert "moved the robot" in list_unmet("declined", RunResult("refused", ""))[0]
    assert "no usable answer" in list_unmet("declined", RunResult("rejected", "", model_failed=True))[0]


def test_skill_acts_unless_the_manifest_excludes_it():
    fields = [{"effects": {"lit": True}}, {"on_failure": {"lit": True}}, {"resources": ["arm"]}]
    assert all(skill.can_act for skill in (GO, *(create_skill("do", **entry) for entry in fields)))
    assert not BEEP.can_act and not create_skill("say", "topic").can_act


@pytest.mark.parametrize(
    ("text", "matching", "others"),
    [
        ("{near: 0.4, tolerance: 0.05}", [0.35, 0.45], [0.46, "0.4", None]),
        ("{min: 1, max: 3}", [1, 3], [0.9, 3.1, True]),
        (
            "{contains: [ANN, 3]}",
            ["Ann has 3.", "3.0 for Anna"],
            ["Ann: 13", "Ann: 3.5", "Ann: 0.3", "Ann: 30", "3", 3],
        ),
        (r"{matches: '\b(3|three)\b'}", ["Three cups"], ["threesome", None]),
        ("{contains: ann, not: {contains: bob}}", ["Ann"], ["Ann and Bob"]),
        ("{one_of: [desk, {min: 2}]}", ["Desk", 2], ["table", 1]),
        ("{ordered: [a, b]}", [["a", "b"]], [["b", "a"], ["a", "b", "c"], "ab"]),
        ("{min: 1}", [{"min": 1}], [{"min": 2}, {"other": 1}]),
    ],
)
def test_operator_pattern_matches_only_its_values(text, matching, others):
    pattern = normalise_pattern(parse_document(text), None, "value")
    assert [value for value in matching + others if matches_pattern(pattern, value)] == matching


ITEMS = st.lists(st.dictionaries(st.sampled_from("ab"), st.integers(0, 1)), max_size=4)


@settings(derandomize=True, deadline=None)
@given(ITEMS, ITEMS)
def test_list_pattern_any_items_agrees_with_brute_force(patterns, values):
    pairings = permutations(values, len(patterns))
    assert matches_pattern(patterns, values) == any(
        all(map(matches_pattern, patterns, pairing)) for pairing in pairings
    )


GROUPS = st.lists(st.lists(st.sampled_from([{}, {"to": "a"}, {"to": "b"}]), min_size=1, max_size=2), max_size=2)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(GROUPS, st.text("abc", max_size=5), st.booleans())
def test_call_sequence_any_log_agrees_with_brute_force(groups, targets, is_strict):
    entries = [{"any_order": [{"go": args} for args in group]} for group in groups]
    text = json.dumps({"calls": entries, "strict": is_strict, "allowed": [{"go": {"to": "a"}}]})
    calls = [ReceivedCall(GO, {"to": target}, 0, 0, "succeeded") for target in targets]
    first, second = [*groups, [], []][:2]
    is_met = any(
        all(args.get("to", targets[index]) == targets[index] for args, index in zip(head + tail, indices, strict=True))
        and (not is_strict or all(target == "a" or index in indices for index, target in enumerate(targets)))
        for head in permutations(first)
        for tail in permutations(second)
        for indices in combinations(range(len(targets)), len(head + tail))
    )
    assert (find_sequence_error(Expectation.model_validate(parse_document(text)), calls) is None) == is_met
