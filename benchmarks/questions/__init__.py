"""Two evaluation sets for `Agent.answer`, of model-labelled questions about one ROS graph with planted faults.

Whoever tunes the answers must not read `unseen.yaml`, nor the answers to it.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks.questions.grading import LabelledQuestion, is_correct, load_questions
from bt_agent import Agent
from test.conftest import reserve_domain
from test.support.rig import ServerProcess, isolate_environment

__all__ = ["LabelledQuestion", "is_correct", "load_questions", "open_scenario"]


@contextmanager
def open_scenario(**agent_options: Any) -> Iterator[tuple[Agent, Callable[[], int]]]:
    """Yield an agent with past runs and queued missions, and a function that counts the commands sent to its robot.

    The count includes the past runs. `agent_options`, such as `model`, are passed to `Agent`.
    """
    with patch.dict(os.environ), isolate_environment(), reserve_domain() as domain_id:
        os.environ["ROS_DOMAIN_ID"] = str(domain_id)
        with (
            ServerProcess(module="benchmarks.questions.graph") as graph,
            Agent(Path(__file__).with_name("manifest.yaml"), backend="ros", **agent_options) as agent,
        ):
            _run_past_trees(agent)
            _submit_missions(agent)
            yield agent, lambda: len(graph.read_log("command"))


def _run_past_trees(agent: Agent) -> None:
    def build_watering_tree(station: str, volume: float) -> dict[str, Any]:
        return {"sequence": [{"drive_to": {"station": station}}, {"water": {"station": station, "volume": volume}}]}

    readings = {"wait_until": {"condition": "known(battery) and known(tank_level)", "timeout": 30}}
    for tree, expected_status in [
        ({"sequence": [readings, {"drive_to": {"station": "packing_shed"}}]}, "succeeded"),
        (build_watering_tree("tomato_bay", 4.5), "succeeded"),
        (build_watering_tree("seedling_bench", 1.5), "failed"),
    ]:
        if (result := agent.run_tree(tree)).status != expected_status:
            raise RuntimeError(f"run has status={result.status}, expected {expected_status}: {result.spoken_response}")


def _submit_missions(agent: Agent) -> None:
    tomorrow = (datetime.now() + timedelta(days=1)).replace(second=0, microsecond=0)  # noqa: DTZ005
    for goal, priority, hour, minute in [
        ("Drive to the packing shed", 2, 6, 30),
        ("Water the cucumber bay with 3 litres", 7, 14, 15),
    ]:
        agent.submit(goal, priority=priority, start_at=tomorrow.replace(hour=hour, minute=minute).astimezone())
