"""Build the remainder of a running tree: a tree that does the work that is left, and none that is done."""

import itertools
import math
from dataclasses import replace
from typing import Any, Literal, NamedTuple, NoReturn

from bt_agent.execution.behaviours import calls, decorators, loops, subtree
from bt_agent.execution.behaviours.base import INVALID, RUNNING, AnyBehaviour
from bt_agent.execution.behaviours.state_machine import StateMachineBehaviour
from bt_agent.execution.blackboard_scope import RuntimeScope
from bt_agent.execution.builtin_values import LAST_FAILURE_KEY
from bt_agent.execution.run import TreeRun
from bt_agent.expressions.frames import Coordinate, find_instances
from bt_agent.expressions.quantities import detach_units
from bt_agent.expressions.syntax import Constant, Not
from bt_agent.expressions.templates import contains_unknown, reads_state
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import Reference, Value
from bt_agent.planning.completion.names import generate_name, get_bound_names, get_read_names
from bt_agent.tree import nodes
from bt_agent.tree.backchaining.backchainer import build_sequence
from bt_agent.tree.library import Library, walk_reachable_nodes
from bt_agent.tree.tree import NODE_TYPE, Tree, find_node_inputs
from bt_agent.tree.visitor import NodeVisitor

_RESUMED = "resumed"


class IndivisibleError(Exception):
    """No tree is equivalent to the rest of the run."""


class Remainder(NamedTuple):
    """`library` also has a tree for the rest of each library call that is in progress."""

    tree: Tree
    inputs: dict[str, Value]
    library: Library


