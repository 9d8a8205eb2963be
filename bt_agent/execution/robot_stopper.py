"""Stop the robot: cancel its goals and deliver the stop value of every setpoint."""

import logging
import math
import time

from bt_agent.diagnostics import SpeakableMessage, to_sentence
from bt_agent.execution.goal_tracker import GoalTracker
from bt_agent.execution.outcome import CallRecord
from bt_agent.expressions.values import format_value
from bt_agent.manifest.manifest import Manifest
from bt_agent.safety.gate import Gate

logger = logging.getLogger(__name__)

# Seconds for which a task, a run or a resume waits for an undelivered stop value.
DELIVERY_TIMEOUT = 10.0


class RobotStopper:
    def __init__(self, manifest: Manifest, gate: Gate, goals: GoalTracker) -> None:
        self._manifest = manifest
        self._gate = gate
        self._goals = goals
        self._delivery_deadline = math.inf

    def stop_robot(self, calls: list[CallRecord], is_pause: bool = False) -> None:
        """Cancel every goal and send every stop value. Append to `calls` each one that changes its setpoint."""
        try:
            self._goals.cancel_all_goals(is_pause)
        finally:
            for name, capability in self._manifest.capabilities.items():
                if capability.stop_value is not None:
                    self._goals.send_stop_value(self._manifest.skills[name], calls)

    def cancel_inherited_goals(self) -> None:
        """Cancel the goals that an earlier process left running."""
        for authorisation in self._gate.list_orphaned_calls():
            self._goals.cancel_inherited_goal(authorisation)

    def is_delivering(self, timeout: float) -> bool:
        """Return whether a stop value is undelivered, until `timeout` seconds after this first returned True."""
        if not (undelivered := self._goals.undelivered):
            return False
        if self._delivery_deadline == math.inf:
            self._delivery_deadline = time.monotonic() + timeout
            topics = ", ".join(goal.authorisation.skill.interface.name for goal in undelivered)
            logger.warning("No subscriber of %s has the stop value. Sending it for up to %g s.", topics, timeout)
        return time.monotonic() < self._delivery_deadline


def format_undelivered(call: CallRecord) -> str:
    """Return the failure of a run that cannot proceed because the stop value `call` is undelivered."""
    cause = to_sentence(call.failure.message if call.failure else "No subscriber received it")
    fix_hint = (
        "Start its driver. If it will not return, check that the robot has stopped, "
        f"and run bt-agent state --set {call.skill}={format_value(call.args['value'])}."
    )
    text = f"The stop value of {call.skill} was not delivered, so no other call is sent. {cause} {fix_hint}"
    template = "The stop value of {:subject} was not delivered, so no other call is sent. {}"
    return SpeakableMessage(text, template, call.skill, fix_hint)
