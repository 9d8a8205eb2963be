"""The node classes. Each docstring specifies the semantics that the validator and the executor both implement."""

from abc import ABC
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from dataclasses import field as dataclass_field
from functools import cache
from typing import Any, ClassVar, NamedTuple, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, InstanceOf, model_validator

from bt_agent.diagnostics import Diagnostic, suggest_name
from bt_agent.documents.model import Identifier
from bt_agent.expressions.syntax import Expression
from bt_agent.expressions.values import Template
from bt_agent.tree.fields import Attempts, Bindings, BodySelector, Duration, Iterations, LoopItems, NodeCondition

# The class of each control node, by its key in a file. Any other key is the target of a `Call`.
KINDS: dict[str, type["Node"]] = {}
_REQUIRED_ATTRIBUTES = ("kind", "repeats_children", "runs_concurrently", "can_preempt", "is_action")
_STRUCTURAL_FIELDS = ("children", "states", "bodies", "documents", "syntax_errors", "arg_lines", "target", "bind")


@dataclass(frozen=True, slots=True)
class SourceDocument:
    """The mapping that a node was parsed from. It does not affect the equality of nodes."""

    data: dict[str, Any] | None = dataclass_field(default=None, compare=False)


class Node(BaseModel):
    """An immutable tree node. A concrete subclass declares its kind and every trait, and is registered in `KINDS`.

    Attributes:
        why: The justification that is shown for approval.
        every_tick: Whether the source XML ran the node on every tick. Only a condition-only subtree preserves that.
        line: The line number in the source file.
    """

    model_config = ConfigDict(strict=True, frozen=True, extra="forbid", defer_build=True)

    kind: ClassVar[str]
    # Trait: one run of the node may start the same child more than once.
    repeats_children: ClassVar[bool]
    # Trait: several children may be running at the same time.
    runs_concurrently: ClassVar[bool]
    # Trait: the node may cancel a running child.
    can_preempt: ClassVar[bool]
    # Trait: the node itself, apart from its children, may call a skill, take time or bind a value.
    is_action: ClassVar[bool]

    # The fields that hold one child each.
    child_fields: ClassVar[tuple[str, ...]] = ()
    # The field that receives the whole body, for kinds that are written like `wait: 2`.
    short_form_field: ClassVar[str | None] = None
    # The key in a file, by field name, where that key is a Python keyword.
    file_keys: ClassVar[Mapping[str, str]] = {}
    # Whether a skill or library tree may have the name of this kind. It then takes precedence: see `linker`.
    is_shadowable: ClassVar[bool] = False

    name: str | None = None
    why: str | None = None
    every_tick: bool = False
    line: int | None = Field(default=None, repr=False)
    # For the linker, on a node of a shadowable kind: its arguments as written, in case it is a call.
    source: InstanceOf[SourceDocument] = Field(default=SourceDocument(), repr=False)

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if ABC in cls.__bases__:
            return
        if missing := [name for name in _REQUIRED_ATTRIBUTES if name not in vars(cls)]:
            raise TypeError(f"Node class {cls.__name__} does not declare {', '.join(missing)}")
        if cls.__module__ != __name__:
            raise TypeError(f"Node class {cls.__name__} must be defined in {__name__}, before any visitor is created")
        if cls.kind != "call" and KINDS.setdefault(cls.kind, cls) is not cls:
            raise TypeError(f"Node classes {cls.__name__} and {KINDS[cls.kind].__name__} both have kind={cls.kind!r}")

    @property
    def key(self) -> str:
        """The key that identifies the node in a file and in a path."""
        return self.kind

    @property
    def bound_names(self) -> set[str]:
        """The names that this node binds, excluding those of its descendants."""
        return set()

    def get_branches(self) -> list[tuple[str, "Node"]]:
        """Return `(segment, child)` pairs. The segments in the path `race[1].retry.do` are `[1]` and `.do`."""
        return [
            ("" if self.short_form_field else f".{get_file_key(self, field)}", child)
            for field in self.child_fields
            if (child := getattr(self, field))
        ]

    def get_children(self) -> list["Node"]:
        return [child for field in self.child_fields if (child := getattr(self, field))]

    def map_children(self, transform: Callable[["Node"], "Node"]) -> Self:
        """Return a copy with each child replaced by `transform(child)`."""
        children = {field: transform(child) for field in self.child_fields if (child := getattr(self, field))}
        return self.model_copy(update=children)

    def walk_subtree(self) -> Iterator["Node"]:
        """Yield this node and its descendants in pre-order."""
        stack = [self]
        while stack:
            yield (node := stack.pop())
            stack += reversed(node.get_children())


