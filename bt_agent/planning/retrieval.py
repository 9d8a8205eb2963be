"""Select what a prompt describes, so that its size does not grow with the robot.

The prefix has a fixed selection: everything, for a small robot. The rest is retrieved for each goal.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from bt_agent.diagnostics import Diagnostic
from bt_agent.expressions.types import Member
from bt_agent.expressions.values import Value
from bt_agent.manifest.manifest import Manifest
from bt_agent.planning.functions import Function, FunctionRegistry, Functions, find_producers
from bt_agent.planning.matching import NameIndex, normalise_name, split_words
from bt_agent.safety.validator import validate
from bt_agent.tree.library import Library
from bt_agent.tree.tree import Tree

if TYPE_CHECKING:
    from bm25s import BM25

# The prefix has all of a kind if they are at most this many, and otherwise the first third of that number.
MAX_SKILLS, MAX_TREES, MAX_VARIABLES, MAX_MEMBERS = 36, 9, 30, 45
# These depend on the state at the call site, so they do not show that a tree is incompatible with the robot.
_STATE_DEPENDENT_CODES = {"precondition_unmet", "rule_violated", "step_too_large"}
_STEM_LENGTH = 5  # Words match by prefix, which tolerates inflections and late typos in any language.


@dataclass(frozen=True, slots=True)
class Selection:
    """Functions, state variables, and members by the name of their set.

    `enum_values` has, by the name of an input, the values of its own enum that are too many for its signature.
    """

    functions: Functions
    variables: Sequence[str]
    members: Mapping[str, Sequence[Member]]
    enum_values: Mapping[str, Sequence[Value]] = field(default_factory=dict)


def find_compatibility_errors(tree: Tree, manifest: Manifest, library: Library) -> list[Diagnostic]:
    """Return the errors that make `tree` invalid for `manifest` from every state."""
    diagnostics = validate(tree, manifest, library).diagnostics
    return [each for each in diagnostics if each.severity == "error" and each.code not in _STATE_DEPENDENT_CODES]


class Retriever:
    """Builds its indexes lazily, and validates only the trees that it is about to select."""

    def __init__(self, registry: FunctionRegistry) -> None:
        self._functions, self._manifest = registry.functions, (manifest := registry.manifest)
        self._is_compatible = cache(
            lambda function: (
                function.target in manifest.skills
                or not find_compatibility_errors(registry.library[function.target], manifest, registry.library)
            )
        )

    @cached_property
    def fixed(self) -> Selection:
        manifest, functions = self._manifest, self._functions.values()
        skills = _select_fixed([each for each in functions if each.target in manifest.skills], MAX_SKILLS)
        trees = _select_fixed([each for each in functions if each.target not in manifest.skills], MAX_TREES)
        return Selection(
            {each.name: each for each in filter(self._is_compatible, (*skills, *trees))},
            _select_fixed(list(manifest.state), MAX_VARIABLES),
            {
                name: _select_fixed(members, MAX_MEMBERS)
                for name, members in islice(manifest.types.items(), MAX_VARIABLES)
            },
        )

    def retrieve_selection(self, goal: str, max_count: int) -> Selection:
        """Return the best matches for `goal` that `fixed` lacks: at most `max_count` of each kind."""
        fixed = self.fixed
        functions = (
            each
            for match in self._function_index.rank_items(goal)
            for each in (match, *self._find_id_producers(match))
            if each.name not in fixed.functions and self._is_compatible(each)
        )
        variables = (name for name in self._variable_index.rank_items(goal) if name not in fixed.variables)
        members: dict[str, list[Member]] = {}
        for set_name, index in islice(self._member_index.rank_items(goal, max_count // 4), max_count):
            if index >= len(fixed.members.get(set_name, ())):
                members.setdefault(set_name, []).append(self._manifest.types[set_name][index])
        enum_values: dict[str, list[Value]] = {}
        for input_name, value in islice(self._enum_index.rank_items(goal, max_count // 4), max_count):
            enum_values.setdefault(input_name, []).append(value)
        selected = {each.name: each for each in _take_distinct(functions, max_count)}
        return Selection(selected, list(islice(variables, max_count)), members, enum_values)

    def build_indexes(self) -> None:
        """Build the indexes now, rather than at the first goal."""
        self.retrieve_selection("build the indexes", 1)

    # An index is empty if `fixed` has everything of its kind.
    @cached_property
    def _function_index(self) -> "_SearchIndex[Function]":
        skill_count = len(self._manifest.skills)
        is_complete = skill_count <= MAX_SKILLS and len(self._functions) - skill_count <= MAX_TREES
        return _SearchIndex(
            {
                function: _Document([function.target], [*function.words, *_list_enum_values(function)])
                for function in (() if is_complete else self._functions.values())
            }
        )

    @cached_property
    def _variable_index(self) -> "_SearchIndex[str]":
        state = self._manifest.state if len(self._manifest.state) > MAX_VARIABLES else {}
        return _SearchIndex({name: _Document([name], [each.description]) for name, each in state.items()})

    @cached_property
    def _member_index(self) -> "_SearchIndex[tuple[str, int]]":
        return _SearchIndex(
            {
                (set_name, index): _Document([member.name, *member.aliases], [member.description])
                for set_name, members in self._manifest.types.items()
                if len(self.fixed.members.get(set_name, ())) < len(members)
                for index, member in enumerate(members)
            }
        )

    @cached_property
    def _enum_index(self) -> "_SearchIndex[tuple[str, Value]]":
        return _SearchIndex(
            {
                (name, value): _Document([value])
                for function in self._functions.values()
                for name, declared in function.inputs.items()
                if len(values := (element := declared.items or declared).enum or ()) > MAX_MEMBERS
                and not element.set_name
                for value in values
            }
        )

    def _find_id_producers(self, function: Function) -> Iterator[Function]:
        for name in function.required:
            yield from islice(find_producers(function, name, self._functions), name not in function.lookup_inputs)


class _Document(NamedTuple):
    names: Sequence[object]
    texts: Sequence[object] = ()

    def extract_stems(self) -> list[str]:
        """Names count twice."""
        return _extract_stems(self.names) * 2 + _extract_stems(self.texts)


class _SearchIndex[T]:
    def __init__(self, documents: Mapping[T, _Document]) -> None:
        self._items, self._stems = list(documents), [document.extract_stems() for document in documents.values()]
        self._indexes_by_name: dict[str, list[int]] = {}
        for index, document in enumerate(documents.values()):
            for name in dict.fromkeys(map(normalise_name, document.names)):
                self._indexes_by_name.setdefault(name, []).append(index)
        self._name_index = NameIndex(self._indexes_by_name)

    def rank_items(self, goal: str, max_extra_count: float = math.inf) -> Iterator[T]:
        """Yield the items that `goal` names in full, and then the best match for the words that are left over.

        Once no word is left that matches, yield at most `max_extra_count` further matches for the whole goal.
        """
        if not self._items or not (stems := _extract_stems([goal])):
            return
        remaining, seen = stems, set[int]()
        named = (index for name in self._name_index.find_names(goal) for index in self._indexes_by_name[name])
        while (best := next(named, None)) is not None or (best := self._find_best(remaining, seen)) is not None:
            if best not in seen:
                seen.add(best)
                yield self._items[best]
                remaining = [stem for stem in remaining if stem not in self._stems[best]]
        max_count = len(seen) + max_extra_count
        while len(seen) < max_count and (best := self._find_best(stems, seen)) is not None:
            seen.add(best)
            yield self._items[best]

    def _find_best(self, stems: list[str], excluded: set[int]) -> int | None:
        if not stems:
            return None
        scores = self._bm25.get_scores(stems)
        scores[list(excluded)] = 0
        return int(scores.argmax()) if scores.max() > 0 else None

    @cached_property
    def _bm25(self) -> "BM25":
        from bm25s import BM25

        index = BM25()
        index.index([stems or [""] for stems in self._stems], show_progress=False)
        return index


def _list_enum_values(function: Function) -> list[Value]:
    """A goal may name only an argument, as "a latte, please" does. A large named set says nothing of one function."""
    types = (declared.items or declared for declared in function.inputs.values())
    return [value for each in types if each.enum and len(each.enum) <= MAX_MEMBERS for value in each.enum]


def _select_fixed[T](items: list[T], max_count: int) -> list[T]:
    return items if len(items) <= max_count else items[: max_count // 3]


def _extract_stems(texts: Sequence[object]) -> list[str]:
    words = split_words(" ".join(map(str, texts)))
    return [
        word.lstrip("0") or word if word.isdigit() else word.removesuffix("s")[:_STEM_LENGTH] or word for word in words
    ]


def _take_distinct[T](items: Iterable[T], max_count: int) -> list[T]:
    selected: dict[T, None] = {}
    for item in items:
        selected[item] = None
        if len(selected) == max_count:
            break
    return list(selected)
