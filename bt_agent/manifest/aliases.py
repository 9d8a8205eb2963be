"""Make a condition treat each alias of a named set's member as the member's name."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from bt_agent.expressions.syntax import Compare, Constant, Expression, ListLiteral, Variable, map_operands
from bt_agent.expressions.types import Member, ValueType
from bt_agent.expressions.values import AliasTable, Reference, Scope, Value, replace_aliases
from bt_agent.manifest.state import StateVariable


@dataclass(frozen=True, slots=True)
class AliasedReference(Reference):
    """A reference that evaluates to a member's name where its value, or an item of its value, is an alias."""

    aliases: AliasTable = field(default_factory=dict, compare=False, repr=False)

    def get_value(self, scope: Scope) -> Value:
        return replace_aliases(Reference.get_value(self, scope), self.aliases)


class AliasResolver:
    """A state variable's type selects the named set. Without one, only aliases that are unambiguous apply."""

    def __init__(self, named_sets: Mapping[str, list[Member]], state: Mapping[str, StateVariable]) -> None:
        self._state = state
        self._tables = {
            set_name: {alias: member.name for member in members for alias in member.aliases}
            for set_name, members in named_sets.items()
        }
        candidates: dict[Value, set[Value]] = {}
        for members in named_sets.values():
            for member in members:
                for name_or_alias in (member.name, *member.aliases):
                    candidates.setdefault(name_or_alias, set()).add(member.name)
        self._unambiguous = {alias: name for alias, (name, *rest) in candidates.items() if not rest and alias != name}

    def resolve_expression(self, expression: Expression, aliases: AliasTable | None = None) -> Expression:
        """Return `expression` with its constants and references resolved by `aliases`, or the other operand's.

        Each comparison and index also gets the table, for the values that are computed at run time.
        """
        match expression:
            case Constant(value) if aliases:
                return Constant(replace_aliases(value, aliases))
            case Reference(name, fields) if aliases:
                return AliasedReference(name, fields, aliases)
            case Variable(name, member) if member and (declared := self._state.get(name)) and declared.per:
                aliases = self._tables[declared.per]
                return replace(expression, member=self.resolve_expression(member, aliases), aliases=aliases)
            case ListLiteral(items):
                return ListLiteral(tuple(self.resolve_expression(item, aliases) for item in items))
            case Compare(left, "==" | "!=" | "in" as comparator, right):
                table = self._select_table(left, right)
                may_search_text = comparator == "in" and not isinstance(right, ListLiteral)
                aliases = None if may_search_text and not isinstance(left, Variable) else table
                return Compare(
                    self.resolve_expression(left, aliases), comparator, self.resolve_expression(right, aliases), table
                )
        return map_operands(expression, self.resolve_expression)

    def _select_table(self, left: Expression, right: Expression) -> AliasTable | None:
        operands = (left, *(right.items if isinstance(right, ListLiteral) else (right,)))
        variable = next((operand for operand in operands if isinstance(operand, Variable)), None)
        if variable is None:
            return self._unambiguous
        declared: ValueType | None = self._state.get(variable.name)
        for name in variable.fields:
            declared = declared and declared.field_types.get(name)
        return self._tables.get((declared.items or declared).set_name or "") if declared else None
