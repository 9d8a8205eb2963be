"""The nodes of an XML tree whose subtrees are inlined, and the blackboard scopes in which their keys resolve."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, NoReturn

from bt_agent.diagnostics import Diagnostic, DiagnosticCode, InvalidError
from bt_agent.tree.xml.document import XmlSource
from bt_agent.tree.xml.values import POINTER

SUBTREE = "SubTree"
# The kind of the node that holds a node and its scripts for success, failure and a halt. No tag can have this name.
POSTCONDITION_WRAPPER = "<postconditions>"
# Names from format 3, and variants that differ only in how they yield between ticks.
KIND_ALIASES = {
    "AsyncSequence": "Sequence",
    "AsyncFallback": "Fallback",
    "FallbackStar": "Fallback",
    "SequenceStar": "SequenceWithMemory",
    "RetryUntilSuccesful": "RetryUntilSuccessful",
    "SubTreePlus": SUBTREE,
}
# The tags whose `ID` attribute gives the kind.
GENERIC_TAGS = ("Action", "Condition", "Control", "Decorator")
SKIP_CONDITIONS = ("_onlyIf", "_while", "_skipIf")
# In the reverse of the order in which BehaviorTree.CPP evaluates them. `_onStart` runs after all of them.
PRECONDITIONS = (*SKIP_CONDITIONS, "_successIf", "_failureIf")
POSTCONDITIONS = ("_onSuccess", "_onFailure", "_onHalted", "_post")
SCRIPT_ATTRIBUTES = (*PRECONDITIONS, "_onStart", *POSTCONDITIONS)
# The attributes that are not ports: those of any node, and those of a call only.
COMMON_ATTRIBUTES = ("name", "_description", "_every_tick", *SCRIPT_ATTRIBUTES)
CALL_ATTRIBUTES = ("_as", "_args", "_skill", "_children")


class BlackboardKey(NamedTuple):
    scope: "BlackboardScope"
    name: str


@dataclass(eq=False)
class BlackboardScope:
    """The blackboard of one subtree instance. `remappings` maps a name to a key of `parent`, or to a literal."""

    name: str = ""
    parent: "BlackboardScope | None" = None
    remappings: dict[str, BlackboardKey | str] = field(default_factory=dict)
    is_autoremapped: bool = False

    def resolve_key(self, name: str) -> BlackboardKey | str:
        """Return the key or the literal to which `name` refers in this scope."""
        head, dot, tail = name.partition(".")
        if name in self.remappings:
            return self.remappings[name]
        if isinstance(head_key := self.remappings.get(head), BlackboardKey):
            return BlackboardKey(head_key.scope, head_key.name + dot + tail)
        if self.parent and (name.startswith("@") or (self.is_autoremapped and not name.startswith("_"))):
            return self.parent.resolve_key(name)
        return BlackboardKey(self, name.removeprefix("@"))


@dataclass(eq=False)
class InlinedNode:
    """One instance of an XML node. `start` is its pre-order index, and `end` the index after its last descendant."""

    source: XmlSource
    kind: str
    attributes: dict[str, str]
    scope: BlackboardScope
    parent: "InlinedNode | None"
    start: int
    end: int = 0
    children: list["InlinedNode"] = field(default_factory=list)
    optional_ports: set[str] = field(default_factory=set)  # Autoremapped, and omitted if nothing writes their keys.
    is_call: bool = False  # Of a skill or a library tree. With children, it is a custom control or decorator.

    @cached_property
    def can_skip_all_children(self) -> bool:
        return all(
            child.kind == "RunOnce" or any(map(child.attributes.get, SKIP_CONDITIONS)) for child in self.children
        )

    def build_diagnostic(
        self, message: str, code: DiagnosticCode, severity: Literal["error", "warning"] = "error"
    ) -> Diagnostic:
        """Return a diagnostic with `message`, prefixed by the element's tag and ID."""
        element = self.source.element
        id_attribute = f' ID="{element.get("ID")}"' if element.get("ID") else ""
        message = f"<{element.tag}{id_attribute}> {message}"
        return Diagnostic(code, message, self.source.file, element.sourceline, severity=severity)

    def raise_error(self, message: str, code: DiagnosticCode = "syntax") -> NoReturn:
        raise InvalidError(self.build_diagnostic(message, code))

    def resolve_pointer(self, text: str, port: str = "") -> BlackboardKey | str:
        """Resolve the blackboard pointer `{key}`, where `{=}` means `{port}`. Any other `text` is a literal."""
        match = POINTER.fullmatch(text)
        if not match or (match[1] and self.source.format == 4):
            return text
        return self.scope.resolve_key(port if match[2] == "=" else match[2])

    def walk_ancestors(self) -> Iterator[tuple["InlinedNode", "InlinedNode"]]:
        """Yield each `(parent, child)` edge on the path from this node to the root."""
        child = self
        while child.parent:
            yield child.parent, child
            child = child.parent

    def contains_node(self, other: "InlinedNode") -> bool:
        return self.start <= other.start < self.end