Child = InstanceOf[Node]


class Call(Node):
    """Calls a skill or a library tree. On success only, `as` binds all its outputs, or each (`{output: name}`).

    `bodies` has the arguments of the type `node`, which the library tree starts with `run`.
    """

    kind = "call"
    is_action = True
    repeats_children = runs_concurrently = can_preempt = False

    target: str
    args: dict[str, Template] = Field(default_factory=dict)
    bind: str | dict[str, str] | None = None
    bodies: dict[str, Child | list[Child]] = Field(default_factory=dict)
    arg_lines: dict[str, int] = Field(default_factory=dict, repr=False)
    # For the linker: the unparsed arguments that may be either nodes or values.
    documents: dict[str, Any] = Field(default_factory=dict, repr=False)
    # For the linker: why this is not a valid node of the shadowable kind `target`.
    syntax_errors: tuple[InstanceOf[Diagnostic], ...] = Field(default=(), repr=False)

    @property
    def key(self) -> str:
        return self.target

    @property
    def bound_names(self) -> set[str]:
        return {self.bind} if isinstance(self.bind, str) else set((self.bind or {}).values())

    def get_branches(self) -> list[tuple[str, Node]]:
        return [
            (f".{name}[{index}]" if isinstance(body, list) else f".{name}", child)
            for name, body in self.bodies.items()
            for index, child in enumerate(body if isinstance(body, list) else [body])
        ]

    def get_children(self) -> list[Node]:
        return [child for _, child in self.get_branches()] if self.bodies else []

    def map_children(self, transform: Callable[[Node], Node]) -> Self:
        bodies = {
            name: list(map(transform, body)) if isinstance(body, list) else transform(body)
            for name, body in self.bodies.items()
        }
        return self.model_copy(update={"bodies": bodies})


class Run(Node):
    """Runs a subtree that was passed to this library tree, in the scope of the tree that passed it."""

    kind = "run"
    is_action = is_shadowable = True
    repeats_children = runs_concurrently = can_preempt = False
    short_form_field = "body"

    body: BodySelector


class Composite(Node, ABC):
    """A node with a list of children."""

    short_form_field = "children"

    children: list[Child] = Field(min_length=1)

    def get_branches(self) -> list[tuple[str, Node]]:
        return [(f"[{index}]", child) for index, child in enumerate(self.children)]

    def get_children(self) -> list[Node]:
        return self.children

    def map_children(self, transform: Callable[[Node], Node]) -> Self:
        return self.model_copy(update={"children": [transform(child) for child in self.children]})


class Sequence(Composite):
    """Runs children in order until one fails. A child that has succeeded is not run again."""

    kind = "sequence"
    repeats_children = runs_concurrently = can_preempt = is_action = False


class Fallback(Composite):
    """Runs children in order until one succeeds. A child that has failed is not run again."""

    kind = "fallback"
    repeats_children = runs_concurrently = can_preempt = is_action = False


class ReactiveSequence(Composite):
    """A sequence that re-checks earlier children while a later one runs, and cancels it if one of them fails."""

    kind = "reactive_sequence"
    repeats_children = can_preempt = True
    runs_concurrently = is_action = False


class ReactiveFallback(Composite):
    """A fallback that re-checks earlier children while a later one runs, and cancels it if one of them succeeds."""

    kind = "reactive_fallback"
    repeats_children = can_preempt = True
    runs_concurrently = is_action = False


class Parallel(Composite):
    """Runs all children concurrently. Succeeds when all succeed; the first failure cancels the others and fails."""

    kind = "parallel"
    runs_concurrently = can_preempt = True
    repeats_children = is_action = False


