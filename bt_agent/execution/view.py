"""A snapshot of a tree as it runs or awaits approval, for the front ends."""

from dataclasses import dataclass
from typing import Literal
from uuid import UUID, uuid4, uuid5

from bt_agent.execution.behaviours.base import FAILURE, RUNNING, SUCCESS, AnyBehaviour
from bt_agent.execution.behaviours.calls import SkillCallBehaviour
from bt_agent.tree.nodes import StateMachine
from bt_agent.tree.rendering.diagram import DiagramItem
from bt_agent.tree.rendering.labels import format_state_label

NodeStatus = Literal["idle", "running", "cancelling", "succeeded", "failed", "cancelled"]


@dataclass(frozen=True, slots=True)
class NodeView:
    """`stage`, `progress` (0 to 1) and `message` are a goal's feedback; after a failure, `message` is the reason."""

    id: UUID
    label: str
    kind: str
    why: str | None
    status: NodeStatus
    stage: str | None = None
    progress: float | None = None
    message: str | None = None
    children: tuple["NodeView", ...] = ()


def build_view(behaviour: AnyBehaviour, is_live: bool) -> NodeView:
    """Build a snapshot without a lock, as it only reads. If not `is_live`, a running node is shown as cancelled."""
    node, status = behaviour.node, _get_node_status(behaviour, is_live)
    goal = behaviour.goal if isinstance(behaviour, SkillCallBehaviour) else None
    stage, progress, message = None, None, None
    if status == "failed":
        message = goal.call.failure.message if goal and goal.call.failure else behaviour.failure_reason
    elif status in {"running", "cancelling"} and goal and (feedback := goal.feedback):
        stage, progress, message = feedback.stage, feedback.progress, feedback.message
    elif status == "running" and node.repeats_children:
        message = behaviour.feedback_message or None
    children = tuple(build_view(child, is_live) for child in behaviour.children)
    if isinstance(node, StateMachine):
        children = tuple(
            NodeView(
                uuid5(behaviour.id, name),
                format_state_label(name, state),
                "state",
                None,
                child.status,
                children=(child,),
            )
            for (name, state), child in zip(node.states.items(), children, strict=True)
        )
    return NodeView(behaviour.id, behaviour.name, node.kind, node.why, status, stage, progress, message, children)


def build_proposal_view(plan: DiagramItem) -> NodeView:
    """Build a view of `plan` under a running root, which shows that it awaits approval."""
    return NodeView(uuid4(), "awaiting approval", "approval", None, "running", children=(_build_idle_view(plan),))


def _build_idle_view(item: DiagramItem) -> NodeView:
    children = tuple(map(_build_idle_view, item.children))
    return NodeView(uuid4(), item.prefixed_label, item.kind, item.why or None, "idle", children=children)


def _get_node_status(behaviour: AnyBehaviour, is_live: bool) -> NodeStatus:
    if behaviour.status is RUNNING:
        return "cancelled" if not is_live else "cancelling" if behaviour.is_halting else "running"
    if behaviour.status is FAILURE:
        return "cancelled" if behaviour.is_cancelled else "failed"
    return "succeeded" if behaviour.status is SUCCESS else "idle"
