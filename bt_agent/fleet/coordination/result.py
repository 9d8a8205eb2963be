"""The result of a mission, and the serialised progress of its parts."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from bt_agent.diagnostics import Diagnostic
from bt_agent.expressions.values import Value
from bt_agent.fleet.coordination.checkpoint import PartProgress
from bt_agent.fleet.mission import FleetMission
from bt_agent.fleet.transport.messages import FleetStop
from bt_agent.tasks.result import RunStatus


@dataclass(frozen=True)
class MissionResult:
    status: RunStatus
    spoken_response: str
    mission: FleetMission | None = None
    progress: Mapping[str, PartProgress] = field(default_factory=dict)
    diagnostics: tuple[Diagnostic, ...] = ()
    trace: str | None = None
    model_failed: bool = False

    @property
    def ok(self) -> bool:
        return self.status == "succeeded"

    def to_dict(self) -> dict[str, Value]:
        """Return the fields that `fleet run --json` prints."""
        return {
            "status": self.status,
            "spoken_response": self.spoken_response,
            "mission": self.mission.id if self.mission and self.progress else None,
            "parts": serialise_parts(self.mission, self.progress) if self.mission else [],
            "left_out": self.mission.left_out if self.mission else [],
            "ignored": self.mission.ignored if self.mission else [],
            "diagnostics": self.diagnostics,
            "trace": self.trace,
        }


def serialise_parts(mission: FleetMission, progress: Mapping[str, PartProgress]) -> list[dict[str, Value]]:
    """Return each part as plain data. `robot` made its latest attempt, and `trace` is a path on that robot's host."""
    return [
        {
            "name": part.name,
            "goal": part.goal,
            "robot": part_progress.attempt.robot if part_progress.attempt else part.robots[0],
            "approved_robots": part.robots,
            "after": part.after,
            "tree": part.tree_data,
            "status": part_progress.status,
            "note": part_progress.note,
            "trace": part_progress.ending and part_progress.ending.trace,
        }
        for part in mission.parts
        for part_progress in [progress.get(part.name, PartProgress())]
    ]


def summarise_mission(
    mission: FleetMission, progress: Mapping[str, PartProgress], stop: FleetStop | None
) -> MissionResult:
    """Return the mission's result, whose response names every unfinished part."""
    unfinished = {name: part_progress for name, part_progress in progress.items() if part_progress.status != "done"}
    sentences = [f"{len(progress) - len(unfinished)} of {len(progress)} parts are done."]
    for name, part_progress in unfinished.items():
        warning = " Its robot may still be moving." if part_progress.status == "lost" else ""
        sentences.append(f"Part {name} is {part_progress.status}. {part_progress.note}{warning}".strip())
    if stop:
        sentences.insert(0, str(stop))
    status: RunStatus = "stopped" if stop else "failed" if unfinished else "succeeded"
    return MissionResult(status, " ".join(sentences), mission, dict(progress))
