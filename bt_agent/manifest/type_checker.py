"""Type-check expressions, so that a misspelt name or value is an error rather than an always-false condition."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from bt_agent.diagnostics import Diagnostic, DiagnosticCode, suggest_name
from bt_agent.expressions import syntax
from bt_agent.expressions.errors import EvaluationError
from bt_agent.expressions.operator_types import (
    infer_arithmetic_type,
    infer_function_type,
    require_type,
)
from bt_agent.expressions.quantities import get_units
from bt_agent.expressions.syntax import Compare, Constant, Expression, ListLiteral, Variable
from bt_agent.expressions.templates import Formula, to_expression
from bt_agent.expressions.type_agreement import (
    Operand,
    find_assignment_errors,
    find_comparison_errors,
    find_state_units_errors,
    may_fail_to_convert,
)
from bt_agent.expressions.type_algebra import (
    UNBOUNDED,
    create_list_type,
    create_object_type,
    create_type,
    get_bounds,
    has_mixed_units,
    infer_value_type,
    join_value_types,
    make_optional,
)
from bt_agent.expressions.types import POSE_FIELDS, ValueType
from bt_agent.expressions.units import is_percent
from bt_agent.expressions.validation import ValueValidator
from bt_agent.expressions.values import Reference, Template
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.names import BUILTIN_VARIABLE_TYPES

_BOOLEAN, _STRING, _ZERO = create_type("boolean"), create_type("string"), infer_value_type(0)
_NULL = Constant(None)


@dataclass(slots=True)
class ConditionChecker:
    """Infers types, and collects type errors in `diagnostics`. A subclass may override `infer_type` for references.

    Attributes:
        get_bound_type: Returns the type of `$name`, or None if it is unbound.
        may_fail: Whether evaluating a checked expression may raise an error, other than for its size.
        evaluation_errors: Those of `diagnostics` that occur only if the expression is evaluated, as a zero divisor.
    """

    manifest: Manifest
    get_bound_type: Callable[[str], ValueType | None]
    diagnostics: list[Diagnostic] = field(default_factory=list)
    may_fail: bool = False
    evaluation_errors: list[Diagnostic] = field(default_factory=list)
    _item_types: dict[str, ValueType | None] = field(default_factory=dict)

    def check_condition(self, condition: Expression) -> None:
        actual = self.infer_type(condition)
        if actual and actual.type not in {"boolean", "any"}:
            self._add_error("wrong_type", f"{condition} is not true or false. Compare it with a value.")

    def check_assignment(self, label: object, declared: ValueType, value: Template) -> None:
        """Check each placeholder in `value` against the part of `declared` that it is assigned to."""

        def check_placeholder(placeholder: Reference | Formula, expected: ValueType, part_label: str) -> None:
            assigned = self._to_operand(to_expression(placeholder))
            self.diagnostics += find_assignment_errors(Operand(part_label, expected), assigned)

        ValueValidator(check_placeholder).validate_value(value, declared, str(label))

    def infer_type(self, expression: Expression) -> ValueType | None:
        """Return a type that contains every value of `expression`; None for null, or if it is indeterminate."""
        try:
            return self._infer_own_type(expression)
        except EvaluationError as error:
            self._add_error(error.diagnostic.code, f"In {str(expression)[:200]}: {error}")
            if error.diagnostic.code == "out_of_range":
                self.evaluation_errors.append(self.diagnostics[-1])
            return None

    def _infer_own_type(self, expression: Expression) -> ValueType | None:
        match expression:
            case Constant(value):
                return infer_value_type(value)
            case Variable():
                return self._infer_field_type(self._infer_variable_type(expression), expression.fields, expression)
            case Reference(name, fields):
                if (bound_type := self.get_bound_type(name)) is None:
                    self._add_error("undefined_reference", f"Nothing is named ${name} here.")
                return self._infer_field_type(bound_type, fields, expression)
            case Compare():
                self._check_comparison(expression)
                return _BOOLEAN
            case syntax.Not() | syntax.And() | syntax.Or():
                for operand in syntax.get_operands(expression):
                    self.check_condition(operand)
                return _BOOLEAN
            case syntax.IsKnown(variable):
                self._check_known(variable)
                return _BOOLEAN
            case syntax.BuiltinVariable(name):
                return BUILTIN_VARIABLE_TYPES[name]
            case syntax.LoopItem(name):
                return self._item_types[name]
            case syntax.FieldAccess(operand, name):
                return self._infer_field_type(self.infer_type(operand), (name,), expression)
            case syntax.IndexAccess():
                return self._infer_item_type(expression)
            case ListLiteral(items):
                return create_list_type(list(map(self.infer_type, items)))
            case syntax.MappingLiteral(keys, items):
                return create_object_type(keys, map(self.infer_type, items))
            case syntax.Comprehension():
                return self._infer_comprehension_type(expression)
            case syntax.Conditional(then, condition, otherwise):
                self.check_condition(condition)
                joined = join_value_types([self.infer_type(each) for each in (then, otherwise) if each != _NULL])
                return make_optional(joined) if _NULL in (then, otherwise) else joined
            case syntax.Negation(operand):
                return infer_arithmetic_type(_ZERO, "-", self._infer_operand_type(operand))
            case syntax.Arithmetic():
                return self._infer_arithmetic_type(expression)
            case syntax.FunctionCall():
                return self._infer_call_type(expression)
            case syntax.Interpolation(parts):
                for part in parts:
                    self.infer_type(part)
                return _STRING

    def _infer_operand_type(self, operand: Expression) -> ValueType | None:
        """Return the type of an operand that must not be null."""
        if type(operand) is Constant and operand.value is None:
            raise EvaluationError("wrong_type", "An operand is null.")
        actual = self.infer_type(operand)
        self.may_fail |= actual is None or actual.optional or actual.type == "any"
        return actual

    def _infer_arithmetic_type(self, arithmetic: syntax.Arithmetic) -> ValueType | None:
        symbol, sources = arithmetic.operator, (arithmetic.left, arithmetic.right)
        left, right = (Operand(source, self._infer_operand_type(source)) for source in sources)
        if symbol in {"+", "-"}:
            self.diagnostics += find_state_units_errors(left, right)
        elif symbol != "*":
            if isinstance(arithmetic.right, Constant) and arithmetic.right.value == 0:
                raise EvaluationError("out_of_range", "The divisor is zero.")
            low, high = get_bounds(right.type) if right.type else UNBOUNDED
            self.may_fail |= low <= 0 <= high
        elif _is_percentage_of(left, right) or _is_percentage_of(right, left):
            raise EvaluationError("wrong_type", "A percentage of a plain number is ambiguous. Write a factor, as 0.5.")
        result = infer_arithmetic_type(left.type, symbol, right.type)
        self.may_fail |= result is None
        return result

    def _infer_call_type(self, call: syntax.FunctionCall) -> ValueType | None:
        infer = self.infer_type if call.name == "str" else self._infer_operand_type
        arguments = list(map(infer, call.arguments))
        result = infer_function_type(call.name, arguments[: call.positional_count])
        for index, keyword in enumerate(call.keywords, call.positional_count):
            argument = Operand(call.arguments[index], arguments[index])
            self.diagnostics += find_assignment_errors(Operand(keyword, POSE_FIELDS[keyword]), argument)
        self.may_fail |= call.name in {"distance", "offset", "transform"}  # They reject a pose with mixed frames.
        first = arguments[0] or create_type("any")
        if call.name in {"round", "int", "float"}:  # They reject an infinite reading, and text that is no number.
            self.may_fail |= first.type != "integer" and None in (first.min, first.max)
            self.may_fail |= not all(isinstance(digits, Constant) for digits in call.arguments[1:])
        elif call.name == "sum":
            self.may_fail |= result is None or bool(first.items and first.items.optional)
        self.may_fail |= call.name in {"min", "max"} and len(arguments) == 1
        return result

    def _infer_comprehension_type(self, comprehension: syntax.Comprehension) -> ValueType:
        source = require_type(self._infer_operand_type(comprehension.items), {"list"}, "a list")
        outer_types = self._item_types
        self._item_types = outer_types | {comprehension.name: source and source.items}
        if comprehension.condition is not None:
            self.check_condition(comprehension.condition)
        items, self._item_types = self.infer_type(comprehension.element), outer_types
        return create_type("list", items=items, max_items=source.max_items if source else None)

    def _infer_item_type(self, access: syntax.IndexAccess) -> ValueType | None:
        self.may_fail = True
        container, index = self._infer_operand_type(access.operand), self._infer_operand_type(access.index)
        container = require_type(container, {"list", "string", "object", "pose"}, "a list, text or a mapping")
        if container is None:
            return None
        if container.type in {"list", "string"}:
            require_type(index, {"integer", "number"}, "a whole number")
            if index and index.has_explicit_units:
                raise EvaluationError("wrong_type", f"The index is in {index.units}. Give a plain number.")
            items, position = container.items, access.index
            if items and items.is_inferred and has_mixed_units(items) and isinstance(position, Constant):
                sources = access.operand.items if isinstance(access.operand, ListLiteral) else ()
                return self.infer_type(sources[int(position.value)]) if position.value in range(len(sources)) else None
            return _STRING if container.type == "string" else items
        require_type(index, {"string"}, "the name of a field")
        if isinstance(access.index, Constant):
            return self._infer_field_type(container, (access.index.value,), access)
        with suppress(EvaluationError):  # The fields need not be alike.
            return join_value_types(list(container.field_types.values()))
        return None

    def _check_known(self, variable: Variable) -> None:
        if variable.name not in self.manifest.state and self.get_bound_type(variable.name):
            raise EvaluationError("wrong_type", f"known takes a state variable. Write ${variable} != null.")
        self.infer_type(variable)

    def _infer_variable_type(self, variable: Variable) -> ValueType | None:
        name, declared = variable.name, self.manifest.state.get(variable.name)
        if declared is None:
            fix_hint = f"For text, write '{name}' in quotes; for a name,"
            self._add_error(
                "undefined_reference", f"{name} is not declared. {fix_hint} {suggest_name(name, self.manifest.state)}"
            )
            return None
        if declared.per and variable.member:
            index_type = ValueType(type=declared.per).resolve_named_sets(self.manifest.types)
            index = self._to_operand(variable.member)
            self.diagnostics += find_assignment_errors(Operand(f"the index of {name}", index_type), index)
        elif declared.per:
            example = self.manifest.types[declared.per][0].name
            self._add_error("wrong_type", f"{name} has a value for each {declared.per}. Write {name}[{example!r}].")
        elif variable.member:
            self._add_error("wrong_type", f"{name} has only one value. Remove [{variable.member}].")
        if declared.is_sensed and declared.type == "number" and (declared.min, declared.max) != (None, None):
            return declared.model_copy(update={"min": None, "max": None})  # `-inf` and `inf` are readings too.
        return declared

    def _infer_field_type(
        self, declared: ValueType | None, fields: tuple[str, ...], expression: Expression
    ) -> ValueType | None:
        for name in fields:
            if declared is None or (declared.type == "object" and declared.fields is None):
                return None
            if name not in declared.field_types and declared.type != "any":
                self._add_error(
                    "undefined_reference",
                    f"In {expression}, {name} is not a field; {suggest_name(name, declared.field_types)}",
                )
            field_type = declared.field_types.get(name)
            declared = make_optional(field_type) if declared.optional else field_type
        return declared

    def _check_comparison(self, comparison: Compare) -> None:
        left, comparator, right = self._to_operand(comparison.left), comparison.operator, comparison.right
        sources: tuple[Expression, ...] = (right,)
        if comparator == "in" and isinstance(right, ListLiteral):
            comparator, sources = "==", right.items
        for operand in map(self._to_operand, sources):
            self.diagnostics += find_comparison_errors(left, comparator, operand)
            self.may_fail |= may_fail_to_convert(left, operand)

    def _to_operand(self, expression: Expression) -> Operand:
        return Operand(expression, self.infer_type(expression))

    def _add_error(self, code: DiagnosticCode, message: str) -> None:
        self.diagnostics.append(Diagnostic(code, message))


def _is_percentage_of(factor: Operand, other: Operand) -> bool:
    """Return whether `factor` is a literal such as `50%`, and `other` a plain number."""
    is_plain = other.type is not None and not other.type.units
    return is_plain and isinstance(factor.source, Constant) and is_percent(get_units(factor.source.value))
