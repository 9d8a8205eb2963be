"""The public API for a fleet."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from bt_agent.diagnostics import AgentError, format_list
from bt_agent.fleet.coordination.checkpoint import Checkpoint, PartProgress, find_checkpoint
from bt_agent.fleet.coordination.coordinator import FleetCoordinator
from bt_agent.fleet.coordination.result import MissionResult
from bt_agent.fleet.graph import FleetSettings, MissionGraph, MissionState
from bt_agent.fleet.mission import FleetMission, Outline
from bt_agent.fleet.transport.messages import DEFAULT_LEASE, MAX_LEASE, MIN_LEASE
from bt_agent.llm.errors import ModelError, PlanningCancelledError
from bt_agent.tasks.process_hooks import register_stop_hook
from bt_agent.tasks.rclpy_signals import replace_rclpy_handlers
from bt_agent.tasks.stop_words import has_stop_prefix, normalise_command
from bt_agent.traces import Trace

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

MAX_MISSION_CHARACTERS = 2000


def can_auto_approve(mission: FleetMission) -> bool:
    """Return whether `mission` needs no operator: every robot is simulated, and it has no discrepancies."""
    return mission.simulated and not mission.left_out


class Fleet:
    """Plans and executes one mission at a time. `stop` is thread-safe, and a stopped Fleet accepts no more missions."""

    def __init__(
        self,
        *,
        robots: Sequence[str] = (),
        approve: Callable[[FleetMission], bool] = can_auto_approve,
        model: "str | BaseChatModel | None" = None,
        model_timeout: float | None = None,
        model_options: Mapping[str, Any] | None = None,
        fallback_model: "str | BaseChatModel | None" = None,
        lease: float = DEFAULT_LEASE,
        reassign: bool = True,
        who: str | None = None,
        on_record: Callable[[Mapping[str, Any]], None] = lambda _: None,
    ) -> None:
        if not MIN_LEASE <= lease <= MAX_LEASE:
            raise AgentError(f"lease is {lease}; it must be from {MIN_LEASE:g} to {MAX_LEASE:g} seconds.")
        self._settings = FleetSettings(
            approve, lease, robots, reassign, model, model_timeout, model_options, fallback_model
        )
        self._on_record = on_record
        self._exit_stack = ExitStack()
        self.coordinator = self._exit_stack.enter_context(closing(FleetCoordinator(who)))
        replace_rclpy_handlers()
        self._exit_stack.enter_context(register_stop_hook(self.coordinator.interrupt_and_wait))

    def run(self, mission: str | Outline) -> MissionResult:
        """Execute a natural-language `mission`, or one from `load_outline`. A stop request needs no model."""
        if isinstance(mission, Outline):
            return self._run_with_trace(MissionState(mission.goal, mission))
        if not 0 < (length := len(mission.strip())) <= MAX_MISSION_CHARACTERS:
            raise AgentError(f"mission has {length:,} characters; it must have from 1 to {MAX_MISSION_CHARACTERS:,}.")
        if normalise_command(mission) == "stop" or (has_stop_prefix(mission) and self.coordinator.has_busy_robot()):
            robots = self.coordinator.stop_robots("asked to stop")
            confirmed = [name for name, robot in robots.items() if robot.report.is_stop_confirmed]
            message = f"The stop was confirmed by {format_list(confirmed) or 'no robot'}."
            if unconfirmed := format_list(name for name in robots if name not in confirmed):
                message += f" These may still be moving: {unconfirmed}."
            return MissionResult("stopped", message)
        return self._run_with_trace(MissionState(mission.encode(errors="replace").decode()))

    def resume(
        self, mission_id: str | None = None, *, done: Collection[str] = (), retry: Collection[str] = ()
    ) -> MissionResult:
        """Continue a mission, by default the latest. `done` and `retry` name lost or held parts to override."""
        with closing(Checkpoint(find_checkpoint(mission_id))) as checkpoint:
            blocked = [name for name, progress in checkpoint.progress.items() if progress.status in {"lost", "held"}]
            if invalid := [name for name in (*done, *retry) if name not in blocked or (name in done and name in retry)]:
                hint = f"Lost or held parts: {format_list(blocked) or 'none'}."
                raise AgentError(
                    f"Part {invalid[0]}: only a lost or held part can be done or retried, not both. {hint}"
                )
            for name in blocked:
                if checkpoint.progress[name].attempt is None:  # It was never sent, and its robot may have returned.
                    checkpoint.update_part(name, PartProgress())
            for name in done:
                checkpoint.update_part(
                    name, PartProgress(status="done", note=f"{self.coordinator.who} marked it as done.")
                )
            for name in retry:
                checkpoint.update_part(name, PartProgress(note=f"{self.coordinator.who} requested a retry."))
            return self._run_with_trace(
                MissionState(checkpoint.mission.goal, checkpoint=checkpoint), done=[*done], retry=[*retry]
            )

    def stop(self, reason: str = "asked to stop") -> None:
        """Stop every robot. Does not block."""
        self.coordinator.broadcast_stop(reason)

    def close(self) -> None:
        self._exit_stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run_with_trace(self, state: MissionState, **start_fields: Any) -> MissionResult:
        def emit_record(kind: str, /, **fields: Any) -> None:
            trace.write_record(kind, **fields)
            self._on_record({"kind": kind, **fields})

        with closing(Trace()) as trace:
            emit_record("start", who=self.coordinator.who, goal=state.goal, backend="fleet", **start_fields)
            try:
                result = MissionGraph(self.coordinator, self._settings, emit_record).run_mission(state)
            except PlanningCancelledError:
                result = MissionResult("stopped", f"{self.coordinator.halted_by} Nothing was sent.")
            except ModelError as error:
                result = MissionResult("failed", str(error), model_failed=True)
            except (AgentError, OSError) as error:
                emit_record("end", status="failed", spoken_response=str(error))
                raise
            emit_record("end", status=result.status, spoken_response=result.spoken_response)
        return replace(result, trace=str(trace.path))
