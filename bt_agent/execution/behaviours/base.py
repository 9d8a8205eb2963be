"""The base behaviour, which adds asynchronous pre-emption and on-demand ticks to py_trees.

py_trees pre-empts with `stop`, which is synchronous. A robot needs time to brake, so a parent calls `request_halt`
and keeps ticking the child until it is no longer running.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Final, Self

from py_trees.behaviour import Behaviour
from py_trees.common import Status

from bt_agent.diagnostics import Diagnostic, join_diagnostics
from bt_agent.execution.behaviours.environment import NodeEnvironment
from bt_agent.execution.timers import Timer
from bt_agent.safety.readings import READING_TIMEOUT
from bt_agent.tree.nodes import Node
from bt_agent.tree.rendering.labels import format_label

RUNNING, SUCCESS, FAILURE, INVALID = Status.RUNNING, Status.SUCCESS, Status.FAILURE, Status.INVALID

type Ticks = Iterator[Behaviour]
type AnyBehaviour = BaseBehaviour[Node]


class BaseBehaviour[Kind: Node](Behaviour):
    """Subclasses override `on_enter`, `on_exit`, and either `update` or, to tick their children, `tick_active`."""

    children: list[AnyBehaviour]  # type: ignore[assignment]
    parent: AnyBehaviour | None

    # This node's segment of its path, such as `[1]` or `.do`; None at the root of a file.
    branch: str | None = None
    is_halting = False
    is_cancelled = False
    timer_expired = False
    # None if the node has not failed, or failed because of a child.
    failure_reason: str | None = None
    # The setpoints that calls under this node have changed since it started.
    changed_setpoints: frozenset[str] = frozenset()
    # Set while the node waits for a missing reading.
    reading_timer: Timer | None = None
    # `RunContext.progress` when the node last started.
    progress_at_entry: tuple[int, int] | None = None

    def __init__(self, node: Kind, environment: NodeEnvironment, **arguments: Any) -> None:
        super().__init__(name=format_label(node), **arguments)
        self.node: Final = node
        self.environment = environment
        self.context = environment.context

    def tick(self) -> Ticks:
        if not self.is_halting:
            return self.tick_active()
        if self.changed_setpoints and self._is_abandoned():
            self.reset_setpoints()  # A value that was in flight at the halt may have arrived since.
        return self.tick_halting()

    def tick_active(self) -> Ticks:
        return super().tick()

    def initialise(self) -> None:
        self.timer_expired = self.is_cancelled = False
        self.failure_reason, self.changed_setpoints = None, frozenset()
        self.progress_at_entry = self.context.progress
        self.on_enter()

    def terminate(self, new_status: Status) -> None:
        if self.status is RUNNING:
            self.context.transition_count += 1
        self._stop_waiting()
        if new_status is FAILURE and self.changed_setpoints and self._is_abandoned():
            self.reset_setpoints()
        self.is_halting = self.is_cancelled = False
        self.on_exit()

    def on_enter(self) -> None:
        """Handle the start of the node."""

    def on_exit(self) -> None:
        """Handle the end or reset of the node."""

    def start_activation(self) -> None:
        """Reset the children and initialise the node. `tick_active` calls this if the node is not running."""
        for child in self.children:
            if child.status is not INVALID:
                child.stop(INVALID)
        self.initialise()

    def report_status(self, status: Status) -> Self:
        """Set `status`, stopping the node unless it is RUNNING. Return the node, for `tick_active` to yield."""
        if status is RUNNING:
            self.status = status
        else:
            self.stop(status)
        return self

    def request_halt(self) -> None:
        """Cancel the goals under this node. The caller must keep ticking it until it is no longer running."""
        if self.status is RUNNING and not self.is_halting:
            self.is_halting = True
            self.context.transition_count += 1
            self._stop_waiting()
            self.halt_children()
            if self._is_abandoned():
                self.reset_setpoints()

    def halt_children(self) -> None:
        for child in self.children:
            child.request_halt()

    def tick_halting(self) -> Ticks:
        for child in self.children:
            if child.status is RUNNING:
                yield from child.tick()
        yield self.report_halted(not any(child.status is RUNNING for child in self.children))

    def report_halted(self, is_halted: bool) -> Self:
        if is_halted:
            self.stop(FAILURE)
            self.is_cancelled = True
        return self

    def request_tick(self) -> None:
        """Request a tick that reaches this node."""
        self.context.is_tick_due = True
        behaviour: AnyBehaviour = self
        while behaviour.parent is not None:
            behaviour.parent.on_child_tick_requested(behaviour)
            behaviour = behaviour.parent

    def on_child_tick_requested(self, child: AnyBehaviour) -> None:
        """Handle a tick request from `child` or a descendant. For nodes that tick only the requesting children."""

    def on_child_failing(self, child: AnyBehaviour) -> None:
        """Handle the notice that `child` fails in its next tick. Pass it on if this node then fails too."""
        if self.parent and not self.can_continue_after(child):
            self.parent.on_child_failing(self)

    def watch_state(self) -> None:
        """Request a tick at every change of the state or a binding, until the node ends."""
        self.context.watchers[self] = None

    def is_watching_outdated_reading(self) -> bool:
        """Return whether a condition that could pre-empt a child awaits a reading."""
        return False

    def can_continue_after(self, child: AnyBehaviour) -> bool:
        """Return whether another descendant may start or keep running after `child` has failed."""
        return False

    def get_protected_setpoints(self) -> frozenset[str]:
        """Return the setpoints that a `finally` has set for the present failure or pre-emption, or may still set."""
        return frozenset().union(*(child.get_protected_setpoints() for child in self.get_abandoned_children()))

    def get_abandoned_children(self) -> list[AnyBehaviour]:
        """Return the children that take part in this node's failure or pre-emption."""
        return [child for child in self.children if child.status in (RUNNING, FAILURE)]

    def reset_setpoints(self) -> None:
        """Return the setpoints that this node changed to their stop values."""
        if self.changed_setpoints:
            exempt = self.parent.get_cleanup_setpoints(self) if self.parent else frozenset()
            self.context.reset_setpoints(self.changed_setpoints, self.get_protected_setpoints() | exempt)

    def get_cleanup_setpoints(self, child: AnyBehaviour) -> frozenset[str]:
        """Return the setpoints that this node's cleanup handles after `child` has failed."""
        return frozenset()

    def mark_setpoint_changed(self, name: str) -> None:
        """Add `name` to `changed_setpoints` of this node and its ancestors."""
        self.changed_setpoints |= {name}
        if self.parent:
            self.parent.mark_setpoint_changed(name)

    def _is_abandoned(self) -> bool:
        """Return whether this failed or halting node is the root of a branch that the tree continues without."""
        if self.parent is None:
            return False
        return not self.parent.is_halting if self.is_halting else self.parent.can_continue_after(self)

    def start_timer(self, seconds: float) -> None:
        """Set `timer_expired` after `seconds`, excluding pauses."""
        self.timer_expired = seconds == 0
        if seconds:
            self.context.timers.set_deadline(self, self.context.now() + seconds)

    def wait_for_reading(self) -> bool:
        """Start or continue waiting for a missing reading. Return False once `READING_TIMEOUT` has passed."""
        if not self.reading_timer:
            self.reading_timer = Timer(self.request_tick)
            self.context.timers.set_deadline(self.reading_timer, self.context.now() + READING_TIMEOUT)
            self.watch_state()
        return not self.reading_timer.timer_expired

    def end_wait_for_reading(self) -> None:
        self.context.watchers.pop(self, None)
        if self.reading_timer:
            self.context.timers.clear_deadline(self.reading_timer)
            self.reading_timer = None

    def _stop_waiting(self) -> None:
        self.context.timers.clear_deadline(self)
        self.end_wait_for_reading()

    def reject_node(self, diagnostics: Iterable[Diagnostic]) -> None:
        """Set `failure_reason`, and record `diagnostics` with this node's file, line and path."""
        located = [
            replace(diagnostic, file=self.environment.file, line=self.node.line, path=self.get_path())
            for diagnostic in diagnostics
        ]
        self.failure_reason = join_diagnostics(located, f"{self.name} was refused: ")
        self.context.record_rejection(self.node.key, located)

    def abort_run(self, diagnostics: Sequence[Diagnostic]) -> None:
        """Reject this node, and fail the whole run."""
        self.reject_node(diagnostics)
        self.context.fatal_error = self.context.fatal_error or self.failure_reason

    def get_path(self) -> str:
        prefix = f"{self.parent.get_child_prefix()}{self.branch}." if self.parent and self.branch is not None else ""
        return prefix + self.node.key

    def get_child_prefix(self) -> str:
        """Return the path that the `branch` of each child extends."""
        return self.get_path()

    def iterate_failure_reasons(self) -> Iterator[str]:
        """Yield this node's `failure_reason`, or else those of its failed descendants."""
        if self.failure_reason:
            yield self.failure_reason
        else:
            for child in self.children:
                if child.status is FAILURE and not child.is_cancelled:
                    yield from child.iterate_failure_reasons()
