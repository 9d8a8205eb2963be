"""Build the py_trees behaviours for a tree's nodes."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from bt_agent.diagnostics import Diagnostic, suggest_name
from bt_agent.execution.behaviours import calls, composites, decorators, leaves, loops, reactive
from bt_agent.execution.behaviours.base import AnyBehaviour
from bt_agent.execution.behaviours.bodies import find_input_branches, find_passed_subtrees
from bt_agent.execution.behaviours.condition_cache import ConditionCache
from bt_agent.execution.behaviours.environment import CallSite, NodeEnvironment
from bt_agent.execution.behaviours.poll_cache import PollCache
from bt_agent.execution.behaviours.state_machine import StateMachineBehaviour
from bt_agent.execution.behaviours.subtree import DeferredBehaviour, RunBehaviour, TreeCallBehaviour
from bt_agent.execution.polls import PollScheduler
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import Skill
from bt_agent.tree import nodes
from bt_agent.tree.backchaining.backchainer import expand_achieve
from bt_agent.tree.formats.parser import MAX_NODES
from bt_agent.tree.library import Library, walk_reachable_nodes
from bt_agent.tree.semantics.polling import find_polled_calls
from bt_agent.tree.visitor import NodeVisitor

type _Handler[Kind] = Callable[[BehaviourFactory, Kind, NodeEnvironment], AnyBehaviour]


def _create_leaf_handler[Kind: nodes.Node](build: Callable[[Kind, NodeEnvironment], AnyBehaviour]) -> _Handler[Kind]:
    return lambda _, node, environment: build(node, environment)


def _create_decorator_handler[Kind: nodes.Node](
    build: Callable[[Kind, NodeEnvironment, AnyBehaviour], AnyBehaviour],
) -> _Handler[Kind]:
    return lambda factory, node, environment: build(node, environment, factory.build_children(node, environment)[0])


def _create_composite_handler[Kind: nodes.Node](
    build: Callable[[Kind, NodeEnvironment, list[AnyBehaviour]], AnyBehaviour],
) -> _Handler[Kind]:
    return lambda factory, node, environment: build(node, environment, factory.build_children(node, environment))


def _create_reactive_handler(build: type[reactive.ReactiveBehaviour]) -> _Handler[nodes.Composite]:
    def visit_reactive(factory: "BehaviourFactory", node: nodes.Composite, outer: NodeEnvironment) -> AnyBehaviour:
        caches = [factory.create_cache(child, outer) for child in node.children[:-1]]
        caches.append(factory.create_cache(None, outer))
        watched = [replace(outer, condition_caches=(*outer.condition_caches, cache)) for cache in caches[:-1]]
        return build(node, outer, factory.build_children(node, [*watched, outer]), caches)

    return visit_reactive


class BehaviourFactory(NodeVisitor[AnyBehaviour, [NodeEnvironment]]):
    """Nested library calls grow exponentially, so past `MAX_NODES` behaviours a callee is built on first entry."""

    def __init__(self, manifest: Manifest, library: Library, polls: PollScheduler) -> None:
        self._manifest = manifest
        self._polls = polls
        self._has_pollable_skills = any(skill.is_pollable for skill in manifest.skills.values())
        self._library = library
        self._expansions: dict[int, nodes.Node | Diagnostic] = {}
        self._deferred_behaviours: deque[DeferredBehaviour[nodes.Node]] = deque()
        self._behaviour_count = 0

    def build_tree(self, root: nodes.Node, environment: NodeEnvironment) -> AnyBehaviour:
        behaviour = self._build_behaviour(root, environment)
        while self._deferred_behaviours and self._behaviour_count < MAX_NODES:
            self._deferred_behaviours.popleft().build_subtree()
        return behaviour

    def build_children(
        self, node: nodes.Node, environments: NodeEnvironment | list[NodeEnvironment]
    ) -> list[AnyBehaviour]:
        """Build the children of `node`, in a shared environment or in one each."""
        children = []
        for index, (branch, child) in enumerate(node.get_branches()):
            environment = environments[index] if isinstance(environments, list) else environments
            children.append(self._build_behaviour(child, environment, branch))
        return children

    def create_cache(self, child: nodes.Node | None, environment: NodeEnvironment) -> ConditionCache:
        """Create the cache for an earlier `child` of a reactive node, or with None for its last child."""
        call_ids: frozenset[int] = frozenset()
        if child and self._has_pollable_skills:
            callers = tuple(site.node for site in environment.call_sites)
            call_ids = find_polled_calls(child, self._manifest, self._library, callers)
        return ConditionCache(environment.scope, PollCache(self._polls, call_ids))

    def walk_nodes(self, root: nodes.Node) -> Iterator[nodes.Node]:
        """Yield every node that the tree under `root` may run."""
        return walk_reachable_nodes(root, self._library, self._expand_achieve)

    def find_skills(self, reachable_nodes: Iterable[nodes.Node]) -> list[Skill]:
        targets = dict.fromkeys(node.target for node in reachable_nodes if isinstance(node, nodes.Call))
        return [self._manifest.skills[target] for target in targets if target in self._manifest.skills]

    visit_check = _create_leaf_handler(leaves.CheckBehaviour)
    visit_wait = _create_leaf_handler(leaves.WaitBehaviour)
    visit_wait_until = _create_leaf_handler(leaves.WaitUntilBehaviour)
    visit_let = _create_leaf_handler(leaves.LetBehaviour)
    visit_retry = _create_decorator_handler(loops.RetryBehaviour)
    visit_repeat = _create_decorator_handler(loops.RepeatBehaviour)
    visit_while = _create_decorator_handler(loops.WhileBehaviour)
    visit_timeout = _create_decorator_handler(decorators.TimeoutBehaviour)
    visit_guard = _create_decorator_handler(decorators.GuardBehaviour)
    visit_optional = _create_decorator_handler(decorators.OptionalBehaviour)
    visit_invert = _create_decorator_handler(decorators.InvertBehaviour)
    visit_sequence = _create_composite_handler(composites.SequenceBehaviour)
    visit_fallback = _create_composite_handler(composites.FallbackBehaviour)
    visit_parallel = _create_composite_handler(composites.ParallelBehaviour)
    visit_race = _create_composite_handler(composites.RaceBehaviour)
    visit_if = _create_composite_handler(composites.IfBehaviour)
    visit_state_machine = _create_composite_handler(StateMachineBehaviour)
    visit_reactive_sequence = _create_reactive_handler(reactive.ReactiveSequenceBehaviour)
    visit_reactive_fallback = _create_reactive_handler(reactive.ReactiveFallbackBehaviour)

    def visit_for_each(self, node: nodes.ForEach, environment: NodeEnvironment) -> AnyBehaviour:
        item_scope = environment.context.create_scope(node.item, outer=environment.scope)
        (child,) = self.build_children(node, replace(environment, scope=item_scope))
        return loops.ForEachBehaviour(node, environment, child, item_scope)

    def visit_ensure(self, node: nodes.Ensure, environment: NodeEnvironment) -> AnyBehaviour:
        children = self.build_children(node, environment)

        def get_cleanup_skills() -> frozenset[str]:
            roots = find_passed_subtrees([node.cleanup], environment.call_sites)
            return frozenset(skill.name for root in roots for skill in self.find_skills(self.walk_nodes(root)))

        return composites.EnsureBehaviour(node, environment, children, get_cleanup_skills)

    def visit_call(self, node: nodes.Call, environment: NodeEnvironment) -> AnyBehaviour:
        if skill := self._manifest.skills.get(node.target):
            if caches := [cache for cache in environment.condition_caches if id(node) in cache.polls.call_ids]:
                return calls.PolledCallBehaviour(node, environment, skill, caches)
            return calls.SkillCallBehaviour(node, environment, skill)
        if (tree := self._library.get(node.target)) is None:
            message = f"There is no skill {node.target}; {suggest_name(node.target, self._manifest.skills)}"
            return leaves.InvalidNodeBehaviour(node, environment, Diagnostic("unknown_skill", message))
        call_sites = (*environment.call_sites, CallSite(node, environment.scope, environment.file))
        scope = environment.context.create_scope(node.target)
        callee = replace(environment, scope=scope, file=tree.file, call_sites=call_sites)
        call = TreeCallBehaviour(node, environment, lambda: [self._build_behaviour(tree.root, callee)], tree, scope)
        self._deferred_behaviours.append(call)
        return call

    def visit_run(self, node: nodes.Run, environment: NodeEnvironment) -> AnyBehaviour:
        def build_bodies() -> list[AnyBehaviour]:
            if not environment.call_sites:
                return []
            *outer_sites, site = environment.call_sites
            caller = replace(environment, scope=site.scope, file=site.file, call_sites=tuple(outer_sites))
            return [
                self._build_behaviour(body, caller, branch) for branch, body in find_input_branches(node, site.node)
            ]

        self._deferred_behaviours.append(run := RunBehaviour(node, environment, build_bodies))
        return run

    def visit_achieve(self, node: nodes.Achieve, environment: NodeEnvironment) -> AnyBehaviour:
        expansion = self._expand_achieve(node)
        if isinstance(expansion, Diagnostic):
            return leaves.InvalidNodeBehaviour(node, environment, expansion)
        return composites.SequenceBehaviour(node, environment, [self._build_behaviour(expansion, environment)])

    def _build_behaviour(
        self, node: nodes.Node, environment: NodeEnvironment, branch: str | None = None
    ) -> AnyBehaviour:
        self._behaviour_count += 1
        behaviour = self.visit(node, environment)
        behaviour.branch = branch
        return behaviour

    def _expand_achieve(self, node: nodes.Achieve) -> nodes.Node | Diagnostic:
        if id(node) not in self._expansions:
            try:
                self._expansions[id(node)] = expand_achieve(node, self._manifest).model_copy(update={"name": None})
            except ValueError as error:
                self._expansions[id(node)] = Diagnostic("precondition_unmet", f"{error}.")
        return self._expansions[id(node)]
