"""Return the setpoints of an abandoned branch to their stop values."""

from collections.abc import Iterable

from bt_agent.execution.goal_tracker import GoalTracker, TrackedGoal
from bt_agent.execution.outcome import CallRecord
from bt_agent.expressions.values import Value
from bt_agent.manifest.manifest import Manifest
from bt_agent.safety.gate import Gate


class SetpointResets:
    """The stop values of one run's abandoned branches. No other call is sent while one is in `pending`."""

    def __init__(self, manifest: Manifest, gate: Gate, goals: GoalTracker, calls: list[CallRecord]) -> None:
        self._manifest, self._gate, self._goals, self._calls = manifest, gate, goals, calls
        self.pending: dict[str, TrackedGoal] = {}
        self.failed_call: CallRecord | None = None

    @property
    def pending_values(self) -> dict[str, Value]:
        return {name: goal.call.args["value"] for name, goal in self.pending.items()}

    def send_stop_values(self, names: Iterable[str]) -> None:
        for name in sorted(names):
            skill = self._manifest.skills[name]
            if self._manifest.capabilities[name].stop_value is None or name in self.pending:
                continue
            if not self._gate.is_at_stop_value(skill):
                self.pending[name] = self._goals.send_stop_value(skill, self._calls)

    def remove_finished(self) -> None:
        """Remove each finished reset from `pending`, and store an unsuccessful one in `failed_call`."""
        for name, goal in list(self.pending.items()):
            if goal.is_finished:
                del self.pending[name]
                if goal.call.outcome != "succeeded":
                    self.failed_call = goal.call
