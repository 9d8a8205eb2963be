"""Answer a question: the model chooses the tools, code runs them, and the model phrases their results.

No prompt that chooses a tool has a result in it, so text from the robot cannot select a call.
"""

import json
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from bt_agent.answers import prompt
from bt_agent.answers.catalogue import NameCatalogue
from bt_agent.answers.context import ReadContext
from bt_agent.answers.grounding import is_grounded
from bt_agent.answers.prompt import ToolCall
from bt_agent.answers.ranking import fit_lines
from bt_agent.answers.retrieval import find_related_lines, read_overviews
from bt_agent.answers.tools import MAX_RESULT_LENGTH, TOOLS, ToolResult
from bt_agent.diagnostics import AgentError
from bt_agent.llm.client import LINE_GRAMMAR, GenerationContext, LlmClient, Prompt
from bt_agent.llm.errors import ModelError, TruncatedResponseError
from bt_agent.text import to_printable

UNKNOWN_ANSWER = "I do not know."
QUOTATION_PREFIX = "I read this: "
MAX_ANSWER_LENGTH = 1000
_MAX_SENTENCE_TOKENS = 80


class _Budget(NamedTuple):
    name_count: int  # Of each tool, in the prefix.
    call_count: int
    result_length: int  # Of each call, in characters.


_EMBEDDED_BUDGET, _ENDPOINT_BUDGET = _Budget(40, 2, 400), _Budget(300, 4, MAX_RESULT_LENGTH)


@dataclass(frozen=True, slots=True)
class Answer:
    """`sources` names the tools whose results the model was given."""

    text: str
    sources: tuple[str, ...] = ()

    @property
    def is_known(self) -> bool:
        return not self.text.startswith(UNKNOWN_ANSWER.rstrip("."))


class Answerer:
    """Answers one `question`."""

    def __init__(self, question: str, context: ReadContext, model: LlmClient, generation: GenerationContext) -> None:
        self._question, self._context, self._model, self._generation = question, context, model, generation
        self._budget = budget = _EMBEDDED_BUDGET if model.is_embedded else _ENDPOINT_BUDGET
        self._catalogue = catalogue = NameCatalogue(context, question, budget.name_count)
        self._prefix = prompt.build_prefix(catalogue.fixed_text, budget.call_count, uses_json=not model.is_embedded)
        self._question_turn = ("user", prompt.format_question(to_printable(question), catalogue.retrieved_text))
        self._calls: list[ToolCall] = []  # Those that have run.

    def find_answer(self) -> Answer:
        """The embedded model also gets any tool's lines that match the question, and may choose its tools twice.

        Raises ModelError if the model gives no usable response, and PlanningCancelledError if it is cancelled.
        """
        if not self._model.is_embedded:
            return self._attempt_answer(dict)
        with ThreadPoolExecutor(1, "bt_agent overviews") as thread_pool:  # It reads while the model chooses.
            get_overviews = thread_pool.submit(read_overviews, self._context, self._question).result
            if (answer := self._attempt_answer(get_overviews)).is_known or not answer.sources:
                return answer
        retry = self._attempt_answer(get_overviews)
        return retry if retry.is_known else Answer(answer.text, tuple(dict.fromkeys(answer.sources + retry.sources)))

    def _attempt_answer(self, get_overviews: Callable[[], dict[str, ToolResult]]) -> Answer:
        model, budget = self._model, self._budget
        grammar = prompt.build_call_grammar(self._catalogue.names, budget.call_count, self._calls)
        request = Prompt(self._prefix, [self._question_turn], grammar, prompt.CALLS_SCHEMA)
        choice = model.generate_response(request, self._generation).text
        calls = prompt.parse_calls(choice) if model.is_embedded else _parse_json_calls(choice, model.name)
        overviews, results, errors = get_overviews(), list[ToolResult](), list[str]()
        for call in list(dict.fromkeys(calls))[: budget.call_count]:
            try:
                results.append(self._run_call(call, overviews))
                self._generation.record("tool", **call._asdict(), text=results[-1].text)
            except AgentError as error:
                errors.append(to_printable(error)[: budget.result_length])
                self._generation.record("tool", **call._asdict(), error=errors[-1])
        if not results:
            return Answer(" ".join([UNKNOWN_ANSWER, *errors]))
        for name, related in find_related_lines(overviews, results, self._question).items() if overviews else ():
            results.append(related)
            self._generation.record("tool", **ToolCall(name)._asdict(), text=related.text)
        evidence = "\n".join([*(result.text for result in results), *errors])
        sentence = self._phrase_evidence(choice, evidence, tuple(result.image for result in results if result.image))
        sources = tuple(dict.fromkeys(result.source for result in results))
        return Answer(to_printable(sentence or QUOTATION_PREFIX + evidence)[:MAX_ANSWER_LENGTH], sources)

    def _run_call(self, call: ToolCall, overviews: Mapping[str, ToolResult]) -> ToolResult:
        self._calls.append(call)
        if call.tool == "camera" and self._model.is_embedded:
            raise AgentError("The embedded model takes no images. Use --model with an endpoint that does.")
        if not call.name and (overview := overviews.get(call.tool)):
            return replace(
                overview, text=fit_lines(overview.text.split("\n"), self._question, self._budget.result_length)
            )
        tool = TOOLS[call.tool]
        args = {"query": self._question} | ({"name": call.name} if tool.list_names else {})
        return tool.call(self._context, args, self._budget.result_length)

    def _phrase_evidence(self, choice: str, evidence: str, images: tuple[bytes, ...]) -> str | None:
        """Return the model's sentence, or None if it is truncated, or if the embedded model's is not grounded."""
        turns = [self._question_turn, ("assistant", choice), ("user", prompt.format_result(evidence))]
        request = Prompt(self._prefix, turns, LINE_GRAMMAR, max_tokens=_MAX_SENTENCE_TOKENS, images=images)
        try:
            sentence = _strip_reasoning(self._model.generate_response(request, self._generation).text)
        except TruncatedResponseError:
            return None
        return (
            sentence if not self._model.is_embedded or is_grounded(sentence, f"{self._question} {evidence}") else None
        )


def _strip_reasoning(text: str) -> str:
    return text.rpartition("</think>")[2].strip()


def _parse_json_calls(text: str, model_name: str) -> list[ToolCall]:
    text = _strip_reasoning(text)
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        calls = json.loads(text[text.index("{") : text.rindex("}") + 1])["calls"]
        return [
            ToolCall(TOOLS[each["tool"]].name, str(each.get("name") or ""))
            for each in calls
            if each["tool"] != prompt.NO_TOOL
        ]
    raise ModelError(f"The model {model_name} did not name a valid tool: {text[:200]!r}")
