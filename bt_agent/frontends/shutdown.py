"""The check that a front end makes after it has closed its agent."""

from typing import TYPE_CHECKING

from bt_agent.diagnostics import AgentError

if TYPE_CHECKING:
    from bt_agent.agent import Agent


class UndeliveredStopError(AgentError):
    """An agent closed before a stop value reached the robot."""

    exit_code = 1


def raise_if_stop_undelivered(agent: "Agent") -> None:
    """Raise UndeliveredStopError if the closed `agent` left a stop value undelivered."""
    from bt_agent.tasks.responses import filter_stoppable_setpoints, format_unconfirmed

    if filter_stoppable_setpoints(agent.unconfirmed, agent.manifest):
        raise UndeliveredStopError(f"{format_unconfirmed(agent.unconfirmed, agent.manifest)} Stop it by other means.")
