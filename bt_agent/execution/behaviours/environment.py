"""The environment in which a behaviour runs."""

from dataclasses import dataclass
from typing import NamedTuple

from bt_agent.execution.behaviours.condition_cache import ConditionCache
from bt_agent.execution.blackboard_scope import RuntimeScope
from bt_agent.execution.context import RunContext
from bt_agent.tree.nodes import Call


class CallSite(NamedTuple):
    """A call of a library tree, with the scope and the file in which its subtree arguments run."""

    node: Call
    scope: RuntimeScope
    file: str | None


@dataclass(frozen=True, slots=True)
class NodeEnvironment:
    """A node's run, scope and source file.

    Attributes:
        condition_caches: One entry per reactive ancestor that may rerun the node.
        call_sites: The library calls whose scopes enclose the node, outermost first.
    """

    context: RunContext
    scope: RuntimeScope
    file: str | None
    condition_caches: tuple[ConditionCache, ...] = ()
    call_sites: tuple[CallSite, ...] = ()
