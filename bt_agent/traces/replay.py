"""Replay a trace's trees through the control loop and the gate, against the recorded results."""

import logging
import math
from collections.abc import Iterable, Set
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, NonNegativeFloat, StrictBool, StrictFloat, StrictInt, TypeAdapter, ValidationError

from bt_agent.diagnostics import Diagnostic
from bt_agent.execution.builtin_values import LocalClock
from bt_agent.execution.control_loop import ControlLoop
from bt_agent.execution.outcome import CallOutcome, CallRecord, PollRecord, RunStatus
from bt_agent.execution.polls import PollResult
from bt_agent.execution.record_buffer import YieldCause, decode_values
from bt_agent.execution.view import NodeView, build_view
from bt_agent.expressions.anchors import ANCHORS_KEY, restore_anchors
from bt_agent.expressions.values import UNKNOWN, Value
from bt_agent.geometry.transform import parse_lookup_result
from bt_agent.manifest.loader import parse_manifest
from bt_agent.manifest.manifest import Manifest
from bt_agent.robots.protocol import Failure
from bt_agent.safety.external_values import coerce_outputs
from bt_agent.safety.gate import CallRejection, Gate
from bt_agent.safety.poses import merge_poses
from bt_agent.safety.readings import ReadingTracker
from bt_agent.traces.reader import Record, TraceError
from bt_agent.traces.recorded_robot import RecordedRobot, ReplayDivergence
from bt_agent.traces.timeline import parse_failure
from bt_agent.tree.formats.parser import parse_tree

logger = logging.getLogger(__name__)


@dataclass
class _RecordedPose:
    x: StrictFloat
    y: StrictFloat
    z: StrictFloat | None = None
    frame: str | None = None


@dataclass
class _RecordedDiagnostic:
    code: str
    message: str


# The fields that a replay reads, and their types.
_JsonObject = dict[str, Any]
_LookupResult = Annotated[tuple[str, StrictBool | list[StrictFloat]], AfterValidator(parse_lookup_result)]
_ENCODED_FIELDS = {"infinite": dict[str, Literal[-1, 1]] | None, "time": dict[str, StrictInt] | None}
_CHANGE_FIELDS = {"values": _JsonObject | None, "unknown": list[str] | None} | _ENCODED_FIELDS
_TREE_FIELDS = {"inputs": _JsonObject, "library": _JsonObject, "state": _JsonObject}
_TIMING_FIELDS = {"clock": StrictFloat, "turn": StrictInt}
_RUN_FIELDS_BY_KIND: dict[str, dict[str, Any]] = {
    "begin": {"state": _JsonObject, "poses": dict[str, dict[str, list[_RecordedPose]]]} | _ENCODED_FIELDS,
    "call": {"goal": str, "skill": str, "args": _JsonObject},
    "result": {"goal": str, "outcome": CallOutcome, "outputs": _JsonObject, "failure": Failure | None},
    "poll": {
        "index": tuple[StrictInt, StrictInt],
        "references": str,
        "args": _JsonObject,
        "outcome": CallOutcome | Literal["rejected"],
        "outputs": _JsonObject,
        "failure": Failure | None,
        "diagnostics": list[_RecordedDiagnostic] | None,
    },
    "state": _CHANGE_FIELDS | {"age": NonNegativeFloat | None},
    "correction": _CHANGE_FIELDS,
    "stop": {"reason": str | None},
    "setpoint_lost": {"skill": str},
    "subscriber_joined": {"skill": str},
    "yield": {"causes": list[YieldCause]},
    "transforms": {"lookups": list[tuple[str, str, _LookupResult]], "age": NonNegativeFloat},
    "awaiting": {"keys": list[str]},
    "suspend": {},
    "pause": {},
    "resume": {},
    "outcome": {"status": RunStatus},
}
_get_adapter = cache(TypeAdapter)


@dataclass(frozen=True, slots=True)
class ReplayResult:
    """The result of replaying one tree. `divergence` describes the first difference from the trace, if any."""

    status: str | None
    calls: list[CallRecord]
    divergence: str | None


