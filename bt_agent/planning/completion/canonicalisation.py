"""Resolve the aliases and defaults in a call's arguments and in a condition."""

from bt_agent.expressions.syntax import Expression
from bt_agent.expressions.templates import substitute_references
from bt_agent.expressions.validation import ValueValidator
from bt_agent.expressions.values import Reference, Template
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import Skill
from bt_agent.tree.nodes import Call, Node
from bt_agent.tree.semantics.symbolic import (
    rewrite_expression,
)


def canonicalise_condition(condition: Expression, manifest: Manifest) -> Expression:
    """Return `condition` with each constant alias replaced by its member's name. References stay plain."""
    return rewrite_expression(
        manifest.resolve_aliases(condition),
        lambda term: Reference(term.name, term.fields) if isinstance(term, Reference) else term,
    )


def canonicalise_args(call: Call, skill: Skill) -> dict[str, Template] | None:
    """Return the arguments with aliases, units, constant formulas and defaults resolved, or None if any is invalid."""
    validator = ValueValidator(on_reference=lambda *_: None)
    args = validator.validate_fields(substitute_references(call.args, {}), skill.input_schema)
    return None if validator.diagnostics else args


def has_invalid_args(node: Node, manifest: Manifest) -> bool:
    skill = manifest.skills.get(node.key)
    return isinstance(node, Call) and skill is not None and canonicalise_args(node, skill) is None
