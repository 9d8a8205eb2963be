"""The models of a fleet, and the planners that its missions share."""

import logging
import threading
from collections.abc import Mapping
from contextlib import suppress

from bt_agent.fleet.mission import Outline
from bt_agent.fleet.planning.allocation import allocate_robots
from bt_agent.fleet.planning.decomposition import decompose_mission
from bt_agent.fleet.registry import RobotInstance, RobotType
from bt_agent.llm.client import GenerationContext, LlmClient, Recorder
from bt_agent.llm.errors import ModelError
from bt_agent.planning.planner import Planner

logger = logging.getLogger(__name__)


class MissionPlanner:
    """Asks `fallback_model` when `model` is unreachable, or its outline has discrepancies."""

    def __init__(self, model: LlmClient, fallback_model: LlmClient | None) -> None:
        self._model, self._fallback_model = model, fallback_model
        self._planners: dict[RobotType, Planner] = {}

    def decompose_goal(
        self, goal: str, robots: Mapping[str, RobotInstance], record: Recorder, cancelled: threading.Event
    ) -> Outline:
        """Return an outline of `goal`. Raises UnclearMissionError, or ModelError if no model gives one."""
        outline = None
        for model in filter(None, (self._model, self._fallback_model)):
            try:
                outline = decompose_mission(goal, robots, model, GenerationContext(record, cancelled, model.timeout))
            except ModelError as error:
                if not outline and model is (self._fallback_model or self._model):
                    raise
                logger.warning("%s", error)
            if outline and not outline.left_out:
                break
        assert outline
        return outline

    def allocate_tasks(
        self, outline: Outline, robots: Mapping[str, RobotInstance], record: Recorder, cancelled: threading.Event
    ) -> Outline:
        """Add the model's preferred robots. If no model responds, `build_mission` allocates by load."""
        for model in filter(None, (self._model, self._fallback_model)):
            with suppress(ModelError):
                return allocate_robots(outline, robots, model, GenerationContext(record, cancelled, model.timeout))
        return outline

    def get_planner(self, robot_type: RobotType) -> Planner:
        if robot_type not in self._planners:
            self._planners[robot_type] = Planner(
                robot_type.manifest, robot_type.library, self._model, fallback_model=self._fallback_model
            )
        return self._planners[robot_type]
