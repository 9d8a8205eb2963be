"""Type-check the formulas and conditions of a tree, under every definition of the names that they read."""

from collections.abc import Mapping, Sequence

from bt_agent.diagnostics import Diagnostic
from bt_agent.expressions.quantities import parse_quantity
from bt_agent.expressions.strictness import iter_evaluated_terms
from bt_agent.expressions.syntax import Arithmetic, Constant, Expression, IndexAccess, Interpolation
from bt_agent.expressions.templates import Formula, to_template
from bt_agent.expressions.type_algebra import is_indeterminate, is_numeric
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import Reference, Template, is_number, is_same_value
from bt_agent.manifest.type_checker import ConditionChecker
from bt_agent.safety.analysis.ir import ConditionalError, IRNode
from bt_agent.safety.analysis.symbol_table import SymbolTable
from bt_agent.safety.analysis.terms import CheckedExpression, ExpressionTerms
from bt_agent.safety.analysis.type_compatibility import find_type_error, get_field_type
from bt_agent.safety.analysis.type_inference import infer_type, join_types, may_contain_null

type ReferenceTypes = Mapping[Reference, ValueType | None]


def check_placeholder(
    node: IRNode,
    placeholder: Reference | Formula,
    symbols: SymbolTable,
    expected: ValueType | None = None,
    label: str = "",
    inherits_units: bool = False,
) -> list[ValueType | None]:
    """Return the possible types of a `placeholder` that did not fold; none if it is invalid."""
    if isinstance(placeholder, Reference):
        return symbols.check_reference(node, placeholder, expected, label, inherits_units)
    expression, terms = placeholder.expression, symbols.summary.get_terms(placeholder.expression)
    checked = check_expression(node, expression, symbols, label, is_condition=False)
    if checked.errors:
        return []
    if error := symbols.find_constant_error(placeholder) or (checked.can_fail and _find_term_error(terms, symbols)):
        error = Diagnostic(error.code, error.message, path=label or None)
        if terms.has_names or error.code == "out_of_range":  # A condition may prevent the evaluation.
            node.conditional_errors += (ConditionalError({}, error),)
        else:
            symbols.collector.add_diagnostic(node, error)
        return []
    type_error = find_type_error(checked.inferred, expected, inherits_units)
    if type_error and not (is_numeric(expected) and _may_be_quantity(expression)):
        message = f"{str(placeholder)[:200]}, given as {label}, {type_error[1]}"
        symbols.collector.add_diagnostic(node, Diagnostic(type_error[0], message, path=label))
        return []
    believed = [variable for variable in terms.variables if not symbols.manifest.state[variable.name].is_sensed]
    node.needs_known_state |= bool(believed)
    # An absent member or field is unknown, and so is an ordering or a negation of null.
    node.can_fail_on_entry |= (
        checked.can_fail
        or any(variable.member or variable.fields for variable in believed)
        or (terms.has_logic and may_read_null(expression, symbols))
    )
    return [checked.inferred]


def _find_term_error(terms: ExpressionTerms, symbols: SymbolTable) -> Diagnostic | None:
    """Return the error of a division or an index that fails whatever the symbolic values beside it are."""
    for term in iter_evaluated_terms(terms.resolved):
        cause = None
        match term:
            case Arithmetic(_, "/" | "//" | "%", divisor) if is_same_value(symbols.fold_expression(divisor), 0):
                cause = "The divisor is zero."
            case IndexAccess(operand, index) if is_number(position := symbols.fold_expression(index)):
                items = symbols.fold_expression(operand)
                declared = None if isinstance(items, list) else infer_template_type(to_template(operand), symbols)
                length = len(items) if isinstance(items, list) else declared.max_items if declared else None
                if length is not None and not -length <= position < length:
                    cause = f"The index {position:g} is out of range: the length is at most {length}."
        if cause:
            return Diagnostic("out_of_range", f"In {str(term)[:200]}: {cause}")
    return None


