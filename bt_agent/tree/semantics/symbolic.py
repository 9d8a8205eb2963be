"""Symbolic evaluation of conditions: substitution, simplification, and regression through the effects of a call."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from bt_agent.expressions.evaluation import evaluate_expression, find_evaluation_error
from bt_agent.expressions.syntax import (
    And,
    Compare,
    Conditional,
    Constant,
    Expression,
    IsKnown,
    ListLiteral,
    LoopItem,
    Not,
    Operator,
    Or,
    Variable,
    map_operands,
    walk_expression,
)
from bt_agent.expressions.templates import Formula, fold_formula, select_template
from bt_agent.expressions.templates import to_template as to_placeholder
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import UNKNOWN, Reference, Template
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import Skill
from bt_agent.tree.semantics.coercion import coerce_units, get_field_type, simplify_units, strip_units

TRUE, FALSE = Constant(True), Constant(False)
# A state variable and the value that a call assigns to it. A value that comes from the skill's result is unknown.
type GroundEffect = tuple[Variable, Expression]

_NEGATED_OPERATORS: dict[Operator, Operator] = {"==": "!=", "!=": "==", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}


def compute_requirements(manifest: Manifest, skill: Skill, args: Mapping[str, Template]) -> dict[Expression, str]:
    """Return each condition that must hold before calling `skill` with `args`, mapped to its justification.

    These are the skill's preconditions, and the manifest's rules regressed through its effects.
    """
    requirements = {
        conjunct: f"{skill.name} needs {conjunct}."
        for condition in skill.preconditions
        for conjunct in get_conjuncts(substitute_arguments(condition, skill, args))
    }
    effects = ground_effects(skill, args)
    assigned_names = {variable.name for variable, _ in effects}
    for rule in manifest.rules:
        if assigned_names & get_variable_names(rule.always):
            for conjunct in get_conjuncts(regress_condition(rule.always, effects)):
                requirements.setdefault(conjunct, rule.message or f"A rule asks for {rule.always}.")
    return {condition: why for condition, why in requirements.items() if is_expressible(condition)}


def ground_effects(skill: Skill, args: Mapping[str, Template]) -> list[GroundEffect]:
    """Return the effects of `skill` with `args` substituted for its inputs."""
    return [
        (
            replace(variable, member=variable.member and substitute_arguments(variable.member, skill, args)),
            strip_units(substitute_arguments(to_expression(value), skill, args), variable.declared),
        )
        for variable, value in skill.effects.items()
    ]


def substitute_arguments(expression: Expression, skill: Skill, args: Mapping[str, Template]) -> Expression:
    """Replace each input of `skill` in `expression` by its value in `args`, or by its default."""

    def replace_term(term: Expression) -> Expression:
        if not isinstance(term, Reference):
            return term
        declared = skill.input_schema.get(term.name)
        return _select_value(args.get(term.name, declared.default) if declared else UNKNOWN, term.fields, declared)

    return rewrite_expression(expression, replace_term)


def substitute_bindings(expression: Expression, bindings: Mapping[str, Template]) -> Expression:
    """Replace each reference in `expression` by its value in `bindings`. An unbound reference becomes unknown."""

    def replace_term(term: Expression) -> Expression:
        return _select_value(bindings.get(term.name, UNKNOWN), term.fields) if isinstance(term, Reference) else term

    return rewrite_expression(expression, replace_term)


def _select_value(template: Template, fields: tuple[str, ...], declared: ValueType | None = None) -> Expression:
    """Return the simplified expression for `fields` of `template`, which is bound to a name of the type `declared`."""
    return coerce_units(
        simplify_expression(to_expression(select_template(template, fields))), get_field_type(declared, fields)
    )


def regress_condition(condition: Expression, effects: list[GroundEffect]) -> Expression:
    """Return the weakest precondition under which `condition` holds after `effects`."""
    values = dict(effects)
    for term in walk_expression(condition):
        for variable, value in effects:
            if isinstance(term, Variable) and term.name == variable.name and term.member and variable.member:
                if any(isinstance(part, LoopItem) for part in walk_expression(term.member)):
                    return Constant(UNKNOWN)  # The effect changes some of the members that a comprehension reads.
                aliasing = simplify_expression(Compare(variable.member, "==", term.member))
                if term.member != variable.member and not isinstance(aliasing, Constant):
                    values[Variable(term.name, term.member)] = value
                    aliased_case = And((aliasing, substitute_variables(condition, values)))
                    distinct_case = And((Not(aliasing), substitute_variables(condition, dict(effects))))
                    return simplify_expression(Or((aliased_case, distinct_case)))
    return substitute_variables(condition, values)


def substitute_variables(condition: Expression, values: Mapping[Variable, Expression]) -> Expression:
    """Replace each state variable in `condition` that has an entry in `values`."""

    def replace_term(term: Expression) -> Expression:
        if not isinstance(term, Variable) or (value := values.get(Variable(term.name, term.member))) is None:
            return term
        return _select_value(to_template(value), term.fields, term.declared)

    return rewrite_expression(condition, replace_term)


def rewrite_expression(expression: Expression, replace_term: Callable[[Expression], Expression]) -> Expression:
    """Apply `replace_term` to each variable and reference, fold constants, and convert to negation normal form."""
    match expression:
        case Constant():
            return expression
        case Variable(_, member):
            return replace_term(
                replace(expression, member=rewrite_expression(member, replace_term)) if member else expression
            )
        case Reference():
            return replace_term(expression)
        case IsKnown(variable):
            return _fold_known(rewrite_expression(variable, replace_term))
        case Compare(left, operator, right, aliases):
            left, right = rewrite_expression(left, replace_term), rewrite_expression(right, replace_term)
            return _fold_comparison(Compare(left, operator, right, aliases))
        case Not(operand):
            return negate_condition(rewrite_expression(operand, replace_term))
        case And(operands) | Or(operands):
            rewritten = [rewrite_expression(operand, replace_term) for operand in operands]
            return _fold_connective(type(expression), rewritten)
    return _fold_operation(map_operands(expression, lambda operand: rewrite_expression(operand, replace_term)))


def simplify_expression(expression: Expression) -> Expression:
    return rewrite_expression(expression, lambda term: term)


def negate_condition(condition: Expression) -> Expression:
    """Return the negation of `condition`, which must be simplified."""
    match condition:
        case Constant():
            return Constant(evaluate_expression(Not(condition), {}, {}))
        case Not(operand):
            return operand
        case Compare(_, operator) if operator in _NEGATED_OPERATORS:
            return replace(condition, operator=_NEGATED_OPERATORS[operator])
        case And(operands) | Or(operands):
            return _fold_connective(Or if isinstance(condition, And) else And, list(map(negate_condition, operands)))
    return Not(condition)


def _fold_known(operand: Expression) -> Expression:
    """Fold `known(operand)`. It stays unknown for a value that comes from a skill's result."""
    if isinstance(operand, Variable):
        return IsKnown(operand)
    return operand if operand == Constant(UNKNOWN) else TRUE


