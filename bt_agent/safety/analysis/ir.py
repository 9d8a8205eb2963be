"""The intermediate representation: a tree with library calls and `achieve` inlined, and literal loops unrolled."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from bt_agent.diagnostics import Diagnostic
from bt_agent.expressions.values import Value
from bt_agent.safety.analysis.ground_calls import GroundCall
from bt_agent.safety.analysis.narrowing import AbstractCondition
from bt_agent.safety.analysis.node_kinds import KIND_TRAITS, KindTraits
from bt_agent.tree.nodes import Call, Composite, Node

# Assignments to the slots of names. A list, because the inliner shares the dicts and adds to them later.
type SlotUpdates = list[dict[str, Value]]

_MAX_UNTHROTTLED_ITERATIONS = 100


def get_argument_name(diagnostic: Diagnostic) -> str:
    """Return the first component of `diagnostic.path`, such as `route` for `route[2].x`."""
    return (diagnostic.path or "").partition(".")[0].partition("[")[0]


@dataclass(frozen=True, slots=True)
class ConditionalError:
    """An error that applies if a node is reached in a state that allows all of `slot_values`."""

    slot_values: dict[str, Value]
    diagnostic: Diagnostic


@dataclass(slots=True, eq=False)
class IRNode:
    """One occurrence of the tree node `ast`. The child of a library call is the callee's root."""

    ast: Node
    file: str | None
    parent: "IRNode | None" = None
    is_under_timeout: bool = False
    children: "list[IRNode]" = field(default_factory=list)
    call: GroundCall | None = None
    condition: AbstractCondition | None = None
    read_keys: Sequence[str] = ()  # The state that its condition and its formulas read.
    is_until: bool = False  # Whether it is the `check` that stands for the `until` of its parent.
    # For an earlier child of a reactive node: its polled calls, and whether each is reached whenever the child passes.
    polls: "Mapping[IRNode, bool] | None" = None
    iterations: tuple[float, float] = (1, 1)  # The minimum and the maximum, as for `seconds`.
    seconds: tuple[float, float] = (0, 0)
    can_fail_on_entry: bool = False  # Whether a symbolic operand may be rejected at run time.
    needs_known_state: bool = False  # Whether a symbolic operand is rejected if believed state in it is unknown.
    has_bindings: bool = False  # Whether its subtree binds a name.
    error_if_reached: Diagnostic | None = None
    conditional_errors: tuple[ConditionalError, ...] = ()
    output_errors: tuple[ConditionalError, ...] = ()
    entry_updates: SlotUpdates | None = None  # Applied when a library call or an iteration starts.
    success_updates: SlotUpdates | None = None
    # A variant has its parent's `ast`, with a definition index for each name's slot and a value for each state key.
    selection: dict[str, Value] | None = None
    is_infeasible: bool = False  # Whether its parent never selects it, as a variant or as a subtree of `run`.
    deferred_errors: "tuple[tuple[IRNode, Diagnostic], ...]" = ()  # Reported if the variant is reached.
    has_variants: bool = False
    # The tracked setpoints that its subtree calls. `level` and `is_scope` are set only if there are any.
    setpoints: frozenset[str] = frozenset()
    level: int = 0
    is_scope: bool = False
    kind: str = field(init=False)
    traits: KindTraits = field(init=False)

    def __post_init__(self) -> None:
        self.kind = self.ast.kind
        self.traits = KIND_TRAITS[self.kind]

    @property
    def can_block(self) -> bool:
        """Whether it is a skill call, a wait, or a loop long enough for the executor to throttle."""
        return self.call is not None or self.traits.is_blocking or self.iterations[1] > _MAX_UNTHROTTLED_ITERATIONS

    @property
    def can_take_several_ticks(self) -> bool:
        """Whether this loop may start a second iteration, in a later tick, after a first that did not block."""
        return self.has_bindings or not self.traits.ends_when_idle

    @property
    def can_block_again(self) -> bool:
        """Whether this earlier child of a reactive node may block when it runs again. A poll has its result ready."""
        polls = self.polls or {}
        return any(node.can_block and not polls.get(node) for node in self.walk_subtree())

    @property
    def path(self) -> str:
        """The path from the root, such as `sequence[1].retry.do.pick`. It continues into library trees."""
        if self.parent is None:
            return self.ast.key
        if self.selection:
            return self.parent.path
        if self.is_until:
            return f"{self.parent.path}.until"
        if isinstance(self.parent.ast, Composite):
            return f"{self.parent.path}[{self.parent.children.index(self)}].{self.ast.key}"
        # A subtree that `run` starts has its path under the call in which it is written.
        for owner in self.iter_ancestors() if self.parent.kind == "run" else [self.parent]:
            for segment, child in owner.ast.get_branches():
                if child is self.ast:
                    return f"{owner.path}{segment}.{self.ast.key}"
        return f"{self.parent.path}.{self.ast.key}"

    def set_bindings(self, updates: SlotUpdates) -> None:
        """Set `success_updates`, and `has_bindings` on this node and its ancestors."""
        self.success_updates = updates
        node: IRNode | None = self
        while node and not node.has_bindings:
            node.has_bindings, node = True, node.parent

    def walk_subtree(self) -> "Iterator[IRNode]":
        stack = [self]
        while stack:
            yield (node := stack.pop())
            stack += reversed(node.children)

    def iter_ancestors(self) -> "Iterator[IRNode]":
        node = self.parent
        while node:
            yield node
            node = node.parent

    def attach_location(self, diagnostic: Diagnostic) -> Diagnostic:
        """Return `diagnostic` located at this node, or at the argument whose label is its `path`."""
        line, label = self.ast.line, diagnostic.path
        if label and isinstance(self.ast, Call):
            line = self.ast.arg_lines.get(get_argument_name(diagnostic), line)
        path = f"{self.path}.{label}" if label else self.path
        return Diagnostic(diagnostic.code, diagnostic.message, self.file, line, path, diagnostic.severity)
