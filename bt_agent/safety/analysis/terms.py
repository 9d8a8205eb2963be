"""What an expression reads and does."""

from dataclasses import dataclass, field
from typing import NamedTuple

from bt_agent.diagnostics import Diagnostic
from bt_agent.expressions import syntax
from bt_agent.expressions.syntax import Expression, Variable, walk_expression
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import Reference, Value
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.names import BUILTIN_VARIABLE_TYPES
from bt_agent.safety.analysis.narrowing import LOGICAL_TERMS

_LOGIC = (syntax.Compare, syntax.Not, syntax.And, syntax.Or, syntax.Conditional, syntax.Comprehension)


class CheckedExpression(NamedTuple):
    inferred: ValueType | None
    errors: list[Diagnostic]
    evaluation_errors: list[Diagnostic]  # Those of `errors` that apply only if the node is reached.
    can_fail: bool
    reference_types: list[ValueType | None]  # Kept alive, because their ids are the key of this result.


@dataclass(slots=True)
class ExpressionTerms:
    """The summary of the expression `source`, with the cached results of checking and evaluating it."""

    source: Expression
    resolved: Expression  # With the aliases of named sets resolved, as it is evaluated.
    references: list[Reference]
    variables: list[Variable]
    builtin_types: list[ValueType]
    has_logic: bool  # Whether it compares, or tests a truth value.
    has_operations: bool  # Whether it does more than that.
    check_results: dict[tuple[int, ...], CheckedExpression] = field(default_factory=dict)
    values: dict[str, Value] = field(default_factory=dict)  # By the `repr` of the values that it reads.

    @property
    def has_names(self) -> bool:
        return bool(self.references or self.variables)

    @classmethod
    def from_expression(cls, expression: Expression, manifest: Manifest) -> "ExpressionTerms":
        terms = list(walk_expression(expression))
        classes = set(map(type, terms))
        return cls(
            expression,
            manifest.resolve_aliases(expression),
            list(dict.fromkeys(term for term in terms if isinstance(term, Reference))),
            [term for term in terms if isinstance(term, Variable)],
            [BUILTIN_VARIABLE_TYPES[term.name] for term in terms if isinstance(term, syntax.BuiltinVariable)],
            not classes.isdisjoint(_LOGIC),
            not classes.issubset(LOGICAL_TERMS),
        )