def replay_trace(records: Iterable[Record], manifest: Manifest | None = None) -> list[ReplayResult]:
    """Replay each tree in `records`. `manifest`, if given, replaces the recorded one."""
    return [result for result, _ in replay_with_views(records, manifest)]


def replay_with_views(
    records: Iterable[Record], manifest: Manifest | None = None
) -> list[tuple[ReplayResult, NodeView | None]]:
    """Return each result of `replay_trace` with the tree's final snapshot, which is None if the tree never began."""
    runs: list[tuple[Record, list[Record]]] = []
    replacement = manifest
    for line_number, serialised in enumerate(records, 1):
        record = _parse_record(serialised, line_number)
        if record["kind"] == "gap":
            raise TraceError(f"Line {line_number} is a gap of dropped records, so this trace cannot be replayed.")
        if record["kind"] in {"start", "reload"} and record.get("backend") != "fleet":
            manifest = replacement or parse_manifest(record.get("manifest"))
        elif record["kind"] == "tree":
            runs.append((record, []))
        elif record["kind"] in _RUN_FIELDS_BY_KIND and runs:
            runs[-1][1].append(record)
    if manifest is None or not runs:
        raise TraceError("This trace ran no tree, so there is nothing to replay.")
    return [_replay_run(_remove_timeouts(manifest), *run) for run in runs]


def _replay_run(manifest: Manifest, tree_record: Record, records: list[Record]) -> tuple[ReplayResult, NodeView | None]:
    """Replay a run from its `begin` record. A run that failed or was stopped before that has nothing to replay."""
    recorded_status = next((record["status"] for record in records if record["kind"] == "outcome"), None)
    for index, record in enumerate(records):
        if record["kind"] == "begin":
            return _Replayer(manifest, tree_record, records, index).replay_run(recorded_status)
    if recorded_status in {"failed", "stopped"}:
        return ReplayResult(recorded_status, [], None), None
    return ReplayResult(None, [], "The trace has no record of the tree's start."), None


def _parse_record(record: Record, line_number: int) -> Record:
    """Return `record` with its anchors restored. Raises TraceError if a field that a replay reads is invalid."""
    kind = record["kind"]
    fields = (
        _RUN_FIELDS_BY_KIND[kind] | _TIMING_FIELDS
        if kind in _RUN_FIELDS_BY_KIND
        else _TREE_FIELDS
        if kind == "tree"
        else {}
    )
    message = f"Line {line_number} of this trace is damaged: the field {{}} is missing or invalid."
    for name, field_type in fields.items():
        try:
            _get_adapter(field_type).validate_python(record.get(name))
        except ValidationError:
            raise TraceError(message.format(name)) from None
    try:
        return restore_anchors(deepcopy(record)) if ANCHORS_KEY in record else record
    except (LookupError, TypeError, ValueError):
        raise TraceError(message.format(ANCHORS_KEY)) from None


def _remove_timeouts(manifest: Manifest) -> Manifest:
    """Disable skill timeouts: feedback was downsampled, and the recorded results already include each timeout."""
    timeouts = {"timeout": None, "feedback_timeout": None, "cancel_timeout": math.inf}
    return replace(
        manifest, skills={name: skill.model_copy(update=timeouts) for name, skill in manifest.skills.items()}
    )


class _RecordedReadings(ReadingTracker):
    """Reads `awaited_keys` from the trace, which omits unchanged readings and so cannot be used to derive them."""

    recorded_keys: frozenset[str] = frozenset()

    @property
    def awaited_keys(self) -> Set[str]:
        return self.recorded_keys


class _RecordedClock(LocalClock):
    """Reads `time` from the trace, so that a replay depends on neither its date nor its time zone."""

    recorded_time: Value = UNKNOWN

    def read_time(self) -> tuple[Value, float | None]:
        return self.recorded_time, None


class _ReplayLoop(ControlLoop):
    """Leaves work for a later turn wherever the recorded run did."""

    _robot: RecordedRobot

    def _is_stopping(self) -> bool:
        return self._robot.is_yield_next("stop")

    def _is_input_empty(self) -> bool:
        return super()._is_input_empty() and not self._robot.is_yield_next("input")


