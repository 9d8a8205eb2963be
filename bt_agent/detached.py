"""Answer a question about a real robot with no `Agent`, which would take its lock and could send stop values."""

from contextlib import closing
from typing import Any

from bt_agent.answers.context import ReadContext
from bt_agent.answers.run_tools import find_runs
from bt_agent.execution.stop_latch import StopLatch
from bt_agent.introspection.state import read_sensed_state
from bt_agent.manifest.manifest import Manifest
from bt_agent.queue.store import read_missions
from bt_agent.safety.state_store import get_state_path, read_saved_state
from bt_agent.tasks.answering import AnswerService, describe_activity
from bt_agent.tasks.model_settings import ModelSettings
from bt_agent.tasks.result import RunResult


def answer_detached(
    question: str, manifest: Manifest, backend: str, models: ModelSettings, **options: Any
) -> RunResult:
    """Read the graph, and the files that the robot's agent saves. `options` are those of `open_graph_reader`."""
    with closing(AnswerService(backend, models.create_clients, **options)) as service:
        assert service.connect_graph
        graph = service.connect_graph().reader

        def describe_saved_activity() -> str:
            stops = StopLatch(get_state_path(manifest, graph.address).with_suffix(".stop"), persist=False).requests
            goals = [run.goal for run in find_runs(context) if run.is_open]
            return describe_activity(stops[-1].reason if stops else None, False, goals)

        context = ReadContext(
            manifest,
            backend,
            lambda: {
                **read_saved_state(manifest, graph.address).get_believed_state(manifest),
                **read_sensed_state(graph, manifest),
            },
            describe_saved_activity,
            lambda limit: [mission.to_dict() for mission in read_missions(manifest, graph.address, limit)],
            service.connect_graph,
        )
        return service.answer_question(question, context, None)
