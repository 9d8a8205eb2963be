"""Compute the intermediate values of a setpoint ramp, in steps of at most `max_delta`."""

from decimal import Decimal

from bt_agent.expressions.quantities import convert_constant
from bt_agent.expressions.syntax import And, Compare, Constant, Expression, Operator, Variable
from bt_agent.expressions.values import Template, format_value, is_number
from bt_agent.manifest.state import Capability
from bt_agent.tree.nodes import Call
from bt_agent.tree.semantics.coercion import coerce_units
from bt_agent.tree.semantics.symbolic import FALSE, simplify_expression, to_expression

MAX_STEPS = 500
# The number of steps by which a ramp extends beyond the target and the initial value, where `min` or `max` is unset.
MARGIN_STEPS = 10
# By a ramp's direction: the comparisons of the setpoint and the target with a step, and of the setpoint with the last.
_OPERATORS: dict[int, tuple[Operator, Operator, Operator]] = {1: ("<", ">", ">="), -1: (">", "<", "<=")}


def compute_intermediate_values(capability: Capability, start: float, end: float) -> list[float]:
    """Return the ramp values strictly between `start` and `end`. Raises ValueError if `MAX_STEPS` do not suffice."""
    current, target, delta = (Decimal(f"{number:.15g}") for number in (start, end, capability.max_delta))
    delta = delta // 1 if capability.type == "integer" else delta
    values: list[float] = []
    while abs(target - current) > delta:
        candidates = [current + delta.copy_sign(target - current)]
        if capability.enum:
            candidates = [value for item in capability.enum if abs((value := Decimal(str(item))) - current) <= delta]
        nearest = min(candidates, key=lambda value: abs(target - value), default=current)
        if nearest == current or len(values) == MAX_STEPS:
            limit = f"{MAX_STEPS} steps of max_delta={capability.max_delta:g}"
            raise ValueError(f"{capability.id} cannot go from {start:g} to {end:g} in {limit}")
        current = nearest
        values.append(int(current) if capability.type == "integer" else float(current))
    return values


def build_ramp_call(capability: Capability, value: float) -> Call:
    why = f"{capability.id} may change by at most {format_value(capability.max_delta)} at a time."
    return Call(target=capability.id, args={"value": value}, why=why)


def compute_ramp_steps(capability: Capability, target: Template) -> list[tuple[Expression, float]]:
    """Return a ramp from any value to `target`, as `(condition, value)` pairs: set `value` if `condition` holds."""
    target = convert_constant(target, capability)
    anchor = target if is_number(target) else capability.initial
    margin = MARGIN_STEPS * (capability.max_delta or 0)
    enum_values = [float(item) for item in capability.enum or ()]
    low = min(enum_values or [min(anchor, capability.initial) - margin if capability.min is None else capability.min])
    high = max(enum_values or [max(anchor, capability.initial) + margin if capability.max is None else capability.max])
    lower_values, upper_values = (compute_intermediate_values(capability, anchor, bound) for bound in (low, high))
    values = [value for value in (*reversed(lower_values), anchor, *upper_values) if low < value < high]

    def build_condition(index: int, direction: int) -> Expression:
        value = values[index]
        setpoint_operator, target_operator, bound_operator = _OPERATORS[direction]
        setpoint_comparison = Compare(Variable(capability.id), setpoint_operator, Constant(value))
        target_comparison = Compare(coerce_units(to_expression(target), capability), target_operator, Constant(value))
        comparisons = [setpoint_comparison, target_comparison]
        # The previous step implies this bound, but the validator does not relate two tests of an unknown target.
        if not is_number(target) and 0 <= index - direction < len(values):
            comparisons.append(Compare(Variable(capability.id), bound_operator, Constant(values[index - direction])))
        return simplify_expression(And(tuple(comparisons)))

    steps = [(build_condition(index, 1), value) for index, value in enumerate(values)]
    steps += [(build_condition(index, -1), values[index]) for index in reversed(range(len(values)))]
    return [(condition, value) for condition, value in steps if condition != FALSE]
