"""Add a waypoint at the robot's pose: through a read-only connection, through an agent, or as the task of a goal."""

import time
from contextlib import closing
from dataclasses import replace
from typing import Any

from bt_agent.diagnostics import AgentError
from bt_agent.execution.executor import Executor
from bt_agent.robots.connect import connect_robot
from bt_agent.robots.protocol import Reading, get_transform_buffer
from bt_agent.safety.readings import ReadingTracker
from bt_agent.safety.validator import Report
from bt_agent.tasks.approval import Job, Proposal
from bt_agent.tasks.result import RunResult
from bt_agent.tasks.runner import TaskRunner
from bt_agent.tasks.site.reloader import Reloader
from bt_agent.tasks.site.waypoints import PoseUnavailableError, WaypointRecorder
from bt_agent.tasks.waypoint import Waypoint
from bt_agent.tree.formats.parser import parse_tree

POLL_INTERVAL = 0.05  # Seconds.


def record_waypoint(recorder: WaypointRecorder, timeout: float, backend: str, **options: Any) -> Waypoint:
    """Save the robot's pose, waiting up to `timeout` seconds for a fresh one. Takes no lock, and publishes nothing."""
    manifest = recorder.load_manifest()
    tf_settings = manifest.tf.model_copy(update={"listen": manifest.uses_tf})
    sensors_only = replace(manifest, skills={}, capabilities={}, tf=tf_settings)
    robot: Any = connect_robot(manifest if backend == "sim" else sensors_only, backend, **options)
    with closing(robot):
        readings, deadline = ReadingTracker(manifest, robot.now), time.monotonic() + timeout
        look_up = (get_transform_buffer(robot) or manifest.static_transforms).look_up_transform
        while True:
            for event in robot.read_sensors(POLL_INTERVAL):
                if isinstance(event, Reading):
                    readings.record_reading(event.key, event.value, event.age)
            readings.expire_readings()
            try:
                waypoint = recorder.measure_waypoint(manifest, readings.values, look_up)
            except PoseUnavailableError:
                if time.monotonic() >= deadline or not robot.address:
                    raise
            else:
                recorder.save_waypoint(waypoint, look_up)
                return waypoint


class WaypointService:
    """Adds waypoints at the pose that `executor` has, and loads them.

    With `is_simulated` they stay in memory, since the real robot reads the same file.
    """

    def __init__(self, reloader: Reloader, executor: Executor, *, is_simulated: bool) -> None:
        self._reloader, self._executor, self._is_simulated = reloader, executor, is_simulated

    def add_waypoint(self, name: str, type_name: str | None, can_replace: bool) -> Waypoint:
        """Measure, save and load the waypoint `name`. Raises AgentError."""
        recorder, waypoint = self._measure_waypoint(name, type_name, can_replace)
        self._save_waypoint(recorder, waypoint)
        return waypoint

    def run_goal(self, runner: TaskRunner, name: str) -> RunResult:
        """Add the waypoint `name` after approval. Its pose is the one in the proposal, even if the robot moves."""
        task = runner.task
        try:
            recorder, waypoint = self._measure_waypoint(name, None, False)
            subject = f"this {'simulated ' if self._is_simulated else ''}place as {waypoint.name.replace('_', ' ')}"
            is_approved = _request_approval(runner, waypoint, f"Save {subject}, at {waypoint.describe_pose()}.")
            if task.cancelled.is_set():
                return runner.create_stopped_result()
            if not is_approved:
                return RunResult("refused", "The waypoint was not approved, so it was not saved.")
            self._save_waypoint(recorder, waypoint)
        except AgentError as error:
            return RunResult("failed" if isinstance(error, PoseUnavailableError) else "refused", str(error))
        duration = ", until the simulation ends" if self._is_simulated else ""
        return RunResult("succeeded", f"I saved {subject}{duration}.", outputs=waypoint.to_dict())

    def _measure_waypoint(
        self, name: str, type_name: str | None, can_replace: bool
    ) -> tuple[WaypointRecorder, Waypoint]:
        if (path := self._reloader.manifest_path) is None:
            raise AgentError("The manifest was not loaded from a file, so it has no waypoint file.")
        recorder = WaypointRecorder(path, name, type_name, can_replace, self._reloader.simulated_waypoints)
        manifest, executor = recorder.load_manifest(), self._executor
        return recorder, recorder.measure_waypoint(manifest, executor.get_state(), executor.look_up_transform)

    def _save_waypoint(self, recorder: WaypointRecorder, waypoint: Waypoint) -> None:
        if self._is_simulated:
            self._reloader.simulated_waypoints.append(waypoint)
        else:
            recorder.save_waypoint(waypoint, self._executor.look_up_transform)
        try:
            self._reloader.reload_files()
        except AgentError as error:
            raise AgentError(f"{waypoint.name} is saved, but cannot be used yet. {error}") from None


def _request_approval(runner: TaskRunner, waypoint: Waypoint, description: str) -> bool:
    tree = parse_tree({"wait": 0, "why": description})  # So the fingerprint covers the name and the pose.
    job = Job(tree, {}, runner.manifest, runner.library)
    fingerprint, task = job.compute_fingerprint(), runner.task
    proposal = Proposal(job, Report((), 0, 0), description, fingerprint, waypoint=waypoint, withdrawn=task.cancelled)
    return runner.request_approval(proposal, waypoint=waypoint.to_dict())