class Race(Composite):
    """Runs all children concurrently. The first success cancels the others and succeeds; fails when all fail."""

    kind = "race"
    runs_concurrently = can_preempt = True
    repeats_children = is_action = False


class Decorator(Node, ABC):
    """A node that wraps the child `do`."""

    child_fields: ClassVar[tuple[str, ...]] = ("do",)

    do: Child


class Retry(Decorator):
    """Runs `do` until it succeeds, for at most `times` attempts."""

    kind = "retry"
    repeats_children = True
    runs_concurrently = can_preempt = is_action = False

    times: Attempts


class Repeat(Decorator):
    """Runs `do` for `times` iterations, and fails as soon as an iteration fails."""

    kind = "repeat"
    repeats_children = True
    runs_concurrently = can_preempt = is_action = False

    times: Iterations


class Timeout(Decorator):
    """Cancels `do` and fails once `seconds` have elapsed on the robot's clock."""

    kind = "timeout"
    can_preempt = True
    repeats_children = runs_concurrently = is_action = False

    seconds: Duration


class Guard(Decorator):
    """Fails, without starting `do` or by cancelling it, as soon as the condition does not hold."""

    kind = "guard"
    can_preempt = True
    repeats_children = runs_concurrently = is_action = False
    file_keys = {"condition": "while"}

    condition: NodeCondition


class ForEach(Decorator):
    """Runs `do` for each list element in order, bound to the name `item`, and fails as soon as an iteration fails.

    `until` is tested after each successful iteration, with `item` still bound, and ends the loop with success.
    """

    kind = "for_each"
    repeats_children = True
    runs_concurrently = can_preempt = is_action = False
    file_keys = {"items": "in"}

    item: Identifier
    items: LoopItems
    until: NodeCondition | None = None

    @property
    def bound_names(self) -> set[str]:
        return {self.item}


class While(Decorator):
    """Tests the condition before each iteration of `do`, and succeeds once it does not hold.

    Fails as soon as an iteration fails, or if the condition still holds after `max_iterations`.
    """

    kind = "while"
    repeats_children = is_shadowable = True
    runs_concurrently = can_preempt = is_action = False

    condition: NodeCondition
    max_iterations: Iterations = "forever"


class MachineState(NamedTuple):
    """A state of a `StateMachine`. A transition is the name of a state, or one of `FINAL_STATES`."""

    do: Node
    on_success: str = "succeeded"
    on_failure: str = "failed"


FINAL_STATES = ("succeeded", "failed")


class StateMachine(Node):
    """Runs the `initial` state, then the state that each result leads to, until that is `succeeded` or `failed`.

    Fails instead of making more than `max_transitions` transitions from one state to another, or to itself.
    """

    kind = "state_machine"
    repeats_children = is_shadowable = True
    runs_concurrently = can_preempt = is_action = False

    initial: Identifier
    max_transitions: Iterations = "forever"
    states: dict[Identifier, InstanceOf[MachineState]] = Field(min_length=1)

    @model_validator(mode="after")
    def _check_transitions(self) -> Self:
        if reserved := self.states.keys() & FINAL_STATES:
            raise ValueError(f"A state cannot be named {reserved.pop()}, which ends the machine. Rename it")
        if self.initial not in self.states:
            raise ValueError(
                f"initial is {self.initial}, which is not a state; {suggest_name(self.initial, self.states)}"
            )
        for name, state in self.states.items():
            for target in (state.on_success, state.on_failure):
                if not isinstance(target, str) or (target not in self.states and target not in FINAL_STATES):
                    fix_hint = suggest_name(target, [*self.states, *FINAL_STATES])
                    raise ValueError(f"The state {name} leads to {target}, which is not a state; {fix_hint}")
        return self

    def get_branches(self) -> list[tuple[str, Node]]:
        return [(f".{name}", state.do) for name, state in self.states.items()]

    def get_children(self) -> list[Node]:
        return [state.do for state in self.states.values()]

    def map_children(self, transform: Callable[[Node], Node]) -> Self:
        states = {name: state._replace(do=transform(state.do)) for name, state in self.states.items()}
        return self.model_copy(update={"states": states})


