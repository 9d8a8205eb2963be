"""A complete tree: its root node, and the header that makes it callable."""

from dataclasses import dataclass, field
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from bt_agent.documents.model import Identifier, StrictModel
from bt_agent.expressions.types import Phrase, ValueType
from bt_agent.expressions.values import Reference, Value
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.phrases import find_phrase_error
from bt_agent.manifest.skills import Example
from bt_agent.tree.nodes import Node

NODE_TYPE = "node"


class TreeFile(StrictModel):
    """A library tree file. An output is a `$reference`, or the type of the name that the tree binds.

    A name in `memory` starts at its default, and keeps its value between the calls from one node during a run.
    """

    version: Literal[1] = 1
    name: str = ""
    description: str = ""
    phrase: Phrase = ""
    inputs: dict[Identifier, ValueType] = Field(default_factory=dict)
    outputs: dict[Identifier, ValueType] = Field(default_factory=dict)
    memory: dict[Identifier, ValueType] = Field(default_factory=dict)
    examples: list[Example] = Field(default_factory=list)
    root: Value

    @classmethod
    def expand_short_form(cls, data: Any) -> Any:
        if isinstance(data, dict) and isinstance(names := data.get("outputs"), list):
            return data | {"outputs": {str(name): f"${name}" for name in names}}
        return data

    @model_validator(mode="after")
    def _check_memory(self) -> Self:
        for name, declared in self.memory.items():
            if name in self.inputs:
                raise ValueError(f"{name} is both an input and in memory. Rename one")
            if declared.is_required:
                raise ValueError(f"memory.{name} has no first value. Give it a default, or make it optional")
        return self

    @model_validator(mode="after")
    def _check_phrase(self) -> Self:
        if error := find_phrase_error(self.phrase, self.inputs):
            raise ValueError(error)
        return self


@dataclass(frozen=True, slots=True)
class TreeOutput:
    """An output of a tree, which is read from `source` after the root has succeeded."""

    source: Reference
    declared_type: ValueType | None = None


@dataclass(frozen=True, eq=False)
class Tree:
    """A root node and its header. Input and output types are unresolved: resolve them with `Manifest.types`."""

    root: Node
    name: str = ""
    description: str = ""
    inputs: dict[str, ValueType] = field(default_factory=dict)
    outputs: dict[str, TreeOutput] = field(default_factory=dict)
    examples: list[Example] = field(default_factory=list)
    file: str | None = None
    memory: dict[str, ValueType] = field(default_factory=dict)
    phrase: str = ""
    linked_manifest: Manifest | None = field(default=None, repr=False)  # Set by `link_tree`.


def find_node_inputs(tree: Tree, manifest: Manifest | None) -> dict[str, bool]:
    """Return the inputs of `tree` that take a subtree, and whether each takes a list of them.

    A named set called `node` in `manifest` takes precedence over that type.
    """
    if manifest and NODE_TYPE in manifest.types:
        return {}
    inputs = tree.inputs.items()
    return {name: bool(declared.items) for name, declared in inputs if (declared.items or declared).type == NODE_TYPE}
