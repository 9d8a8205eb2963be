"""Describe values, expressions and conditions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from textwrap import shorten
from typing import assert_never

from bt_agent.expressions import syntax
from bt_agent.expressions.functions import to_text
from bt_agent.expressions.syntax import Compare, Constant, Expression, Variable
from bt_agent.expressions.templates import Formula, fold_formula, to_expression
from bt_agent.expressions.types import POSE_FIELDS, ValueType
from bt_agent.expressions.values import Reference, Template
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.phrases import OPTIONAL_PART_PATTERN, PLACEHOLDER_PATTERN
from bt_agent.manifest.state import StateVariable
from bt_agent.speech.default_phrases import derive_flag_phrase, derive_state_phrase, is_relation
from bt_agent.speech.english import add_indefinite_article, join_phrases, negate_clause, to_noun, to_words
from bt_agent.speech.scalars import describe_scalar

_MAX_BRIEF_ITEMS, _MAX_BRIEF_CHARACTERS = 8, 200
_ARITHMETIC = {"+": "plus", "-": "minus", "*": "times", "/": "divided by", "//": "divided wholly by", "%": "modulo"}
# The words for each ordering when it is false, and when it is true.
_ORDERINGS = {
    "<": ("at least", "below"),
    "<=": ("above", "at most"),
    ">": ("at most", "above"),
    ">=": ("below", "at least"),
}
_FUNCTIONS = {
    "len": "the length of {}",
    "min": "the smallest of {}",
    "max": "the largest of {}",
    "abs": "the size of {}",
    "round": "the rounded value of {}",
    "int": "the whole part of {}",
    "distance": "the distance between {}",
    **dict.fromkeys(("float", "str", "lower"), "{}"),
}
_POSITIONS: dict[Expression, str] = {Constant(0): "first", Constant(1): "second", Constant(-1): "last"}


@dataclass
class TermDescriber:
    """Describes terms with the phrases of `manifest`. With `is_brief`, long lists and texts are truncated.

    Attributes:
        nouns: The noun phrase for the result that each name is bound to.
        clauses: The clause that each bound boolean asserts.
    """

    manifest: Manifest | None
    is_brief: bool = False
    nouns: dict[str, str] = field(default_factory=dict)
    clauses: dict[str, str] = field(default_factory=dict)

    def describe_value(self, value: Template, declared: ValueType | None = None, has_article: bool = False) -> str:
        """Describe a value that may hold placeholders. With `has_article`, a common noun gets "the"."""
        folded = fold_formula(value) if isinstance(value, Formula) else value
        return self._describe_term(to_expression(folded), declared, has_article)

    def describe_condition(self, condition: Expression, is_true: bool = True) -> str:
        """Return the clause that holds if `condition` has the value `is_true`."""
        match condition:
            case syntax.Not(operand):
                return self.describe_condition(operand, not is_true)
            case syntax.And(operands) | syntax.Or(operands):
                conjunction = " and " if isinstance(condition, syntax.And) == is_true else " or "
                return conjunction.join(self._describe_operand_clause(operand, is_true) for operand in operands)
            case Compare(operand, "==" | "!=" as operator, Constant(bool() as value)):
                return self.describe_condition(operand, is_true == (value == (operator == "==")))
            case Compare():
                return self._describe_comparison(condition, is_true)
            case Constant(value):
                return f"the condition is {'always' if bool(value) == is_true else 'never'} met"
            case syntax.IsKnown(variable):
                clause = f"I know {self.describe_subject(variable)}"
            case Variable(fields=()) if declared := self._get_declaration(condition):
                return self._fill_state_phrase(condition, declared, "on", is_true)
            case Reference(name, ()) | Variable(name, None, ()):
                clause = self.clauses.get(name) or f"it is marked {to_words(name)}"
            case Reference(name, (*_, last)):
                clause = derive_flag_phrase(last, self._describe_term(Reference(name, condition.fields[:-1])))
            case _:
                clause = f"{self._describe_term(condition)} is true"
        return clause if is_true else negate_clause(clause)

    def describe_subject(self, variable: Variable) -> str:
        """Return the object of "I know" for `variable`: a noun phrase, or "whether" and a clause."""
        declared = self._get_declaration(variable)
        is_flag = declared and declared.type == "boolean"
        return f"whether {self.describe_condition(variable)}" if is_flag else self._describe_term(variable)

    def _describe_operand_clause(self, operand: Expression, is_true: bool) -> str:
        clause = self.describe_condition(operand, is_true)
        is_compound = isinstance(
            operand.operand if isinstance(operand, syntax.Not) else operand, syntax.And | syntax.Or
        )
        return f"({clause})" if is_compound else clause

    def _describe_comparison(self, comparison: Compare, is_true: bool) -> str:
        left, operator, right = comparison.left, comparison.operator, comparison.right
        declared = self._get_declaration(left)
        is_true = is_true != (operator == "!=")
        match left, operator, right:
            case syntax.FunctionCall("len", (items,)), "==" | "!=" | ">", Constant(0):
                is_empty = is_true != (operator == ">")
                return f"{self._describe_term(items)} {'has no entry' if is_empty else 'has an entry'}"
            case _, "==" | "!=", Constant(None):
                is_true, kind = not is_true, to_words(declared.set_name or "") if declared else ""
                value = (add_indefinite_article(kind) if is_true else f"any {kind}") if kind else "set"
            case _, "in", syntax.ListLiteral(items) if items:
                value = self._join_items([self._describe_term(item, declared, True) for item in items], "or")
            case _, "in", _:
                value = f"in {self._describe_term(right)}"
            case _, "==" | "!=", _:
                value = self._describe_term(right, declared, self._takes_article(left))
            case _:
                value, is_true = f"{_ORDERINGS[operator][is_true]} {self._describe_term(right, declared)}", True
        if isinstance(left, Variable) and declared and declared.type != "boolean":
            return self._fill_state_phrase(left, declared, value, is_true)
        return f"{self._describe_term(left, self._get_declaration(right), True)} is {'' if is_true else 'not '}{value}"

    def _takes_article(self, term: Expression) -> bool:
        """Return whether a value of `term` is a thing, rather than an option such as a mode."""
        declared = self._get_declaration(term)
        return bool(declared and isinstance(term, Variable) and (declared.phrase or is_relation(to_noun(term.name))))

    def _fill_state_phrase(self, variable: Variable, declared: StateVariable, value: str, is_true: bool) -> str:
        """A `phrase` with no `{value}` can describe only a boolean."""
        is_usable = declared.type == "boolean" or "{value}" in declared.phrase
        phrase = (is_usable and declared.phrase) or derive_state_phrase(variable.name, declared)
        phrase = phrase if is_true else negate_clause(phrase)
        phrase = OPTIONAL_PART_PATTERN.sub(r"\1", phrase)
        return PLACEHOLDER_PATTERN.sub(
            lambda slot: value if slot[1] == "value" else self._describe_member(variable), phrase
        )

    def _describe_member(self, variable: Variable) -> str:
        if variable.member is None:
            return ""
        state = self.manifest.state.get(variable.name) if self.manifest else None
        members = self.manifest.types[state.per] if self.manifest and state and state.per else []
        declared = ValueType.model_construct(type="string", members={member.name: member for member in members})
        return self._describe_term(variable.member, declared, True)

    def _get_declaration(self, term: Expression) -> StateVariable | None:
        if self.manifest and isinstance(term, Variable) and not term.fields:
            return self.manifest.state.get(term.name)
        return None

    def _describe_term(self, term: Expression, declared: ValueType | None = None, has_article: bool = False) -> str:
        match term:
            case Constant(str() as text) if self.is_brief and len(text) > _MAX_BRIEF_CHARACTERS:
                return f'"{shorten(text, _MAX_BRIEF_CHARACTERS, placeholder="...")}"'
            case Constant(value):
                return describe_scalar(value, declared, has_article)
            case Variable(name, member, fields):
                state = self._get_declaration(Variable(name))
                noun = to_noun(name)
                noun = f"current {to_words(state.set_name or 'value')}" if state and is_relation(noun) else noun
                return _select_fields(f"the {noun}{f' of {self._describe_member(term)}' if member else ''}", fields)
            case Reference(name, fields):
                return _select_fields(self.nouns.get(name) or f"the {to_noun(name)}", fields)
            case syntax.BuiltinVariable(name) | syntax.LoopItem(name):
                return f"the {to_words(name)}"
            case syntax.ListLiteral(items):
                item_type = declared and declared.items
                return self._join_items([self._describe_term(each, item_type, has_article) for each in items])
            case syntax.MappingLiteral(keys, items):
                return self._describe_mapping(dict(zip(keys, items, strict=True)), declared)
            case syntax.Comprehension(element, name, items, condition):
                selection = "" if condition is None else f" for which {self.describe_condition(condition)}"
                source = f"each {to_words(name)} in {self._describe_term(items)}{selection}"
                return source if element == syntax.LoopItem(name) else f"{self._describe_term(element)}, for {source}"
            case syntax.FieldAccess(operand, name):
                return _select_fields(self._describe_term(operand), (name,))
            case syntax.IndexAccess(operand, index):
                entry = f"the {_POSITIONS[index]} entry" if index in _POSITIONS else None
                return f"{entry or f'entry {self._describe_term(index)}'} of {self._describe_term(operand)}"
            case syntax.FunctionCall():
                return self._describe_function_call(term)
            case syntax.Negation(operand):
                return f"minus {self._describe_operand(operand)}"
            case syntax.Arithmetic(left, operator, right):
                return f"{self._describe_operand(left)} {_ARITHMETIC[operator]} {self._describe_operand(right)}"
            case syntax.Conditional(then, condition, otherwise):
                first, second = (self._describe_term(each, declared, has_article) for each in (then, otherwise))
                return f"{first} (or {second}, if {self.describe_condition(condition, False)})"
            case syntax.Interpolation(parts):
                texts = (self._describe_text_part(part) for part in parts)
                return f'"{"".join(texts)}"'
            case Compare() | syntax.Not() | syntax.And() | syntax.Or() | syntax.IsKnown():
                return f"whether {self.describe_condition(term)}"
            case _:
                assert_never(term)

    def _describe_operand(self, operand: Expression) -> str:
        text = self._describe_term(operand)
        return f"({text})" if isinstance(operand, syntax.Arithmetic) else text

    def _describe_text_part(self, part: Expression) -> str:
        return to_text(part.value) if isinstance(part, Constant) else f"({self._describe_term(part)})"

    def _describe_function_call(self, call: syntax.FunctionCall) -> str:
        arguments = [self._describe_operand(argument) for argument in call.arguments]
        keywords = map("{} {}".format, call.keywords, arguments[call.positional_count :])
        if call.keywords:
            return f"{arguments[0]} moved by {join_phrases(keywords)}"
        if call.name == "join":
            return arguments[0]
        if call.name == "transform":
            return f"{arguments[0]} in the frame {arguments[1]}"
        return _FUNCTIONS.get(call.name, f"the {call.name} of {{}}").format(join_phrases(arguments))

    def _describe_mapping(self, items: Mapping[str, Expression], declared: ValueType | None) -> str:
        """Describe an object or a pose. A brief pose has no tilt and no frame."""
        items = {key: item for key, item in items.items() if item != Constant(None)}
        types, suffix = declared.field_types if declared else {}, ""
        if {"x", "y"} <= items.keys() <= POSE_FIELDS.keys():
            types, frame = POSE_FIELDS, items.pop("frame", None)
            tilts = [key for key in ("roll", "pitch") if self.is_brief or items.get(key) == Constant(0)]
            items = {key: item for key, item in items.items() if key not in tilts}
            suffix = f" in the frame {self._describe_term(frame)}" if frame and not self.is_brief else ""
        texts = [f"{to_words(key)} {self._describe_term(item, types.get(key))}" for key, item in items.items()]
        return self._join_items(texts) + suffix

    def _join_items(self, texts: Sequence[str], conjunction: str = "and") -> str:
        if self.is_brief and len(texts) > _MAX_BRIEF_ITEMS:
            texts = [*texts[:_MAX_BRIEF_ITEMS], f"{len(texts) - _MAX_BRIEF_ITEMS} more"]
        return join_phrases(texts, conjunction) or "nothing"


def _select_fields(noun: str, fields: Sequence[str]) -> str:
    """Return the noun phrase for the nested `fields` of `noun`. An id stands for the thing itself."""
    for name in fields:
        noun = noun if name == "id" or name.endswith("_id") else f"the {to_words(name)} of {noun}"
    return noun