class _Replayer:
    """Runs the control loop in the calling thread."""

    def __init__(self, manifest: Manifest, tree_record: Record, records: list[Record], begin_index: int) -> None:
        robot = RecordedRobot(manifest, records[begin_index:], self._apply_record)
        self._readings = _RecordedReadings(manifest, robot.now)
        for record in records[:begin_index]:
            if record["kind"] == "awaiting":
                self._apply_record(record)
        gate = Gate(manifest, robot.now, readings=self._readings, look_up_transform=robot.look_up_transform)
        begin_record = records[begin_index]
        state = decode_values(begin_record, "state")
        for key in manifest.variables_by_key:
            gate.observe_value(key, state.get(key, UNKNOWN), -math.inf)
        merge_poses(gate.poses, begin_record["poses"])
        self._control = _ReplayLoop(manifest, robot, gate)
        library = {name: parse_tree(data) for name, data in tree_record["library"].items()}
        self._run = self._control.create_run(parse_tree(tree_record.get("tree")), tree_record["inputs"], library)
        self._run.polls.is_replay = True
        self._clock = self._run.context.builtins.clock = _RecordedClock(robot)
        self._clock.recorded_time = begin_record.get("time") or UNKNOWN
        self._robot, self._manifest = robot, manifest

    def replay_run(self, recorded_status: RunStatus | None) -> tuple[ReplayResult, NodeView]:
        run, divergence = self._run, None
        try:
            self._control.run_synchronously(run)
            divergence = self._robot.describe_missing_call()
        except ReplayDivergence as error:
            run.context.clear_scopes()
            divergence = str(error)
        if not divergence and recorded_status not in (None, run.status):
            divergence = f"The replay {run.status}, but the recorded run {recorded_status}."
        logger.debug("Replayed a tree: status=%s, divergence=%s", run.status, divergence)
        return ReplayResult(run.status, run.context.calls, divergence), build_view(run.root, is_live=False)

    def _apply_record(self, record: Record) -> None:
        if record["kind"] == "stop":
            self._control.halt_run("stopped", record.get("reason"))
        elif record["kind"] == "awaiting":
            self._readings.recorded_keys = frozenset(record["keys"])
        elif record["kind"] == "setpoint_lost":
            if record["skill"] in self._manifest.capabilities:
                self._control.invalidate_setpoint(record["skill"])
        elif record["kind"] == "subscriber_joined":
            if record["skill"] in self._control.goals.stopped_setpoints:
                self._control.repeat_stop_value(record["skill"])
        elif record["kind"] == "suspend":
            self._control.suspend_run()
        elif record["kind"] == "pause":
            self._control.pause_run()
        elif record["kind"] == "resume":
            self._control.resume_run()
        elif record["kind"] == "poll":
            self._apply_poll(record)
        elif record["kind"] == "state" and record.get("time"):
            self._clock.recorded_time = record["time"]
        elif record["kind"] == "result" and (goal_id := self._robot.goal_ids.get(record["goal"])):
            goals = self._control.goals
            if goal := goals.active.get(goal_id) or goals.unconfirmed.get(goal_id):
                goal.recorded_failure = parse_failure(record)

    def _apply_poll(self, record: Record) -> None:
        poll = self._run.polls.find_poll(*record["index"])
        if poll is None or poll.skill.name != record.get("skill"):
            raise ReplayDivergence(f"The replay does not poll {record.get('skill')}, as the trace does.")
        call: CallRecord | CallRejection
        if diagnostics := tuple(Diagnostic(item["code"], item["message"]) for item in record.get("diagnostics") or ()):
            call = CallRejection(diagnostics, bool(record.get("is_fatal")))
        else:
            call = PollRecord(
                poll.skill.name, record["args"], record["outcome"], record["outputs"], parse_failure(record)
            )
        outputs = coerce_outputs(poll.skill, record["outputs"])
        poll.apply_result(PollResult(call, record["references"], self._robot.now(), outputs))
