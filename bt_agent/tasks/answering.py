"""Run a question as a traced request, and own the connection to the graph that its tools read."""

import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from threading import Event, Lock
from typing import TYPE_CHECKING, Any

from bt_agent.answers.context import LiveGraph, ReadContext
from bt_agent.diagnostics import AgentError
from bt_agent.home import get_home_directory, get_user_name
from bt_agent.introspection.connect import GRAPH_BACKENDS, open_graph_reader
from bt_agent.introspection.rosout import buffer_rosout
from bt_agent.llm.errors import ModelError, PlanningCancelledError
from bt_agent.tasks.result import RunResult
from bt_agent.traces import Trace

if TYPE_CHECKING:
    from bt_agent.llm.client import LlmClient, Recorder

logger = logging.getLogger(__name__)

MAX_QUESTION_LENGTH = 1000


class AnswerService:
    """`list_models` returns the model and any fallback. `reader_options` are those of `open_graph_reader`."""

    def __init__(self, backend: str, list_models: "Callable[[], Sequence[LlmClient]]", **reader_options: Any) -> None:
        self._backend, self._list_models, self._reader_options = backend, list_models, reader_options
        self.connect_graph = self._connect_graph if backend in GRAPH_BACKENDS else None
        self._graph: LiveGraph | None = None
        self._exit_stack, self._closed = ExitStack(), Event()
        self._connection_lock, self._question_lock = Lock(), Lock()

    def answer_question(self, question: str, context: ReadContext, who: str | None) -> RunResult:
        """Answer outside any task. The trace has its own directory, so questions cannot evict the traces of runs."""
        if not 0 < len(question.strip()) <= MAX_QUESTION_LENGTH:
            raise AgentError(
                f"question has {len(question.strip()):,} characters; expected 1 to {MAX_QUESTION_LENGTH:,}."
            )
        with closing(Trace(get_home_directory() / "answers")) as trace:
            trace.write_record("start", who=who or get_user_name(), goal=question, backend=self._backend)
            result = self.generate_result(question, context, trace.write_record, self._closed)
            trace.write_record(
                "end", status=result.status, spoken_response=result.spoken_response, sources=result.sources
            )
        return replace(result, trace=str(trace.path), backend=self._backend)

    def generate_result(self, question: str, context: ReadContext, record: "Recorder", cancelled: Event) -> RunResult:
        """Ask each model in turn, until one knows the answer."""
        from bt_agent.answers.answerer import Answerer
        from bt_agent.llm.client import GenerationContext

        results = []
        with self._question_lock:
            for model in self._list_models():
                generation = GenerationContext(record, cancelled, model.timeout)
                try:
                    answer = Answerer(question[:MAX_QUESTION_LENGTH], context, model, generation).find_answer()
                except PlanningCancelledError:
                    return RunResult("stopped", "The question was cancelled.")
                except ModelError as error:
                    logger.info("%s", error)
                    record("model_failed", message=str(error))
                    results.append(RunResult("failed", str(error), model_failed=True))
                    continue
                result = RunResult(
                    "answered", answer.text, output_tokens=generation.output_tokens, sources=answer.sources
                )
                if answer.is_known:
                    return result
                results.insert(0, result)
        return results[0]

    def close(self) -> None:
        """Cancel the questions in progress, and disconnect."""
        self._closed.set()
        with self._question_lock, self._connection_lock:
            self._exit_stack.close()

    def _connect_graph(self) -> LiveGraph:
        """Connect on first use. The /rosout buffer fills from then on."""
        with self._connection_lock:
            if self._closed.is_set():
                raise AgentError("The agent is closed.")
            if self._graph is None:
                with ExitStack() as stack:
                    reader = stack.enter_context(open_graph_reader(self._backend, **self._reader_options))
                    self._graph = LiveGraph(reader, stack.enter_context(buffer_rosout(reader)), set())
                    self._exit_stack = stack.pop_all()
            return self._graph


def describe_activity(stop_reason: str | None, is_paused: bool, goals: Sequence[str | None]) -> str:
    """Describe an agent that is executing `goals`, in which None is an authored tree."""
    if stop_reason is not None:
        return f"The agent is stopped until it is reset: {stop_reason!r}."
    task = f"working on {repr(goals[0]) if goals[0] else 'an authored tree'}" if goals else "idle"
    return f"The agent is {'paused, and was ' * is_paused}{task}."