class Ensure(Decorator):
    """Runs `finally` after `do` has succeeded, failed or been pre-empted, but not after a stop. Both must succeed."""

    kind = "ensure"
    repeats_children = runs_concurrently = can_preempt = is_action = False
    child_fields = ("do", "cleanup")
    file_keys = {"cleanup": "finally"}

    cleanup: Child


class Optional(Decorator):
    """Runs its child, and succeeds regardless of the child's status."""

    kind = "optional"
    repeats_children = runs_concurrently = can_preempt = is_action = False
    short_form_field = "do"


class Invert(Decorator):
    """Fails if its child succeeds, and succeeds if its child fails."""

    kind = "invert"
    repeats_children = runs_concurrently = can_preempt = is_action = False
    short_form_field = "do"


class If(Node):
    """Runs `then` if the condition holds at entry, and `else` otherwise. An omitted `else` succeeds."""

    kind = "if"
    repeats_children = runs_concurrently = can_preempt = is_action = False
    child_fields = ("then", "otherwise")
    file_keys = {"otherwise": "else"}

    condition: NodeCondition
    then: Child
    otherwise: Child | None = None


class Check(Node):
    """Succeeds if the condition holds. A condition that depends on an unknown value does not hold."""

    kind = "check"
    repeats_children = runs_concurrently = can_preempt = is_action = False
    short_form_field = "condition"

    condition: NodeCondition


class Achieve(Node):
    """Makes the condition hold, by backchaining through the effects and preconditions of skills."""

    kind = "achieve"
    is_action = True
    repeats_children = runs_concurrently = can_preempt = False
    short_form_field = "condition"

    condition: NodeCondition


class Wait(Node):
    """Succeeds after `seconds` on the robot's clock."""

    kind = "wait"
    is_action = True
    repeats_children = runs_concurrently = can_preempt = False
    short_form_field = "seconds"

    seconds: Duration


class WaitUntil(Node):
    """Succeeds as soon as the condition holds, and fails once `timeout` seconds have elapsed on the robot's clock."""

    kind = "wait_until"
    is_action = is_shadowable = True
    repeats_children = runs_concurrently = can_preempt = False

    condition: NodeCondition
    timeout: Duration | None = None


class Let(Node):
    """Binds each name to a value, as `as` does with a result. Fails, binding none, if a value cannot be computed."""

    kind = "let"
    is_action = True
    repeats_children = runs_concurrently = can_preempt = False
    short_form_field = "values"

    values: Bindings

    @property
    def bound_names(self) -> set[str]:
        return set(self.values)


def get_file_key(node: Node | type[Node], field: str) -> str:
    """Return the key under which `field` is written in a file."""
    return node.file_keys.get(field, field)


def is_condition_only(node: Node) -> bool:
    """Return whether the subtree of `node` only evaluates conditions."""
    return not any(descendant.is_action for descendant in node.walk_subtree())


def get_own_fields(node_class: type[Node]) -> list[str]:
    """Return the fields that `node_class` adds to `Node`, with its child fields last."""
    fields = [field for field in node_class.model_fields if field not in Node.model_fields]
    return sorted(fields, key=lambda field: field in node_class.child_fields)


@cache
def get_condition_fields(node_class: type[Node]) -> tuple[str, ...]:
    """Return the fields of `node_class` that hold an `Expression`. An optional one may be None."""
    fields = node_class.model_fields.items()
    return tuple(
        name for name, field in fields if field.annotation == Expression or NodeCondition in get_args(field.annotation)
    )


@cache
def get_template_fields(node_class: type[Node]) -> tuple[str, ...]:
    """Return the own fields of `node_class` that hold neither nodes nor conditions, and so may hold placeholders."""
    excluded = {*_STRUCTURAL_FIELDS, *node_class.child_fields, *get_condition_fields(node_class)}
    return tuple(field for field in get_own_fields(node_class) if field not in excluded)
