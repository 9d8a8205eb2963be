"""Add retries to the calls that the manifest shows to be safe to repeat."""

from bt_agent.expressions.templates import find_placeholders, find_references, reads_state
from bt_agent.manifest.manifest import Manifest
from bt_agent.planning.completion.dataflow import is_query
from bt_agent.planning.completion.polled_calls import find_all_polled_calls
from bt_agent.tree import nodes
from bt_agent.tree.library import Library
from bt_agent.tree.nodes import Call, Node
from bt_agent.tree.semantics.repeatability import is_repeatable
from bt_agent.tree.visitor import NodeVisitor

MAX_ATTEMPTS = 3


def add_retries(root: Node, manifest: Manifest, library: Library) -> Node:
    """Return `root` with a retry around each repeatable call whose failure the plan does not handle itself."""
    return _RetryInserter(root, manifest, library).visit(root)


class _RetryInserter(NodeVisitor[Node, []]):
    def __init__(self, root: Node, manifest: Manifest, library: Library) -> None:
        self._manifest = manifest
        self._polled_ids = find_all_polled_calls(root, manifest, library)
        self._binders: dict[str, list[Node]] = {}
        for node in root.walk_subtree():
            for name in node.bound_names:
                self._binders.setdefault(name, []).append(node)

    def visit_call(self, node: Call) -> Node:
        """Wrap a skill call, unless it is polled or a second attempt could compute other arguments."""
        can_retry = id(node) not in self._polled_ids and not reads_state(node.args)
        if can_retry and node.target in self._manifest.skills and is_repeatable(node, self._manifest):
            return _wrap_in_retry(node, _find_repeatable_lookup(node, self._binders, self._manifest))
        return node

    def visit_fallback(self, node: nodes.Composite) -> Node:
        handled = [child for child in node.children[:-1] if isinstance(child, Call)]
        return self._visit_unhandled(node, handled)

    def visit_state_machine(self, node: nodes.StateMachine) -> Node:
        states = node.states.values()
        handled = [state.do for state in states if isinstance(state.do, Call) and state.on_failure != "failed"]
        return self._visit_unhandled(node, handled)

    def _visit_unhandled(self, node: Node, handled: list[Call]) -> Node:
        return node.map_children(lambda child: child if any(child is call for call in handled) else self.visit(child))

    def _keep_node(self, node: Node) -> Node:
        return node

    def _visit_children(self, node: Node) -> Node:
        return node.map_children(self.visit)

    visit_reactive_fallback = visit_fallback
    visit_retry = visit_invert = visit_check = visit_achieve = visit_wait = visit_let = _keep_node
    visit_wait_until = visit_run = _keep_node
    visit_sequence = visit_reactive_sequence = visit_parallel = visit_race = visit_if = visit_while = _visit_children
    visit_repeat = visit_for_each = visit_timeout = visit_guard = visit_ensure = visit_optional = _visit_children


def _find_repeatable_lookup(call: Call, binders: dict[str, list[Node]], manifest: Manifest) -> Call | None:
    """Return the query that found the object of `call`, which a failed attempt may have moved."""
    schema = manifest.skills[call.target].input_schema
    required = [value for name, value in call.args.items() if name in schema and schema[name].is_required]
    all_sources = [node for reference in find_references(required) for node in binders.get(reference.name, ())]
    # A loop's item is the same in each attempt.
    all_sources = [node for node in all_sources if not isinstance(node, nodes.ForEach)]
    sources = [node for node in all_sources if isinstance(node, Call) and isinstance(node.bind, str)]
    if not sources or len(sources) < len(all_sources):
        return None
    if any((other.target, other.args) != (sources[0].target, sources[0].args) for other in sources):
        return None
    skill = manifest.skills.get(sources[0].target)
    is_self_contained = skill and is_query(skill) and not any(find_placeholders(sources[0].args))
    return sources[0].model_copy(update={"why": "The failed attempt may have moved it."}) if is_self_contained else None


def _wrap_in_retry(call: Call, lookup: Call | None) -> Node:
    why = f"{call.target} is safe to try again if it fails."
    if lookup is None:
        return nodes.Retry(times=MAX_ATTEMPTS, do=call, why=why)
    lookup_and_call = nodes.Sequence(children=[lookup, call])
    return nodes.Fallback(children=[call, nodes.Retry(times=MAX_ATTEMPTS - 1, do=lookup_and_call, why=why)])
