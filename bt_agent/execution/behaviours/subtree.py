"""The call of a library tree, and `run`, which starts a subtree that was passed to one."""

from collections.abc import Callable

from py_trees import composites
from py_trees.common import Status

from bt_agent.diagnostics import Diagnostic
from bt_agent.execution.behaviours.base import FAILURE, RUNNING, SUCCESS, AnyBehaviour, Ticks
from bt_agent.execution.behaviours.calls import CallBehaviour
from bt_agent.execution.behaviours.environment import NodeEnvironment
from bt_agent.execution.behaviours.evaluation import EvaluatingBehaviour
from bt_agent.execution.blackboard_scope import RuntimeScope
from bt_agent.execution.tree_interface import bind_inputs, collect_outputs, declare_values
from bt_agent.expressions.errors import EvaluationError
from bt_agent.expressions.values import UNKNOWN
from bt_agent.tree import nodes
from bt_agent.tree.tree import Tree

type ChildrenBuilder = Callable[[], list[AnyBehaviour]]


class DeferredBehaviour[Kind: nodes.Node](EvaluatingBehaviour[Kind], composites.Sequence):
    """Runs one of its children. `build_children` is called once, at the latest on first entry."""

    def __init__(self, node: Kind, environment: NodeEnvironment, build_children: ChildrenBuilder) -> None:
        super().__init__(node, environment, memory=True)
        self._build_children = build_children

    def build_subtree(self) -> None:
        if not self.children:
            self.add_children(list(self._build_children()))

    def select_child(self) -> AnyBehaviour | None:
        """Return the child to run, or None as an evaluation does."""
        raise NotImplementedError

    def tick_active(self) -> Ticks:
        if self.status is not RUNNING:
            self.build_subtree()
            self.start_activation()
            self.current_child = None
        self.current_child = self.current_child or self.select_child()
        if self.current_child:
            yield from self.current_child.tick()
        yield self.report_status(self.update())

    def update(self) -> Status:
        return self.current_child.status if self.current_child else self.pending_status


class TreeCallBehaviour(DeferredBehaviour[nodes.Call], CallBehaviour):
    """Runs `tree` in `callee_scope`."""

    def __init__(
        self,
        node: nodes.Call,
        environment: NodeEnvironment,
        build_children: ChildrenBuilder,
        tree: Tree,
        callee_scope: RuntimeScope,
    ) -> None:
        super().__init__(node, environment, build_children)
        self.tree = tree
        self._callee_scope = callee_scope
        # Each `run` builds its own behaviours for a subtree, so the memory is keyed by nodes.
        self._memory_key = (*(id(site.node) for site in environment.call_sites), id(node))

    def select_child(self) -> AnyBehaviour | None:
        if (arguments := self.evaluate_template(self.node.args)) is UNKNOWN:
            return None
        manifest, memory = self.context.manifest, self.context.memories.get(self._memory_key, {})
        diagnostics = bind_inputs(self.tree, arguments, self.node.bodies, manifest, self._callee_scope)
        if diagnostics := diagnostics + declare_values(memory, self.tree.memory, manifest, self._callee_scope):
            self.reject_node(diagnostics)
            return None
        return self.children[0]

    def update(self) -> Status:
        if (status := super().update()) is not SUCCESS:
            return status
        try:
            outputs = collect_outputs(self.tree, self._callee_scope)
        except EvaluationError as error:
            self.reject_node([error.diagnostic])
            return FAILURE
        if unbound := [name for name in self.tree.outputs if name not in outputs]:
            message = f"{self.node.target} ended with no value for its output {unbound[0]}."
            self.reject_node([Diagnostic("undefined_reference", message)])
            return FAILURE
        self.bind_outputs(outputs)
        return SUCCESS

    def on_exit(self) -> None:
        if memory := {name: self._callee_scope[name] for name in self.tree.memory if name in self._callee_scope}:
            self.context.store_memory(self._memory_key, memory)
        self._callee_scope.clear()


class RunBehaviour(DeferredBehaviour[nodes.Run]):
    """Its children are the subtrees of the input that the node selects from."""

    def select_child(self) -> AnyBehaviour | None:
        if (index := self.evaluate_template(self.node.body)) is UNKNOWN:
            return None
        if type(index) is int and 0 <= index < len(self.children):
            return self.children[index]
        if index is None:
            self.reject_node([Diagnostic("missing_argument", f"The caller gave no node for {self.node.body}.")])
        else:
            self.reject_setting(self.node.body, index, "one node of an input of the type node")
        return None

    def get_child_prefix(self) -> str:
        """Return the path of the call in which the subtrees are written."""
        call, ancestor = self.environment.call_sites[-1], self.parent
        while ancestor and not (ancestor.node is call.node and ancestor.environment.scope is call.scope):
            ancestor = ancestor.parent
        return (ancestor or self).get_path()
