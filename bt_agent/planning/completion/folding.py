"""Fold formulas and effects to the constants that a `ConstantState` makes certain."""

from collections.abc import Mapping

from bt_agent.expressions.errors import EvaluationError
from bt_agent.expressions.quantities import detach_units
from bt_agent.expressions.syntax import Constant, Expression, IsKnown, Variable, walk_expression
from bt_agent.expressions.templates import Formula, evaluate_template, map_placeholders, to_expression, to_template
from bt_agent.expressions.values import Reference, Template
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import Skill
from bt_agent.planning.completion.constant_state import ConstantState, to_stored_value
from bt_agent.tree.semantics.symbolic import GroundEffect, ground_effects


def fold_template(template: Template, state: ConstantState, manifest: Manifest) -> Template:
    """Replace each placeholder whose value is certain in `state`. A reading is never certain: it may change."""

    def fold_placeholder(placeholder: Reference | Formula) -> Template:
        terms = list(walk_expression(to_expression(placeholder)))
        if any(isinstance(term, IsKnown) for term in terms):  # Absence from `state` does not make a variable unknown.
            return placeholder
        names = {term.name for term in terms if isinstance(term, Variable) and term.name in manifest.state}
        believed = state.to_state({name for name in names if not manifest.state[name].is_sensed})
        resolved = to_template(manifest.resolve_aliases(to_expression(placeholder)))
        try:
            return evaluate_template(resolved, believed, state.scope)
        except EvaluationError:
            return placeholder

    return map_placeholders(template, fold_placeholder)


def fold_effects(
    skill: Skill, args: Mapping[str, Template], state: ConstantState, manifest: Manifest
) -> list[GroundEffect]:
    """Return the effects of `skill` with canonical `args`, each as a plain value in the units of its variable."""

    def fold_expression(expression: Expression) -> Expression:
        if isinstance(expression, Constant | Reference):
            return expression
        return to_expression(fold_template(Formula(expression), state, manifest))

    effects = []
    for variable, expression in ground_effects(skill, args):
        member, value = variable.member and fold_expression(variable.member), fold_expression(expression)
        member = Constant(detach_units(member.value)) if isinstance(member, Constant) else member
        effects.append((Variable(variable.name, member), to_stored_value(value, manifest.state[variable.name])))
    return effects