def check_expression(
    node: IRNode, expression: Expression, symbols: SymbolTable, label: str = "", is_condition: bool = True
) -> CheckedExpression:
    """Report the errors in `expression`, and return those that apply under every definition of its names."""
    references = symbols.summary.get_terms(expression).references
    for reference in references:
        symbols.check_name(node, reference, label)
    types = {reference: symbols.infer_reference_type(reference) for reference in references}
    checked = _run_checker(symbols, expression, types, is_condition)
    varying = [reference for reference in references if len(symbols.get_definitions(reference.name)) > 1]
    if varying and (checked.errors or any(is_indeterminate(types[reference]) for reference in varying)):
        checked = _run_checker(symbols, expression, types | dict.fromkeys(varying), is_condition)
        if not checked.errors:
            _check_each_definition(node, expression, varying, symbols, is_condition)
    for error in checked.errors:
        diagnostic = Diagnostic(error.code, error.message, path=label or None)
        if error in checked.evaluation_errors:
            node.conditional_errors += (ConditionalError({}, diagnostic),)
        else:
            symbols.collector.add_diagnostic(node, diagnostic)
    return checked


def infer_template_type(
    template: Template, symbols: SymbolTable, overrides: Mapping[str, ValueType | None] | None = None
) -> ValueType | None:
    """Return a type that covers `template` under every definition of its names, or with the types in `overrides`."""

    def infer_placeholder(placeholder: Reference | Formula) -> ValueType | None:
        if isinstance(placeholder, Formula):
            references = symbols.summary.get_terms(placeholder.expression).references
            types = {reference: infer_placeholder(reference) for reference in references}
            checked = _run_checker(symbols, placeholder.expression, types, is_condition=False)
            return None if checked.errors else checked.inferred
        if not overrides or placeholder.name not in overrides:
            return symbols.infer_reference_type(placeholder)
        try:
            return get_field_type(overrides[placeholder.name], placeholder)
        except LookupError:  # `check_reference` reports the undefined field.
            return None

    return infer_type(template, infer_placeholder)


def _check_each_definition(
    node: IRNode, expression: Expression, varying: Sequence[Reference], symbols: SymbolTable, is_condition: bool
) -> None:
    """Leave the errors under each definition on `node`. Values of any types can be compared, except for their units."""
    terms, outer_selection = symbols.summary.get_terms(expression), symbols.selection
    # The update of a widened counter may bind an indeterminate type, which stands for each of its definitions.
    widened = {name for name, counter in symbols.summary.counters.items() if counter.is_widened}
    for selection in symbols.list_selections({reference.name for reference in varying}):
        slot_values = symbols.select_definitions({name: selection[name] for name in selection.keys() - widened})
        symbols.select_definitions(outer_selection | selection)
        types = {reference: symbols.infer_reference_type(reference) for reference in terms.references}
        types |= {} if terms.has_operations else {each: join_types([types[each], None]) for each in varying}
        errors = _run_checker(symbols, expression, types, is_condition).errors
        node.conditional_errors += tuple(ConditionalError(slot_values, error) for error in errors)
    symbols.select_definitions(outer_selection)


def may_read_null(expression: Expression, symbols: SymbolTable) -> bool:
    terms = symbols.summary.get_terms(expression)
    types = [*map(symbols.infer_reference_type, terms.references), *(each.declared for each in terms.variables)]
    return any(map(may_contain_null, [*types, *terms.builtin_types]))


def _may_be_quantity(expression: Expression) -> bool:
    """Return whether `expression` is text such as `${n} cm`."""
    last = expression.parts[-1] if isinstance(expression, Interpolation) else None
    return isinstance(last, Constant) and parse_quantity(f"1{last.value}") is not None


def _run_checker(
    symbols: SymbolTable, expression: Expression, types: ReferenceTypes, is_condition: bool
) -> CheckedExpression:
    results, key = symbols.summary.get_terms(expression).check_results, (is_condition, *map(id, types.values()))
    if key not in results:
        checker, inferred = _ResolvedChecker(symbols.manifest, lambda _: None), None
        checker.types = types
        if is_condition:
            checker.check_condition(expression)
        else:
            inferred = checker.infer_type(expression)
        results[key] = CheckedExpression(
            inferred, checker.diagnostics, checker.evaluation_errors, checker.may_fail, list(types.values())
        )
    return results[key]


class _ResolvedChecker(ConditionChecker):
    """Takes the type of each reference from `types`."""

    types: ReferenceTypes

    def infer_type(self, expression: Expression) -> ValueType | None:
        return self.types[expression] if isinstance(expression, Reference) else super().infer_type(expression)
