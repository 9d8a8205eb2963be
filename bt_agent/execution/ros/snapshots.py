"""Convert a running tree and its values to py_trees_ros messages."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from uuid import UUID

from py_trees_ros_interfaces.msg import ActivityItem, Behaviour, KeyValue
from unique_identifier_msgs import msg as identifiers

from bt_agent.execution.executor import Executor
from bt_agent.execution.view import NodeView
from bt_agent.expressions.values import Value, format_value
from bt_agent.text import to_printable
from bt_agent.tree.nodes import KINDS

MAX_TEXT_LENGTH = 200
MAX_VALUE_COUNT = 200

_STATUSES = {
    "running": Behaviour.RUNNING,
    "cancelling": Behaviour.RUNNING,
    "succeeded": Behaviour.SUCCESS,
    "failed": Behaviour.FAILURE,
}
# The viewer's icon by node kind. Any other kind gets the icon for its number of children.
_COMPOSITE_TYPES = {
    **dict.fromkeys(("sequence", "reactive_sequence", "ensure"), Behaviour.SEQUENCE),
    **dict.fromkeys(("fallback", "reactive_fallback", "if", "state_machine"), Behaviour.SELECTOR),
    **{kind: Behaviour.PARALLEL for kind, node_class in KINDS.items() if node_class.runs_concurrently},
}


def build_behaviour_messages(view: NodeView, keys: Iterable[str] = (), parent: UUID | None = None) -> Iterator[Any]:
    """Yield a message per node, in post-order. The viewer shows only those `keys` that an active node reads."""
    for child in view.children:
        yield from build_behaviour_messages(child, parent=view.id)
    progress = None if view.progress is None else f"{view.progress:.0%}"
    cancel_status = view.status if view.status.startswith("cancel") else None
    feedback = _sanitise_text(" ".join(filter(None, (cancel_status, view.stage, progress, view.message))))
    type_by_arity = {0: Behaviour.BEHAVIOUR, 1: Behaviour.DECORATOR}.get(len(view.children), Behaviour.SELECTOR)
    started_children = [child for child in reversed(view.children) if child.status != "idle"]
    current_child = max(started_children, key=lambda child: child.status in {"running", "cancelling"}, default=None)
    yield Behaviour(
        name=_sanitise_text(view.label),
        class_name=view.kind,
        own_id=_to_uuid_message(view.id),
        parent_id=_to_uuid_message(parent),
        child_ids=[_to_uuid_message(child.id) for child in view.children],
        current_child_id=_to_uuid_message(current_child.id if current_child else None),
        type=_COMPOSITE_TYPES.get(view.kind, type_by_arity),
        additional_detail=feedback or _sanitise_text(_format_argument_values(view)),
        blackbox_level=Behaviour.BLACKBOX_LEVEL_NOT_A_BLACKBOX,
        status=_STATUSES.get(view.status, Behaviour.INVALID),
        message=feedback or _sanitise_text(view.why or ""),
        is_active=view.status != "idle" or parent is None,
        blackboard_access=[KeyValue(key=key, value=Behaviour.BLACKBOARD_ACCESS_READ) for key in keys],
    )


def format_blackboard(executor: Executor) -> dict[str, str]:
    """Return the robot's state and the tree's bindings, each value as truncated text."""
    values: dict[str, Value] = {f"/state/{key}": value for key, value in executor.get_state().items()}
    # A scope's number is removed, or the viewer would accumulate new keys with every run.
    values |= {re.sub(r"^/bt_agent|_\d+(?=/)", "", key): value for key, value in executor.get_bindings().items()}
    return {_sanitise_text(key): _sanitise_text(format_value(values[key])) for key in sorted(values)[-MAX_VALUE_COUNT:]}


def build_activity_items(before: Mapping[str, str], after: Mapping[str, str]) -> list[Any]:
    """Return an item per key that differs between the blackboard snapshots `before` and `after`."""
    return [
        ActivityItem(
            key=key,
            client_name="bt_agent",
            activity_type="UNSET" if key not in after else "WRITE" if key in before else "INITIALISED",
            previous_value=before.get(key, ""),
            current_value=after.get(key, ""),
        )
        for key in sorted({*before, *after})
        if before.get(key) != after.get(key)
    ]


def _sanitise_text(text: str) -> str:
    """Truncate `text` and break up HTML tags, because the viewer inserts it into a web page unescaped."""
    truncated = text if len(text) <= MAX_TEXT_LENGTH else text[: MAX_TEXT_LENGTH - 1] + "…"
    return re.sub(r"<(?=[^\s=])", "< ", to_printable(truncated))


def _format_argument_values(view: NodeView) -> str:
    """Return a call's argument values without their names, to fit the viewer's truncated detail line."""
    return re.sub(r"\w+=|'", "", view.label.partition("(")[2].rpartition(")")[0]) if view.kind == "call" else ""


def _to_uuid_message(value: UUID | None) -> Any:
    return identifiers.UUID(uuid=list(value.bytes)) if value else identifiers.UUID()
