"""Poll the robot, and route each event to the gate or the goal tracker."""

from collections import deque
from collections.abc import Callable, Set

from bt_agent.execution.anchoring import RETRY_INTERVAL, PoseAnchorer
from bt_agent.execution.discovery import Discovery
from bt_agent.execution.goal_tracker import GoalTracker
from bt_agent.execution.timers import find_earliest
from bt_agent.manifest.manifest import Manifest
from bt_agent.robots.protocol import (
    Ended,
    EndpointsChanged,
    Event,
    Lost,
    PublisherLost,
    Reading,
    Robot,
    get_transform_buffer,
)
from bt_agent.safety.gate import Gate


class EventDispatcher:
    """Passes each callback the name of a setpoint.

    `on_setpoint_lost`: a subscriber may have lost its value. `on_subscriber_joined`: one may lack its stop value.
    """

    def __init__(
        self,
        manifest: Manifest,
        robot: Robot,
        gate: Gate,
        goals: GoalTracker,
        discovery: Discovery,
        on_setpoint_lost: Callable[[str], None],
        on_subscriber_joined: Callable[[str], None],
    ) -> None:
        self._manifest = manifest
        self._robot = robot
        self._gate = gate
        self._goals = goals
        self._discovery = discovery
        self._on_setpoint_lost = on_setpoint_lost
        self._on_subscriber_joined = on_subscriber_joined
        self._anchorer = self._create_anchorer()
        self.pending: deque[Event] = deque()

    def apply_manifest(self, manifest: Manifest, changed_keys: Set[str]) -> None:
        """Continue under `manifest`, without the pending readings of `changed_keys`."""
        events = [*self.pending, *(result for result, _ in (self._anchorer.withheld_results if self._anchorer else ()))]
        self.pending = deque(each for each in events if not (isinstance(each, Reading) and each.key in changed_keys))
        self._manifest = manifest
        self._anchorer = self._create_anchorer()

    def poll_robot(self, deadline: float | None) -> None:
        """Wait for events until `deadline` on the robot's clock, unless some are pending."""
        if self.pending:
            return
        if self._anchorer and self._anchorer.withheld_results:
            deadline = find_earliest(deadline, self._robot.now() + RETRY_INTERVAL)
        events = self._robot.poll(deadline)
        self.pending += self._anchorer.process_events(events, self._robot.now()) if self._anchorer else events

    def dispatch_events(self) -> bool:
        """Handle events up to the second reading of any key, so that the tree sees every reading.

        Returns:
            Whether a goal may have finished.
        """
        read_keys: set[str] = set()
        has_goal_finished = False
        while self.pending:
            event = self.pending[0]
            if isinstance(event, Reading) and event.key in read_keys:
                break
            self.pending.popleft()
            if isinstance(event, Reading):
                read_keys.add(event.key)
                self._discovery.unread_keys.discard(event.key)
                self._gate.observe_value(event.key, event.value, event.age)
            elif isinstance(event, PublisherLost):
                self._gate.readings.mark_publisher_lost(event.key)
            elif isinstance(event, EndpointsChanged):
                self._on_endpoints_changed(event.skill, event.ids)
                has_goal_finished = True  # An inherited goal may have been released.
            else:
                has_goal_finished |= isinstance(event, Ended | Lost)
                self._goals.handle_event(event)
        return has_goal_finished

    def _create_anchorer(self) -> PoseAnchorer | None:
        buffer = get_transform_buffer(self._robot)
        return PoseAnchorer(self._manifest, buffer, self._goals) if buffer and self._manifest.uses_tf else None

    def _on_endpoints_changed(self, name: str, ids: frozenset[str]) -> None:
        previous_ids = self._gate.update_endpoints(name, ids)
        if capability := self._manifest.capabilities.get(name):
            # A restarted driver has the initial value.
            if previous_ids - ids and not self._gate.is_setpoint_at(name, capability.initial):
                self._on_setpoint_lost(name)
            # The subscriber that acknowledged the stop value may have been a logger, while the driver was offline.
            if ids - previous_ids and name in self._goals.stopped_setpoints:
                self._on_subscriber_joined(name)
        elif previous_ids and ids and previous_ids.isdisjoint(ids):
            for goal in [*self._goals.active.values(), *self._goals.unconfirmed.values()]:
                if goal.is_inherited and goal.call.skill == name:
                    server = goal.authorisation.skill.interface.name
                    self._goals.release_goal(goal, f"The server of {server} has restarted.")
