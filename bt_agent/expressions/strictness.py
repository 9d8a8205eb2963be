"""Strictness analysis: which parts of an expression its evaluation needs, without evaluating all of it."""

from collections.abc import Callable, Iterator
from typing import assert_never

from bt_agent.expressions import syntax
from bt_agent.expressions.syntax import Expression, Variable, get_operands, walk_expression
from bt_agent.expressions.values import Reference, Value


def iter_required_variables(expression: Expression, is_deep: bool = False) -> Iterator[Variable]:
    """Yield each variable that makes `expression` unknown if it is unknown. With `is_deep`, also an item of it."""
    operands: list[Expression] = []
    match expression:
        case Variable():
            yield expression
            operands, is_deep = get_operands(expression), False
        case syntax.Conditional(condition=operand) | syntax.Comprehension(items=operand):
            operands, is_deep = [operand], False
        case syntax.ListLiteral() | syntax.MappingLiteral():
            operands = get_operands(expression) if is_deep else []
        case syntax.Compare() | syntax.Not() | syntax.FieldAccess() | syntax.IndexAccess() | syntax.FunctionCall("len"):
            operands, is_deep = get_operands(expression), False
        case syntax.FunctionCall() | syntax.Negation() | syntax.Arithmetic() | syntax.Interpolation():
            operands, is_deep = get_operands(expression), True
        case syntax.And() | syntax.Or() | syntax.IsKnown():
            pass
        case syntax.Constant() | Reference() | syntax.BuiltinVariable() | syntax.LoopItem():
            pass
        case _:
            assert_never(expression)
    for operand in operands:
        yield from iter_required_variables(operand, is_deep)


def find_unguarded_variables(expression: Expression, evaluate: Callable[[Expression], Value]) -> list[Variable]:
    """Return the variables that `expression` may need, and does not test with `known`.

    `evaluate` folds the condition of an `if`. Unless it returns true or false, either branch may be evaluated.
    """
    terms, variables, tested = [expression], list[Variable](), set[Variable]()
    for term in terms:
        if isinstance(term, syntax.IsKnown):
            tested.add(term.variable)
        elif isinstance(term, syntax.Conditional) and isinstance(truth := evaluate(term.condition), bool):
            terms.append(term.then if truth else term.otherwise)
        else:
            terms += get_operands(term)
            if isinstance(term, Variable) and syntax.LoopItem not in map(type, walk_expression(term)):
                variables.append(term)
    return [variable for variable in variables if variable not in tested]


def iter_evaluated_terms(expression: Expression) -> Iterator[Expression]:
    """Yield `expression`, and each subexpression that every successful evaluation of it evaluates."""
    yield expression
    match expression:
        case syntax.Conditional(condition=operand) | syntax.Comprehension(items=operand):
            operands = [operand]
        case syntax.And() | syntax.Or():
            operands = [expression.operands[0]]
        case _:
            operands = get_operands(expression)
    for operand in operands:
        yield from iter_evaluated_terms(operand)