class RemainderBuilder(NodeVisitor[nodes.Node, [Any]]):
    """Each handler takes a running node and its behaviour, and returns what is left of the node.

    No goal may be active. Bound values become constants, so the validator checks the actual ones.
    """

    def __init__(self, run: TreeRun) -> None:
        self._run, self._context, self._library = run, run.context, dict(run.library)
        # By the id of a library call: the remainder of the subtree argument that its tree is running.
        self._bodies: dict[int, tuple[str, nodes.Node]] = {}

    def build_remainder(self) -> Remainder:
        """Return what is left of the run. Raises IndivisibleError."""
        if self._context.builtins.values.get(LAST_FAILURE_KEY, {}).get("skill"):
            raise IndivisibleError("the tree reads last_failure, which is set")
        root = self._run.root
        rest, inputs = self._bind_scope(self._run.tree, self._build_node(root), root.environment.scope)
        callees = (self._library.get(node.key) for node in walk_reachable_nodes(rest.root, self._library))
        if any(callee and callee.memory for callee in callees):
            raise IndivisibleError("the rest calls a tree whose memory lasts for one run")
        return Remainder(rest, inputs, self._library)

    def visit_sequence(self, node: nodes.Composite, behaviour: AnyBehaviour) -> nodes.Node:
        return build_sequence(self._list_remaining_children(node, behaviour))

    def visit_fallback(self, node: nodes.Composite, behaviour: AnyBehaviour) -> nodes.Node:
        return _build_fallback(self._list_remaining_children(node, behaviour))

    def visit_if(self, node: nodes.Node, behaviour: AnyBehaviour) -> nodes.Node:
        return self._build_child(behaviour)

    visit_achieve = visit_if

    def visit_guard(self, node: nodes.Decorator, behaviour: AnyBehaviour) -> nodes.Node:
        return node.model_copy(update={"do": self._build_child(behaviour)})

    visit_optional = visit_invert = visit_guard

    def visit_timeout(self, node: nodes.Timeout, behaviour: decorators.TimeoutBehaviour) -> nodes.Node:
        return node.model_copy(update={"do": self._build_child(behaviour), "seconds": self._get_seconds(behaviour)})

    def visit_wait(self, node: nodes.Wait, behaviour: AnyBehaviour) -> nodes.Node:
        return node.model_copy(update={"seconds": self._get_seconds(behaviour)})

    def visit_wait_until(self, node: nodes.WaitUntil, behaviour: AnyBehaviour) -> nodes.Node:
        return node if node.timeout is None else node.model_copy(update={"timeout": self._get_seconds(behaviour)})

    def visit_repeat(self, node: nodes.Repeat, behaviour: loops.CountedLoopBehaviour) -> nodes.Node:
        return build_sequence(self._list_remaining_iterations(node, behaviour))

    def visit_retry(self, node: nodes.Retry, behaviour: loops.CountedLoopBehaviour) -> nodes.Node:
        return _build_fallback(self._list_remaining_iterations(node, behaviour))

    def visit_while(self, node: nodes.While, behaviour: loops.WhileBehaviour) -> nodes.Node:
        current = self._build_child(behaviour)
        return build_sequence([current, node.model_copy(update={"max_iterations": _count_remaining(behaviour)})])

    def visit_for_each(self, node: nodes.ForEach, behaviour: loops.ForEachBehaviour) -> nodes.Node:
        steps, items = [self._build_child(behaviour)], self._check_constant(behaviour.remaining_items)
        later: list[nodes.Node] = [node.model_copy(update={"items": items})] if items else []
        if node.until is not None:  # The `check` fails if `until` is unknown, as the loop does.
            otherwise = build_sequence([nodes.Check(condition=Not(node.until)), *later])
            steps.append(
                nodes.If(condition=node.until, then=nodes.Check(condition=Constant(True)), otherwise=otherwise)
            )
            later = []
        current = build_sequence(steps)
        if node.item in get_read_names(current) | get_bound_names(current):
            item = self._check_constant(behaviour.children[0].environment.scope[node.item])
            current = nodes.ForEach(item=node.item, items=[item], do=current)
        return build_sequence([current, *later])

    def visit_state_machine(self, node: nodes.StateMachine, behaviour: StateMachineBehaviour) -> nodes.Node:
        """Start in a new state that has the rest of the current one. Omit the states that no transition names."""
        current = node.states[behaviour.state_name]._replace(do=self._build_child(behaviour))
        targets = {name for state in node.states.values() for name in (state.on_success, state.on_failure)}
        states = {name: state for name, state in node.states.items() if name in targets}
        initial, max_transitions = generate_name(_RESUMED, targets), _count_remaining(behaviour, offset=1)
        update = {"initial": initial, "states": {initial: current} | states, "max_transitions": max_transitions}
        return node.model_copy(update=update)

    def visit_call(self, node: nodes.Call, behaviour: AnyBehaviour) -> nodes.Node:
        if isinstance(behaviour, calls.SkillCallBehaviour) and behaviour.goal is None:
            if reads_state(node.args):  # As in `${offset(base_pose, x=1)}`.
                raise IndivisibleError(f"the arguments of {node.target} depend on the present state")
            return node
        if not isinstance(behaviour, subtree.TreeCallBehaviour) or behaviour.tree.memory:
            self.visit_ensure(node, behaviour)
        root, callee, bodies = self._build_child(behaviour), behaviour.tree, dict(node.bodies)
        rest, args = self._bind_scope(callee, root, behaviour.children[0].environment.scope)
        if id(node) in self._bodies:
            name, bodies[name] = self._bodies.pop(id(node))
            rest = replace(rest, inputs=rest.inputs | {name: ValueType(type=NODE_TYPE)})
        stem = f"{node.target.partition(f'_{_RESUMED}')[0]}_{_RESUMED}"
        target = generate_name(stem, {*self._library, *self._context.manifest.skills})
        self._library[target] = replace(rest, name=target)
        bodies = {name: body for name, body in bodies.items() if name in rest.inputs}
        return nodes.Call(target=target, args=args, bodies=bodies, bind=node.bind, why=node.why)

    def visit_run(self, node: nodes.Run, behaviour: AnyBehaviour) -> nodes.Node:
        """Pass the rest of the subtree as another argument, so that it keeps the caller's scope."""
        body, call = self._build_child(behaviour), behaviour.environment.call_sites[-1].node
        callee = self._library[call.target]
        name = generate_name(_RESUMED, {*callee.inputs, *get_bound_names(callee.root)})
        self._bodies[id(call)] = name, body
        return nodes.Run(body=Reference(name))

    def visit_ensure(self, node: nodes.Node, behaviour: AnyBehaviour) -> NoReturn:
        raise IndivisibleError(f"{node.key} is in progress")

    visit_parallel = visit_race = visit_reactive_sequence = visit_reactive_fallback = visit_ensure
    visit_check = visit_let = visit_ensure

    def _build_node(self, behaviour: AnyBehaviour) -> nodes.Node:
        """Return the remainder of `behaviour`, or its whole node if that is indivisible and has done nothing yet."""
        if behaviour.is_halting or behaviour.reading_timer:
            raise IndivisibleError(f"{behaviour.node.key} is halting or awaits a reading")
        try:
            return self.visit(behaviour.node, behaviour)
        except IndivisibleError:
            has_progressed = behaviour.progress_at_entry != self._context.progress
            if has_progressed or not self._context.call_queue.leaves or _has_read_state(behaviour):
                raise
        return behaviour.node

    def _build_child(self, behaviour: AnyBehaviour) -> nodes.Node:
        return self._build_node(behaviour.children[_find_running_index(behaviour)])

    def _list_remaining_children(self, node: nodes.Composite, behaviour: AnyBehaviour) -> list[nodes.Node]:
        return [self._build_child(behaviour), *node.children[_find_running_index(behaviour) + 1 :]]

    def _list_remaining_iterations(self, node: nodes.Node, behaviour: loops.CountedLoopBehaviour) -> list[nodes.Node]:
        current, times = self._build_child(behaviour), _count_remaining(behaviour)
        return [current, node.model_copy(update={"times": times})] if times else [current]

    def _bind_scope(self, tree: Tree, root: nodes.Node, scope: RuntimeScope) -> tuple[Tree, dict[str, Value]]:
        """Return `tree` with `root`, and its arguments. A `let` restores each live name that is not an input."""
        live_names = get_read_names(root) | {output.source.name for output in tree.outputs.values()}
        rebound_names = get_bound_names(tree.root)
        inputs = {name: declared for name, declared in tree.inputs.items() if name in live_names - rebound_names}
        node_inputs = find_node_inputs(tree, self._context.manifest)
        values = {
            name: self._check_constant(scope[name]) for name in sorted(live_names & (set(scope) - node_inputs.keys()))
        }
        args = {name: detach_units(values.pop(name)) for name in inputs if name in values}
        root = build_sequence([nodes.Let(values=values), root]) if values else root
        return replace(tree, root=root, inputs=inputs, memory={}, examples=[]), args

    def _check_constant[T](self, value: T) -> T:
        """Return `value` if it can be stored, and stays true while other missions run. Raises IndivisibleError."""
        skills = (self._context.manifest.skills[call.skill] for call in self._context.calls)
        if contains_unknown(value) or any(find_instances(value, Coordinate)):
            raise IndivisibleError("a bound value is incomplete, or is in a tf frame")
        if _has_pose(value) and any(output.has_poses for skill in skills for output in skill.output_schema.values()):
            raise IndivisibleError("a measured pose is still to be used")
        return value

    def _get_seconds(self, behaviour: AnyBehaviour) -> float:
        """Return the time that is left on the timer of `behaviour`."""
        if (deadline := self._context.timers.get_deadline(behaviour)) is None:
            raise IndivisibleError(f"the timer of {behaviour.node.key} is not running")
        return max(0.0, deadline - self._context.now())


