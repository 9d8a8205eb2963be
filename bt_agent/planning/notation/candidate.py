"""A parsed model response, before completion and verification."""

from dataclasses import dataclass
from datetime import datetime

from bt_agent.planning.plan import PlanStatus
from bt_agent.tree.nodes import Node

# The functions of the notation that replace a plan, with the status of each. A skill of the same name takes precedence.
DECLINE_FUNCTIONS: dict[str, PlanStatus] = {"clarify": "NEED_MORE_INFO", "ask": "NEED_MORE_INFO", "refuse": "REFUSE"}


@dataclass(frozen=True, slots=True)
class PlanCandidate:
    """Only status EXECUTE has a `root`. `spoken_response` and `ignored` are the model's own text, and may be empty."""

    status: PlanStatus
    root: Node | None = None
    spoken_response: str = ""
    ignored: tuple[str, ...] = ()
    cron: str | None = None
    start_at: datetime | None = None
    waypoint: str | None = None


# The answer to a goal that needs no step.
NO_REQUEST = PlanCandidate("NEED_MORE_INFO", spoken_response="I see nothing to do in that. What should I do?")


class NotationError(ValueError):
    """The response is not in the notation. The message is a fix hint for the model."""