def _fold_comparison(comparison: Compare) -> Expression:
    operator = comparison.operator
    if operator == "in" and isinstance(comparison.right, ListLiteral):
        equalities = [replace(comparison, operator="==", right=item) for item in comparison.right.items]
        return _fold_connective(Or, list(map(_fold_comparison, equalities)))
    left, right = simplify_units(comparison.left, comparison.right)
    if operator in {"==", "!="} and left == right and isinstance(left, Reference):
        return Constant(operator == "==")
    comparison = replace(comparison, left=left, right=right)
    is_constant = isinstance(left, Constant) and isinstance(right, Constant)
    if is_constant and not find_evaluation_error(comparison, {}, {}):
        return Constant(evaluate_expression(comparison, {}, {}))
    return _fold_operation(comparison)


def _fold_operation(expression: Expression) -> Expression:
    """Fold an expression whose operands are folded. One whose evaluation fails remains, to fail at run time."""
    if isinstance(expression, Conditional) and expression.condition in (TRUE, FALSE):
        return expression.then if expression.condition == TRUE else expression.otherwise
    return expression if isinstance(expression, ListLiteral) else to_expression(fold_formula(Formula(expression)))


def _fold_connective(connective: type[And | Or], operands: list[Expression]) -> Expression:
    absorbing, identity = (FALSE, TRUE) if connective is And else (TRUE, FALSE)
    terms = [
        term for operand in operands for term in (operand.operands if isinstance(operand, connective) else [operand])
    ]
    terms = [term for index, term in enumerate(terms) if term != identity and term not in terms[:index]]
    if absorbing in terms or not terms:
        return absorbing if terms else identity
    return connective(tuple(terms)) if len(terms) > 1 else terms[0]


def get_conjuncts(condition: Expression) -> list[Expression]:
    """Return the conjuncts of the simplified `condition`, except those that are `TRUE` or not expressible."""
    conjuncts = condition.operands if isinstance(condition, And) else (condition,)
    return [conjunct for conjunct in conjuncts if conjunct != TRUE and is_expressible(conjunct)]


def is_expressible(expression: Expression) -> bool:
    """Return whether `expression` can be written in a tree: none of its constants is a mapping or unknown."""
    values = (term.value for term in walk_expression(expression) if isinstance(term, Constant))
    return not any(value is UNKNOWN or isinstance(value, dict) for value in values)


def get_variable_names(expression: Expression) -> set[str]:
    return {term.name for term in walk_expression(expression) if isinstance(term, Variable)}


def to_expression(template: Template) -> Expression:
    if isinstance(template, list):
        return ListLiteral(tuple(map(to_expression, template)))
    if isinstance(template, Formula):
        return template.expression
    return template if isinstance(template, Reference) else Constant(template)


def to_template(expression: Expression) -> Template:
    if isinstance(expression, ListLiteral):
        return [to_template(item) for item in expression.items]
    return expression.value if isinstance(expression, Constant) else to_placeholder(expression)
