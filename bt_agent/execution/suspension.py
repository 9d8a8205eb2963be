"""End a run at a point where the robot is at rest, so that its remainder can run later.

The control thread holds the next call and captures the point. The caller of `run_tree` decides, because that needs the
validator, which must never delay a stop.
"""

import logging
from collections.abc import Callable

from bt_agent.execution.context import RunContext
from bt_agent.execution.run import TreeRun

logger = logging.getLogger(__name__)

# Returns whether to suspend the run at the point that was captured.
type SuspensionDecider = Callable[[], bool]


class Suspender:
    """Offers each point of one run to `capture_point` while `request` is not None. Any thread may set `request`.

    `capture_point` runs on the control thread, and returns None to decline. A point is offered once for each `request`.
    """

    def __init__(self, capture_point: Callable[[TreeRun], SuspensionDecider | None]) -> None:
        self._capture_point = capture_point
        self.request: object | None = None
        self.is_deciding = self.has_suspended = False
        self._last_offer: tuple[object, tuple[int, int]] | None = None

    def hold_run(self, run: TreeRun) -> bool:
        """Return whether `run` must send nothing until `apply_decision`. Its decider is put in its outbox."""
        offer = self.request, _get_position(run.context)
        if not self.is_deciding and offer[0] is not None and offer != self._last_offer and _is_quiescent(run):
            self._last_offer = offer
            if decider := self._capture_point(run):
                self.is_deciding = True
                run.outbox.put(decider)
        return self.is_deciding

    def apply_decision(self, run: TreeRun, is_accepted: bool) -> bool:
        """Return whether to end `run`: `is_accepted`, unless it has left the point that was offered."""
        is_unchanged = (
            not run.status and self._last_offer is not None and self._last_offer[1] == _get_position(run.context)
        )
        self.is_deciding, self.has_suspended = False, is_accepted and is_unchanged and _is_quiescent(run)
        return self.has_suspended


def call_decider(decider: SuspensionDecider) -> bool:
    """Return the result of `decider`, or False if it raises: the run then continues."""
    try:
        return decider()
    except Exception:
        logger.exception("Cannot suspend the run.")
        return False


def _get_position(context: RunContext) -> tuple[int, int]:
    return context.transition_count, len(context.calls)


def _is_quiescent(run: TreeRun) -> bool:
    """Return whether no call is in flight or partly done, and each setpoint has its stop value or was never set."""
    context, manifest = run.context, run.context.manifest
    if context.goals.active or context.goals.unconfirmed or context.is_tick_due:
        return False

    def is_unset(name: str) -> bool:
        initial = manifest.variables_by_key[name].initial
        return name not in run.root.changed_setpoints and context.state.get(name, initial) == initial

    return not any(leaf.is_resuming for leaf in context.call_queue.leaves) and all(
        capability.stop_value is None or is_unset(name) or context.gate.is_at_stop_value(manifest.skills[name])
        for name, capability in manifest.capabilities.items()
    )
