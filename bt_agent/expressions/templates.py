"""Templates: data that may hold a `$reference` or a `${formula}` at any depth."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from bt_agent.expressions import syntax
from bt_agent.expressions.errors import EvaluationError
from bt_agent.expressions.evaluation import compute_value
from bt_agent.expressions.functions import MAX_TEXT_LENGTH
from bt_agent.expressions.operators import get_field
from bt_agent.expressions.parser import find_expression_end, parse_expression
from bt_agent.expressions.quantities import get_units
from bt_agent.expressions.syntax import Constant, Expression, Interpolation, map_operands, walk_expression
from bt_agent.expressions.values import UNKNOWN, Placeholder, Reference, Scope, State, Template, Value

_OPENING = re.compile(r"\$?\$\{")


@dataclass(frozen=True, slots=True)
class Formula(Placeholder):
    """`${expression}`, or text that interpolates expressions."""

    expression: Expression

    def __str__(self) -> str:
        if not isinstance(self.expression, Interpolation):
            return f"${{{self.expression}}}"
        return "".join(map(_format_part, self.expression.parts))


def parse_template(data: Value) -> Template:
    """Parse the references and formulas in the strings of `data`. Raises ValueError."""
    if isinstance(data, str):
        return _parse_text(data) if "$" in data else data
    if isinstance(data, dict):
        return {key: parse_template(value) for key, value in data.items()}
    return [parse_template(item) for item in data] if isinstance(data, list) else data


def serialise_template(template: Template) -> Value:
    """Convert `template` to plain data. This is the inverse of `parse_template`."""
    if isinstance(template, Placeholder):
        return str(template)
    if isinstance(template, str):
        text = template.replace("${", "$${")
        return "$" + text if template.startswith("$") and not template.startswith("${") else text
    if isinstance(template, dict):
        return {key: serialise_template(value) for key, value in template.items()}
    if isinstance(template, list):
        return [serialise_template(item) for item in template]
    return f"${{{Constant(template)}}}" if get_units(template) else template


def find_placeholders(template: Template) -> Iterator[Reference | Formula]:
    """Yield every reference and formula in `template`, but not the references inside a formula."""
    if isinstance(template, (Reference, Formula)):
        yield template
    elif isinstance(template, (dict, list)):
        for item in template.values() if isinstance(template, dict) else template:
            yield from find_placeholders(item)


def find_terms(template: Template) -> Iterator[Expression]:
    """Yield every reference in `template`, and every subexpression of its formulas."""
    for placeholder in find_placeholders(template):
        yield from walk_expression(to_expression(placeholder))


def find_references(template: Template) -> Iterator[Reference]:
    """Yield every reference in `template`, also in its formulas. A formula may have none, and still be no constant."""
    return (term for term in find_terms(template) if isinstance(term, Reference))


def map_placeholders(template: Template, transform: Callable[[Reference | Formula], Template]) -> Template:
    """Return `template` with each reference and formula replaced by `transform(placeholder)`."""
    if isinstance(template, dict):
        return {key: map_placeholders(value, transform) for key, value in template.items()}
    if isinstance(template, list):
        return [map_placeholders(item, transform) for item in template]
    return transform(template) if isinstance(template, (Reference, Formula)) else template


def map_formulas(template: Template, transform: Callable[[Expression], Expression]) -> Template:
    """Return `template` with the expression of each formula replaced by `transform(expression)`."""
    return map_placeholders(
        template, lambda each: to_template(transform(each.expression)) if isinstance(each, Formula) else each
    )


def has_formula(template: Template) -> bool:
    if isinstance(template, (dict, list)):
        return any(map(has_formula, template.values() if isinstance(template, dict) else template))
    return isinstance(template, Formula)


def reads_state(template: Template) -> bool:
    """Return whether the value of `template` can change while its references keep theirs."""
    return any(isinstance(term, (syntax.Variable, syntax.BuiltinVariable)) for term in find_terms(template))


def evaluate_template(template: Template, state: State, scope: Scope) -> Value:
    """Return `template` with each placeholder replaced by its value. Raises EvaluationError if one has none."""

    def evaluate_placeholder(placeholder: Reference | Formula) -> Value:
        value = compute_value(to_expression(placeholder), state, scope)
        if value is UNKNOWN or (isinstance(placeholder, Formula) and contains_unknown(value)):
            raise EvaluationError("undefined_reference", f"{str(placeholder)[:200]} has no value here.")
        return value

    return map_placeholders(template, evaluate_placeholder)


def substitute_references(template: Template, scope: Scope) -> Template:
    """Replace each reference by its template in `scope`, and each formula that is then constant by its value.

    Unbound references remain, and so does a formula whose evaluation fails.
    """

    def substitute_placeholder(placeholder: Reference | Formula) -> Template:
        if isinstance(placeholder, Formula):
            return fold_formula(Formula(substitute_expression(placeholder.expression, scope)))
        value = select_template(scope.get(placeholder.name, UNKNOWN), placeholder.fields)
        return placeholder if value is UNKNOWN else value

    return map_placeholders(template, substitute_placeholder)


def substitute_expression(expression: Expression, scope: Scope) -> Expression:
    """Return `expression` with each reference replaced by its template in `scope`. Unbound references remain."""
    if not isinstance(expression, Reference):
        return map_operands(expression, lambda operand: substitute_expression(operand, scope))
    value = select_template(scope.get(expression.name, UNKNOWN), expression.fields)
    return expression if value is UNKNOWN else to_expression(value)


def fold_formula(formula: Formula) -> Template:
    """Return the value of `formula` if it reads no name and its evaluation succeeds. Otherwise return `formula`."""
    name_classes = Reference | syntax.Variable | syntax.BuiltinVariable
    if any(isinstance(term, name_classes) for term in walk_expression(formula.expression)):
        return formula
    try:
        return evaluate_template(formula, {}, {})
    except EvaluationError:
        return formula


def to_expression(template: Template) -> Expression:
    if isinstance(template, dict):
        return syntax.MappingLiteral(tuple(map(str, template)), tuple(map(to_expression, template.values())))
    if isinstance(template, list):
        return syntax.ListLiteral(tuple(map(to_expression, template)))
    if isinstance(template, Formula):
        return template.expression
    return template if isinstance(template, Reference) else Constant(template)


def to_template(expression: Expression) -> Reference | Formula:
    return expression if isinstance(expression, Reference) else Formula(expression)


def select_template(template: Template, fields: tuple[str, ...]) -> Template:
    """Return the template for the nested `fields` of `template`, or `UNKNOWN` if one is absent."""
    for index, name in enumerate(fields):
        if isinstance(template, (Reference, Formula)):
            return to_template(syntax.select_fields(to_expression(template), fields[index:]))
        template = get_field(template, name)
    return template


def contains_unknown(value: Value) -> bool:
    if isinstance(value, (dict, list)):
        return any(map(contains_unknown, value.values() if isinstance(value, dict) else value))
    return value is UNKNOWN


def _format_part(part: Expression) -> str:
    """Format a part of interpolated text. Text with a `$` at either end is quoted, so that it escapes nothing."""
    if isinstance(part, Constant) and isinstance(part.value, str) and part.value == part.value.strip("$"):
        return part.value.replace("${", "$${")
    return f"${{{part}}}"


def _parse_text(text: str) -> Template:
    """Parse one string. A leading `$$`, and `$${` anywhere, stand for one `$`."""
    if text.startswith("$") and not text.startswith(("$$", "${")):
        return Reference.from_text(text)
    parts = _split_text(text) or [""]
    if len(parts) == 1:
        return parts[0] if isinstance(parts[0], str) else to_template(parts[0])
    return Formula(Interpolation(tuple(Constant(part) if isinstance(part, str) else part for part in parts)))


def _split_text(text: str) -> list[str | Expression]:
    """Split `text` into literal text and expressions."""
    is_escaped = text.startswith("$$") and not text.startswith("$${")
    position = 2 if is_escaped else 0
    parts: list[str | Expression] = []
    literals = ["$"] if is_escaped else []
    while opening := _OPENING.search(text, position):
        literals.append(text[position : opening.start()])
        if opening[0] == "$${":
            literals.append("${")
            position = opening.end()
            continue
        position = find_expression_end(text, opening.start()) + 1
        if len(text) > MAX_TEXT_LENGTH:
            raise ValueError(f"Text with a formula has {len(text):,} characters; the maximum is {MAX_TEXT_LENGTH:,}")
        expression = parse_expression(text[opening.end() : position - 1].strip())
        if isinstance(expression, Constant) and isinstance(expression.value, str):
            literals.append(expression.value)
        else:
            parts += ["".join(literals), expression]
            literals = []
    return [part for part in (*parts, "".join(literals) + text[position:]) if part != ""]
