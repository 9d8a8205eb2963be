"""Synchronise results and readings with tf, and anchor their poses while it has the history for their stamps."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from bt_agent.execution.goal_tracker import GoalTracker
from bt_agent.expressions.anchors import attach_anchor, map_frames
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import Scope, Value
from bt_agent.geometry.buffer import TransformBuffer
from bt_agent.geometry.transform import FIXED_FRAME, LookupResult, MissingTransform
from bt_agent.manifest.manifest import Manifest
from bt_agent.robots.protocol import Ended, Event, Reading
from bt_agent.robots.transform_listener import read_tf_state

RETRY_INTERVAL = 0.01  # Seconds between checks of a withheld result.


class PoseAnchorer:
    """Withholds a result for up to `tf.max_age`, until tf covers its stamps and the end of its skill's `motion`."""

    def __init__(self, manifest: Manifest, buffer: TransformBuffer, goals: GoalTracker) -> None:
        self._manifest, self._buffer, self._goals = manifest, buffer, goals
        self.withheld_results: list[tuple[Ended, float]] = []  # Each with its time of arrival.

    def process_events(self, events: Iterable[Event], now: float) -> list[Event]:
        """Return `events` and the withheld results, with their poses anchored, except results that must wait."""
        earlier_results, self.withheld_results = self.withheld_results, []
        processed: list[Event] = []
        for event in events:
            if isinstance(event, Ended):
                processed += self._release_result(event, now, now)
            else:
                processed.append(self._anchor_reading(event) if isinstance(event, Reading) else event)
        for result, arrival_time in earlier_results:
            if released := self._release_result(result, arrival_time, now):
                processed += [*map(self._anchor_reading, read_tf_state(self._manifest, self._buffer)), *released]
        return processed

    def _anchor_reading(self, reading: Reading) -> Reading:
        """A reading is never withheld, since a monitor may depend on it."""
        values, _ = self._anchor_values({reading.key: reading.value}, self._manifest.variables_by_key, True)
        return replace(reading, value=values[reading.key])

    def _release_result(self, result: Ended, arrival_time: float, now: float) -> list[Ended]:
        """Return the anchored `result`, or withhold it."""
        goal = self._goals.active.get(result.goal) or self._goals.unconfirmed.get(result.goal)
        if goal is None:
            return [result]
        skill, elapsed, max_age = goal.authorisation.skill, now - arrival_time, self._buffer.max_age
        schema = skill.output_schema if result.outcome == "succeeded" else {}
        outputs, is_anchored = self._anchor_values(result.outputs, schema, False)
        is_lagging = skill.motion and elapsed < self._buffer.get_age(skill.motion.frame, FIXED_FRAME) <= max_age
        if (is_lagging or not is_anchored) and elapsed < max_age:
            self.withheld_results.append((result, arrival_time))
            return []
        return [replace(result, outputs=outputs)]

    def _anchor_values(
        self, values: Scope, schema: Mapping[str, ValueType], can_extrapolate: bool
    ) -> tuple[dict[str, Value], bool]:
        """Return the anchored `values`, and whether tf located every frame."""
        anchors: dict[tuple[str, float | None], LookupResult] = {}

        def anchor_frame(frame: str) -> str:
            name, stamp = key = str(frame), getattr(frame, "stamp", None)
            if key not in anchors:
                anchors[key] = self._buffer.look_up_transform(name, FIXED_FRAME, stamp, can_extrapolate=can_extrapolate)
            return attach_anchor(name, anchors[key])

        anchored = {
            name: map_frames(value, schema[name], anchor_frame) if name in schema else value
            for name, value in values.items()
        }
        return anchored, not any(isinstance(anchor, MissingTransform) for anchor in anchors.values())