def _find_running_index(behaviour: AnyBehaviour) -> int:
    for index, child in enumerate(behaviour.children):
        if child.status is RUNNING:
            return index
    raise IndivisibleError(f"{behaviour.node.key} has no running child")


def _has_read_state(behaviour: AnyBehaviour, is_rechecked: bool = False) -> bool:
    """Return whether a restart of `behaviour` could decide otherwise. A reactive node rechecks conditions anyway."""
    node = behaviour.node
    is_rechecked |= isinstance(node, nodes.ReactiveSequence | nodes.ReactiveFallback)
    if nodes.get_condition_fields(type(node)) and not (is_rechecked or node.can_preempt):
        return True
    return any(reads_state(getattr(node, field)) for field in nodes.get_template_fields(type(node))) or any(
        _has_read_state(child, is_rechecked) for child in behaviour.children if child.status is not INVALID
    )


def _count_remaining(behaviour: loops.IteratingBehaviour[Any], offset: int = 0) -> int | Literal["forever"]:
    count = (behaviour.max_count or 0) - behaviour.iteration_count + offset
    return "forever" if count == math.inf else int(count)


def _build_fallback(children: list[nodes.Node]) -> nodes.Node:
    flattened = itertools.chain(*(each.children if isinstance(each, nodes.Fallback) else [each] for each in children))
    return nodes.Fallback(children=list(flattened)) if len(children) > 1 else children[0]


def _has_pose(value: Value) -> bool:
    if isinstance(value, dict):
        return {"x", "y"} <= value.keys() or any(map(_has_pose, value.values()))
    return isinstance(value, list) and any(map(_has_pose, value))
