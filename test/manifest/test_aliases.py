"""Aliases of named sets' members in conditions."""

import pytest

from bt_agent import Agent
from bt_agent.documents.reader import parse_document
from bt_agent.expressions.evaluation import evaluate_expression
from bt_agent.expressions.parser import parse_expression
from bt_agent.manifest.loader import parse_manifest

MANIFEST = """
types:
  place: {fridge: [refrigerator, cooler], pantry: [larder]}
  item: {icebox: [cooler]}
state:
  at: {type: place, initial: fridge}
  held: {type: item, initial: icebox}
  open: {type: boolean, per: place, initial: true}
  visited: {type: list, items: place, initial: [fridge]}
  order: {type: object, fields: {target: place}, initial: {target: fridge}}
  label: {type: string, initial: refrigerator}
skills:
  - {name: beep, interface: {type: service, name: /beep}}
"""
SCOPE = {"alias": "refrigerator", "name": "fridge", "ambiguous": "cooler", "aliases": ["larder", "refrigerator"]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("open[$alias] and known(open[$alias]) and open['larder']", True),
        ("at == $alias and $alias == at", True),
        ("at != $alias", False),
        ("at in $aliases and at in ['pantry', $alias]", True),
        ("$alias in visited and $alias in [at]", True),
        ("order.target == $alias", True),
        ("$alias == 'fridge' and $alias == $name and $name in $aliases", True),
        ("at == $ambiguous and held == $ambiguous", True),
        ("$ambiguous == 'fridge'", False),
        ("label == $alias and label != $name", True),
    ],
)
def test_resolved_condition_with_aliases_compares_member_names(text, expected):
    manifest = parse_manifest(parse_document(MANIFEST), "kitchen.yaml")
    condition = manifest.resolve_aliases(parse_expression(text))
    assert evaluate_expression(condition, manifest.get_initial_state(), SCOPE) is expected


def test_for_each_over_an_alias_closes_every_container():
    steps = [{"navigate": {"location": "$container"}}, {"close": {"location": "$container"}}]
    body = {"if": {"condition": "open[$container]", "then": {"sequence": steps}}}
    with Agent("household") as agent:
        result = agent.run_tree({"for_each": {"item": "container", "in": ["refrigerator", "pantry"], "do": body}})
    assert result.status == "succeeded"
    assert [call.args["location"] for call in result.calls if call.skill == "close"] == ["fridge", "pantry"]
