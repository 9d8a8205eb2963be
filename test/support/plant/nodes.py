"""A tree as the oracle reads it, and its translation to a tree file."""

from dataclasses import dataclass, field
from functools import cached_property

from test.support.plant.manifests import Condition

CONCURRENT_KINDS = ("parallel", "race")
REACTIVE_KINDS = ("reactive_sequence", "reactive_fallback")
LOOP_KINDS = ("retry", "repeat", "for_each", "while", "state_machine")


@dataclass(eq=False)
class Node:
    """A node, with what it means physically in `value`, and how the tree file writes that in `fields`.

    Attributes:
        value: A setpoint's value, a call's arguments other than `amount`, a Condition, a number of seconds, a
            loop's maximum iteration count, or a `state_machine`'s targets on success and on failure for each state.
        fields: Keys of the node's body, which override those derived from `value`.
        condition: What a `wait_until`, a `while` or the `until` of a `for_each` tests, if that is a sensor.
        amount: The `Amount` of a relative skill.
        bind: The node's `as`.
        header: The header of a `library` node's tree, or of the `wrapper`.
        wrapper: The name of a library tree that holds this node, and takes its children as subtrees.
    """

    kind: str
    children: list["Node"] = field(default_factory=list)
    value: object = None
    name: str | None = None
    fields: dict = field(default_factory=dict)
    condition: Condition | None = None
    amount: object = None
    bind: str | None = None
    header: dict = field(default_factory=dict)
    wrapper: str | None = None
    parent: "Node | None" = field(default=None, repr=False)
    index: int = 0

    def __post_init__(self):
        for index, child in enumerate(self.children):
            child.parent, child.index = self, index

    @cached_property
    def path(self):
        """This node, then each ancestor up to the root."""
        return [self, *(self.parent.path if self.parent else ())]

    @property
    def is_finally(self):
        return self.index == 1 and self.parent.kind == "ensure"

    def walk_subtree(self):
        yield self
        for child in self.children:
            yield from child.walk_subtree()

    @property
    def polled_leaf(self):
        """The `poll` whose failure pre-empts the later children of this reactive node, if there is one."""
        first = self.children[0]
        first = first.children[0] if first.kind == "invert" else first
        return first if first.kind == "poll" else None

    def get_next_state(self, state, succeeds):
        """Return the child of this `state_machine` that follows `state`, or the machine's status as a boolean."""
        target = self.value[state.index][not succeeds]
        return target == "succeeded" if isinstance(target, str) else self.children[target]

    def to_document(self, library):
        """Return the node as a tree file has it, and add the documents of its library trees to `library`."""
        children = [child.to_document(library) for child in self.children]
        if not self.wrapper:
            return self._build_document(children, library) | ({"as": self.bind} if self.bind else {})
        if len(children) == 1:
            inputs, runs, arguments = {"body": "node"}, [{"run": "$body"}], {"body": children[0]}
        else:
            inputs, arguments = {"children": {"type": "list", "items": "node"}}, {"children": children}
            runs = [{"run": f"${{children[{index}]}}"} for index in range(len(children))]
        root = self._build_document(runs, library)
        library[self.wrapper] = {"name": self.wrapper, **self.header, "inputs": inputs, "root": root}
        return {self.wrapper: arguments}

    def _build_document(self, children, library):
        match self.kind:
            case "set":
                return {self.name: {"value": self.value} | self.fields}
            case "poll" if self.name == "sense":
                return {"sequence": [{self.name: self.value, "as": "sensed"}, {"check": "sensed.is_clear"}]}
            case "call" | "poll":
                return {self.name: self.value | self.fields}
            case "library":
                library[self.name] = {"name": self.name, **self.header, "root": children[0]}
                return {self.name: self.fields}
            case "wait":
                return {"wait": self.fields.get("seconds", self.value)}
            case "check":
                return {"check": str(self.value)}
            case "optional" | "invert":
                return {self.kind: children[0]}
            case "let":
                body = {}
            case "wait_until":
                body = {"condition": str(self.condition), "timeout": self.value}
            case "timeout":
                body = {"seconds": self.value, "do": children[0]}
            case "retry" | "repeat":
                body = {"times": self.value, "do": children[0]}
            case "for_each":
                body = {"item": f"item_{len(self.path)}", "in": list(range(self.value)), "do": children[0]}
                body |= {"until": str(self.condition)} if self.condition else {}
            case "while":
                body = {"condition": str(self.condition), "max_iterations": self.value, "do": children[0]}
            case "state_machine":
                body = {"initial": "state_0", "states": self._build_states(children)}
            case "guard":
                body = {"while": str(self.value), "do": children[0]}
            case "if":
                body = {"condition": str(self.value), "then": children[0], "else": children[1]}
            case "ensure":
                body = {"do": children[0], "finally": children[1]}
            case _:
                return {self.kind: children}
        return {self.kind: body | self.fields}

    def _build_states(self, children):
        def format_target(target):
            return target if isinstance(target, str) else f"state_{target}"

        return {
            format_target(index): {"do": child, "on_success": format_target(first), "on_failure": format_target(second)}
            for index, (child, (first, second)) in enumerate(zip(children, self.value, strict=True))
        }
