"""The expansion of `achieve`, validated and run in the simulator."""

import random

import pytest

from bt_agent import Agent
from bt_agent.documents.reader import parse_document
from bt_agent.expressions.evaluation import is_satisfied
from bt_agent.expressions.parser import parse_expression
from bt_agent.manifest.loader import load_manifest, parse_manifest
from bt_agent.tree.backchaining.backchainer import expand_achieve
from bt_agent.tree.nodes import Achieve, Call

MANIFEST = parse_manifest(
    parse_document("""
types: {place: [dock, fridge, table], item: [cup, milk]}
state:
  at: {type: place, initial: dock}
  open: {type: boolean, per: place, initial: false}
  kept: {type: place, per: item, initial: {cup: table, milk: fridge}}
  holding: {type: optional_item, initial: null}
  battery: {type: number, initial: 50, topic: /battery}
capabilities:
  - {id: speed, type: number, min: 0, max: 0.8, max_delta: 0.3, initial: 0, topic: /speed}
  - {id: gear, type: integer, enum: [1, 2, 4, 6], max_delta: 2, initial: 1, topic: /gear}
skills:
  - name: go
    input_schema: {to: place}
    preconditions: battery > 10
    effects: {at: $to}
    interface: &i {type: action, name: /do, encoding: json}
  - name: open_door
    input_schema: {door: place}
    preconditions: [at == $door, holding == null, "not open[$door]"]
    effects: {"open[$door]": true}
    interface: *i
  - name: pick
    input_schema: {item: item}
    preconditions: ["at == kept[$item]", holding == null, "at != 'fridge' or open['fridge']"]
    effects: {holding: $item}
    interface: *i
rules:
  - {always: "at != 'table' or speed <= 0.3", message: Go slowly at the table.}
""")
)


def run_achieve(condition, manifest=MANIFEST, **state):
    with Agent(manifest, state=state) as agent:
        result = agent.run_tree({"achieve": condition})
        assert result.status == "succeeded", result.spoken_response
        assert is_satisfied(parse_expression(condition), agent.state(), {})
        return [(call.skill, *call.args.values()) for call in result.calls]


def test_achieve_with_chained_preconditions_calls_only_needed_skills():
    assert run_achieve("holding == 'milk'") == [("go", "fridge"), ("open_door", "fridge"), ("pick", "milk")]
    assert run_achieve("holding == 'milk'", at="fridge", **{"open.fridge": True}) == [("pick", "milk")]
    assert run_achieve("at == 'dock'") == []


def test_achieve_with_conflicting_goals_orders_the_clobbered_goal_last():
    assert run_achieve("at == 'dock' and open['fridge']") == [("go", "fridge"), ("open_door", "fridge"), ("go", "dock")]
    assert run_achieve("holding == 'cup' and open['fridge']")[-1] == ("pick", "cup")


def test_achieve_with_applicable_rule_satisfies_it_first():
    assert run_achieve("at == 'table'", speed=0.8) == [("speed", 0.6), ("speed", 0.3), ("go", "table")]


def test_achieve_setpoint_from_any_value_ramps_in_minimum_steps():
    rng = random.Random(3)
    for _ in range(20):
        start, end = (round(rng.uniform(0, 0.8), 2) for _ in range(2))
        assert len(run_achieve(f"speed == {end}", speed=start)) == -(-round(abs(end - start) * 100) // 30)
    assert run_achieve("gear >= 5") == [("gear", 2), ("gear", 4), ("gear", 6)]


def test_achieve_with_unachievable_precondition_fails_without_calls():
    with Agent(MANIFEST, state={"battery": 5}) as agent:
        result = agent.run_tree({"achieve": "at == 'fridge'"})
    assert (result.status, list(result.calls)) == ("failed", [])


@pytest.mark.parametrize(
    ("condition", "reason"),
    [
        ("speed == 2.5", "above the maximum"),
        ("battery > 80", "none has such an effect"),
        ("at != 'dock'", "does not determine its input to"),
        ("at == 'dock' and kept['cup'] == 'dock'", "kept"),
        ("flying", "not a state variable"),
    ],
)
def test_expand_achieve_with_unachievable_goal_raises_with_reason(condition, reason):
    with pytest.raises(ValueError, match=reason):
        expand_achieve(Achieve(condition=condition), MANIFEST)


def test_expand_achieve_sets_why_on_every_call():
    tree = expand_achieve(Achieve(condition="holding == 'soda' and at == 'office'"), load_manifest("household"))
    calls = [node for node in tree.walk_subtree() if isinstance(node, Call)]
    assert calls
    assert all(call.why for call in calls)


def test_expand_achieve_with_sensed_goal_ends_with_a_check():
    manifest = parse_manifest(
        parse_document("""
state: {gripped: {type: boolean, topic: /gripped}}
skills: [{name: grip, effects: {gripped: true}, interface: {type: action, name: /grip}}]
""")
    )
    nodes = list(expand_achieve(Achieve(condition="gripped"), manifest).walk_subtree())
    assert [node.key for node in nodes] == ["fallback", "check", "sequence", "grip", "check"]
    assert nodes[-1].condition == parse_expression("gripped")


def test_achieve_goal_that_violates_a_rule_sends_no_call():
    with Agent(MANIFEST) as agent:
        result = agent.run_tree({"achieve": "at == 'table' and speed == 0.8"})
    assert ([diagnostic.code for diagnostic in result.diagnostics], list(result.calls)) == (["rule_violated"], [])


def test_achieve_stop_value_from_high_setpoint_ramps_down():
    assert run_achieve("speed == 0", speed=0.8) == [("speed", 0.6), ("speed", 0.3), ("speed", 0)]
