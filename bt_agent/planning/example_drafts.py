"""Draft the `examples` of a manifest's skills: code samples each call, and a model writes a goal for it."""

import logging
import re
import threading
from collections.abc import Iterator
from itertools import islice

from bt_agent.expressions.validation import ValueValidator
from bt_agent.expressions.values import is_number
from bt_agent.llm.client import GenerationContext, LlmClient, Prompt
from bt_agent.llm.errors import ModelError, TruncatedResponseError
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import Example
from bt_agent.planning.functions import Function, FunctionRegistry
from bt_agent.planning.matching import has_similar_word, split_words
from bt_agent.planning.plan import PlanRequest
from bt_agent.planning.samples import CallSampler, SampledCall
from bt_agent.planning.verifier import AnswerVerifier

logger = logging.getLogger(__name__)

MAX_DRAFT_LENGTH = 200
_SAMPLES_PER_DRAFT, _PROMPTS_PER_DRAFT = 10, 3
# These depend on the state before the call, which an example does not give.
_STATE_CODES = {"precondition_unmet", "rule_violated", "stale_state"}
_STYLES = ("a short order", "a polite request", "a casual spoken order")
_GRAMMAR = rf'root ::= [^\n"(]{{2,{MAX_DRAFT_LENGTH}}}'
_NUMBER = re.compile(r"(?<![\w.])-?\d+(?:\.\d+)?")
_REQUEST = "Skill: {description}\nCall: {code}\nMeaning: {phrase}\nStyle: {style}"
_PREFIX = (
    (
        "system",
        (
            "Write what a person would say to a robot to make it do exactly the given call, and nothing more. "
            "Mention every argument, with numbers in digits. Use no code. Answer with that one sentence."
        ),
    ),
    (
        "user",
        "Skill: Water a plant.\nCall: water(plant='fern', ml=80)\nMeaning: water the fern, 80 ml\nStyle: an order",
    ),
    ("assistant", "Give the fern 80 ml of water"),
    ("user", "Skill: Sound the horn.\nCall: honk()\nMeaning: sound the horn\nStyle: a polite request"),
    ("assistant", "Could you sound your horn, please?"),
)


class ExampleDrafter:
    """Drafts examples for the skills of `manifest` with `model`, or with `fallback_model` once `model` has failed."""

    def __init__(self, manifest: Manifest, model: LlmClient, fallback_model: LlmClient | None = None) -> None:
        self._manifest, self._model, self._fallback_model = manifest, model, fallback_model
        self._registry = FunctionRegistry(manifest, {})
        self._sampler = CallSampler(self._registry)

    def draft_examples(self, skill: str, count: int) -> list[Example]:
        """Return at most `count` examples whose goals `skill` does not have yet. Raises ModelError."""
        function = self._registry.get_function(skill)
        assert function, skill
        known_goals = {example.goal.casefold() for example in function.examples}
        drafts: list[Example] = []
        calls = islice(self._iter_valid_calls(function, count * _SAMPLES_PER_DRAFT), count * _PROMPTS_PER_DRAFT)
        for index, call in enumerate(calls):
            goal = self._request_goal(call, _STYLES[index % len(_STYLES)])
            if goal.casefold() in known_goals or not self._is_goal_consistent(goal, call):
                logger.info("Discarded the goal %r for %s", goal, call.code)
                continue
            known_goals.add(goal.casefold())
            drafts.append(Example(goal=goal, inputs=call.args))
            if len(drafts) == count:
                break
        return drafts

    def _iter_valid_calls(self, function: Function, sample_count: int) -> Iterator[SampledCall]:
        """Yield the samples that pass the manifest loader's check of an example, and the tree validator."""
        verifier = AnswerVerifier(self._registry, PlanRequest("", self._manifest.get_initial_state()))
        for _ in range(sample_count):
            call, validator = self._sampler.sample_call(function), ValueValidator()
            validator.validate_fields(call.args, function.inputs)
            plan = verifier.verify_answer(call.code).plan
            diagnostics = [*validator.diagnostics, *(plan.diagnostics if plan else ())]
            errors = [item for item in diagnostics if item.severity == "error" and item.code not in _STATE_CODES]
            if plan and not errors:
                yield call
            else:
                logger.info("Discarded the call %s: %s", call.code, "; ".join(map(str, errors)))

    def _request_goal(self, call: SampledCall, style: str) -> str:
        """Return the last line of the model's response, which follows any reasoning. It is empty if truncated."""
        description = call.function.description or call.function.target
        request = _REQUEST.format(description=description, code=call.code, phrase=call.phrase, style=style)
        context = GenerationContext(lambda *_, **__: None, threading.Event(), self._model.timeout)
        try:
            response = self._model.generate_response(Prompt(_PREFIX, [("user", request)], _GRAMMAR), context)
        except TruncatedResponseError:
            return ""
        except ModelError as error:
            if not self._fallback_model:
                raise
            logger.warning("%s Asking the fallback model.", error)
            self._model, self._fallback_model = self._fallback_model, None
            return self._request_goal(call, style)
        line = response.text.strip().rpartition("\n")[2].strip()
        return line[1:-1] if line.count('"') == 2 and line[0] == line[-1] == '"' else line

    def _is_goal_consistent(self, goal: str, call: SampledCall) -> bool:
        """Return whether `goal` is prose that mentions each argument of `call` that is a text or a number."""
        words, numbers = split_words(goal), set(map(float, _NUMBER.findall(goal)))
        if not words or len(goal) > MAX_DRAFT_LENGTH or f"{call.function.name}(" in goal:
            return False
        for name, value in call.args.items():
            if is_number(value) and value not in numbers:
                return False
            if isinstance(value, str):
                members = call.function.inputs[name].members
                names = [value, *(alias for alias, member in members.items() if member.name == value)]
                if not any(all(has_similar_word(word, words) for word in split_words(text)) for text in names):
                    return False
        return True
