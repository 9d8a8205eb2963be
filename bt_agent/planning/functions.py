"""The functions that a model may call: skills and library trees."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from keyword import iskeyword
from typing import NamedTuple

from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import Value
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import Example, Skill
from bt_agent.planning.completion.dataflow import find_lookup_skill, is_query
from bt_agent.planning.completion.ports import STATUS_OUTPUTS, find_matching_output, get_ports, is_id
from bt_agent.planning.matching import NameIndex, normalise_name, split_words
from bt_agent.tree.library import Library
from bt_agent.tree.nodes import Call, Node
from bt_agent.tree.tree import find_node_inputs


@dataclass(frozen=True, eq=False)
class Function:
    """A skill or a tree, with its types resolved.

    `lookup_inputs` has each id or pose that accepts a description, with the skill that finds it.
    """

    target: str
    description: str
    inputs: Mapping[str, ValueType]
    outputs: Mapping[str, ValueType]
    examples: tuple[Example, ...] = ()
    is_query: bool = False
    has_effects: bool = True
    lookup_inputs: Mapping[str, Skill] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """The name in the notation."""
        return to_identifier(self.target)

    @cached_property
    def required(self) -> list[str]:
        return [name for name, declared in self.inputs.items() if declared.is_required]

    @cached_property
    def optional(self) -> list[str]:
        return [name for name in self.inputs if name not in self.required]

    @cached_property
    def lookup_options(self) -> dict[str, ValueType]:
        """The optional inputs of the first argument's lookup, which a call may give too: `pick("cup", color="red")`."""
        lookup = self.lookup_inputs.get(self.required[0]) if self.required else None
        inputs = lookup.input_schema if lookup else {}
        return {
            name: declared for name, declared in inputs.items() if not (declared.is_required or name in self.inputs)
        }

    @cached_property
    def results(self) -> dict[str, ValueType]:
        """The outputs other than the status outputs."""
        return {name: declared for name, declared in self.outputs.items() if name not in STATUS_OUTPUTS}

    @cached_property
    def words(self) -> set[str]:
        """The words that describe the function."""
        goals = [example.goal for example in self.examples]
        return set(split_words([self.target, self.description, *self.inputs, *self.results, *goals]))

    def find_result(self, *types: str) -> str | None:
        """Return the only result of one of `types`, or None."""
        matches = [name for name, declared in self.results.items() if declared.type in types]
        return matches[0] if len(matches) == 1 else None


class TypedName(NamedTuple):
    """A member, with the name of its set, input or setpoint."""

    kind: str
    value: Value


# By the name in the notation.
Functions = Mapping[str, Function]


class FunctionRegistry:
    """One robot's skills, then the library trees that take no subtree and whose types its manifest defines."""

    def __init__(self, manifest: Manifest, library: Library) -> None:
        self.manifest, self.library = manifest, library
        functions = [_build_skill_function(skill, manifest) for skill in manifest.skills.values()]
        functions += [
            Function(name, tree.description, *ports, tuple(tree.examples))
            for name, tree in library.items()
            if not find_node_inputs(tree, manifest) and (ports := get_ports(name, manifest, library))
        ]
        self.functions: Functions = {function.name: function for function in functions}

    def get_function(self, target: str) -> Function | None:
        return self.functions.get(to_identifier(target))

    def iter_calls(self, root: Node) -> Iterator[tuple[Call, Function]]:
        """Yield each call of a known function under `root`, with that function."""
        for node in root.walk_subtree():
            if isinstance(node, Call) and (function := self.get_function(node.target)):
                yield node, function

    @cached_property
    def vocabulary(self) -> set[str]:
        return set().union(*(function.words for function in self.functions.values()))

    @cached_property
    def members(self) -> dict[str, TypedName]:
        """Each member of a named set or an input's enum that is text, by its name and by each alias."""
        members = {
            value: TypedName(function.name if function.target in self.manifest.capabilities else input_name, value)
            for function in self.functions.values()
            for input_name, declared in function.inputs.items()
            if not (declared.items or declared).set_name
            for value in (declared.items or declared).enum or ()
        }
        for set_name, named_set in reversed([*self.manifest.types.items()]):
            members |= {
                name: TypedName(set_name, each.name) for each in named_set for name in (*each.aliases, each.name)
            }
        return {name: member for name, member in members.items() if isinstance(name, str)}

    @cached_property
    def name_index(self) -> NameIndex:
        return NameIndex(self.members)


def to_identifier(name: str) -> str:
    return f"{name}_" if iskeyword(name) else name


def to_declared_name(name: str) -> str:
    """Return `from` for `from_`: the inverse of `to_identifier`."""
    return name[:-1] if name.endswith("_") and iskeyword(name[:-1]) else name


def resolve_member(text: str, declared: ValueType) -> Value:
    """Return the member of `declared` that `text` spells, as "Rack B" does `rack_b`, or else `text`."""
    names = {name: name for name in declared.enum or ()} | {name: each.name for name, each in declared.members.items()}
    if text in names or not (key := normalise_name(text)):
        return names.get(text, text)
    matches = {member for name, member in names.items() if normalise_name(name) == key}
    return matches.pop() if len(matches) == 1 and not text.lstrip().startswith("-") else text


def find_producers(consumer: Function, name: str, functions: Functions) -> Iterator[Function]:
    """Yield the functions with an output for the input `name` of `consumer`, if that is an id or a pose."""
    declared = consumer.inputs[name]
    if declared.type == "pose" or (is_id(name) and not declared.enum):
        for function in functions.values():
            if name not in function.inputs and find_matching_output(name, declared, function.outputs):
                yield function


def _build_skill_function(skill: Skill, manifest: Manifest) -> Function:
    inputs = skill.input_schema
    lookup_inputs = {
        name: match[0] for name in inputs if (match := find_lookup_skill(skill.name, name, inputs[name], manifest))
    }
    return Function(
        skill.name,
        skill.description,
        inputs,
        skill.output_schema,
        tuple(skill.examples),
        is_query(skill),
        bool(skill.effects),
        lookup_inputs,
    )
