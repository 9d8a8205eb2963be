"""The planner: the model proposes a bounded number of answers, and code completes and verifies them."""

import logging
import threading
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple

from bt_agent.expressions.values import State
from bt_agent.llm.client import DEFAULT_TIMEOUT, GenerationContext, LlmClient, Recorder
from bt_agent.llm.errors import ModelError
from bt_agent.manifest.manifest import Manifest
from bt_agent.planning.classifiers import classify_goal, is_acceptance
from bt_agent.planning.decoding import GuidedStrategy
from bt_agent.planning.examples import ProgramExample
from bt_agent.planning.follow_ups import resolve_follow_up
from bt_agent.planning.functions import FunctionRegistry
from bt_agent.planning.grounding import has_term_from_history
from bt_agent.planning.memory import GoalMemory
from bt_agent.planning.notation.answers import extract_program, parse_answer
from bt_agent.planning.plan import MAX_GOAL_LENGTH, Plan, PlanRequest
from bt_agent.planning.prompt import format_state_changes
from bt_agent.planning.repair import RepairStrategy
from bt_agent.planning.replanning import apply_advice
from bt_agent.planning.retrieval import Retriever
from bt_agent.planning.strategy import PlanningStrategy
from bt_agent.planning.verifier import AnswerVerifier
from bt_agent.safety.validator import validate
from bt_agent.tree.library import Library
from bt_agent.tree.tree import Tree

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

logger = logging.getLogger(__name__)


class _Offer(NamedTuple):
    """An `answer` of `model` to `goal` that was held back, and the `question` that described it."""

    goal: str
    question: str
    answer: str
    model: LlmClient
    is_reusable: bool


class Planner:
    """Plans for one robot. `model` is a chat model or its name; None means BT_AGENT_MODEL, or the embedded one.

    `fallback_model` is asked when `model` is unsure or unreachable.
    """

    def __init__(
        self,
        manifest: Manifest,
        library: Library,
        model: "str | BaseChatModel | LlmClient | None" = None,
        timeout: float = DEFAULT_TIMEOUT,
        *,
        fallback_model: "str | BaseChatModel | LlmClient | None" = None,
    ) -> None:
        self._configure_strategies(manifest, library, model, fallback_model, timeout)

    def apply_manifest(self, manifest: Manifest, library: Library) -> None:
        """Plan for `manifest` and `library` from now on, with the models that are already loaded."""
        fallback_model = self._fallback_strategy.model if self._fallback_strategy else None
        self._configure_strategies(manifest, library, self.model, fallback_model, self.model.timeout)

    def _configure_strategies(
        self,
        manifest: Manifest,
        library: Library,
        model: "str | BaseChatModel | LlmClient | None",
        fallback_model: "str | BaseChatModel | LlmClient | None",
        timeout: float,
    ) -> None:
        self.manifest, self.library = manifest, library
        self._registry = FunctionRegistry(manifest, library)
        self._retriever, self._memory = Retriever(self._registry), GoalMemory(self._registry)
        self._strategy = self._create_strategy(model, timeout)
        self._fallback_strategy = self._create_strategy(fallback_model, timeout) if fallback_model else None
        self.model = self._strategy.model
        self._last_offer: _Offer | None = None

    def load_model(self) -> None:
        """Load the model and prefill the prompt prefix now, rather than at the first goal."""
        self._retriever.build_indexes()
        self.model.prepare_model(self._strategy.prefix)

    def plan_goal(self, request: PlanRequest, record: Recorder, cancelled: threading.Event) -> Plan:
        """Return a validated tree, a question or a refusal for `request`.

        Raises ModelError if the model returns no usable response, and PlanningCancelledError once `cancelled` is set.
        """
        if not request.goal_text.strip():
            return Plan("NEED_MORE_INFO", None, "What should I do?")
        if (length := len(request.goal_text)) > MAX_GOAL_LENGTH:
            reason = f"goal has {length:,} characters; the maximum is {MAX_GOAL_LENGTH:,}."
            return Plan("REFUSE", None, f"{reason} Split it into several goals.")
        if plan := (
            self._apply_advice(request) or self._recall_plan(request) or self._confirm_offer(request, record, cancelled)
        ):
            return plan
        try:
            plan = self._ask_model(self._strategy, request, record, cancelled)
        except ModelError as error:
            if not self._fallback_strategy:
                raise
            logger.warning("%s Asking the fallback model.", error)
            return self._ask_model(self._fallback_strategy, request, record, cancelled)
        if not (plan.is_unsure and self._fallback_strategy):
            return plan
        try:
            return _add_costs(self._ask_model(self._fallback_strategy, request, record, cancelled), plan)
        except ModelError as error:
            logger.warning("%s", error)
            return plan

    def record_outcome(self, goal: str, plan: Plan, is_confirmed: bool) -> None:
        """Remember `plan` for `goal` if it was approved and succeeded (`is_confirmed`), or else forget the goal."""
        if not is_confirmed:
            self._memory.delete_answer(goal)
        elif plan.answer and not plan.is_remembered:
            self._memory.store_answer(goal, plan.answer)

    def _create_strategy(self, model: "str | BaseChatModel | LlmClient | None", timeout: float) -> PlanningStrategy:
        client = model if isinstance(model, LlmClient) else LlmClient(model, timeout)
        return (GuidedStrategy if client.is_embedded else RepairStrategy)(client, self._registry, self._retriever)

    def _apply_advice(self, request: PlanRequest) -> Plan | None:
        if not (request.attempts and (root := apply_advice(request.attempts, self.manifest))):
            return None
        report = validate(Tree(root), self.manifest, self.library, request.state)
        return (
            Plan("EXECUTE", Tree(root), "I will try again as the robot suggests.", report.diagnostics)
            if report.ok
            else None
        )

    def _recall_plan(self, request: PlanRequest) -> Plan | None:
        """Return the stored or remembered answer, completed and validated from the current state, if that succeeds."""
        answer = request.stored_answer or (request.uses_memory and self._memory.get_answer(request.goal))
        if request.has_context or not answer:
            return None
        plan = AnswerVerifier(self._registry, request).verify_answer(answer).plan
        logger.info("The goal is remembered: status=%s", plan and plan.status)
        return replace(plan, is_remembered=True) if plan and plan.tree else None

    def _confirm_offer(self, request: PlanRequest, record: Recorder, cancelled: threading.Event) -> Plan | None:
        """Return the plan that the last question offered, if the user's reply accepts it and it is still valid."""
        if request.attempts or not ((offer := self._last_offer) and request.dialogue):
            return None
        (question, reply), context = request.dialogue[-1], GenerationContext(record, cancelled, offer.model.timeout)
        if (request.goal, question) != (offer.goal, offer.question) or not is_acceptance(reply, offer.model, context):
            return None
        plan = AnswerVerifier(self._registry, request).verify_answer(offer.answer).plan
        return plan and replace(plan, answer=offer.answer if offer.is_reusable else "")

    def _ask_model(
        self, strategy: PlanningStrategy, request: PlanRequest, record: Recorder, cancelled: threading.Event
    ) -> Plan:
        """Ask first without the state, so that the answer holds in any state. If that gives no plan, ask with it."""
        model, context = strategy.model, GenerationContext(record, cancelled, strategy.model.timeout)
        get_labels = cache(partial(classify_goal, request.goal, model, context))
        if model.is_embedded and request.history:  # It plans from a follow-up's rewrite, and never sees the history.
            text = resolve_follow_up(request, self._registry, model, context) if "followup" in get_labels() else ""
            request = replace(request, history=(), rewritten_goal=text)
        request, examples = replace(request, shows_state=bool(request.attempts)), self._find_examples(request)
        plan = strategy.find_plan(request, examples, context)
        if (plan.is_unsure or plan.status == "NEED_MORE_INFO") and not (plan.offered_answer or request.attempts):
            if model.is_embedded and not request.dialogue and "question" in get_labels():
                plan = _add_costs(Plan("ANSWER", None, ""), plan)
            elif self._has_changed_beliefs(request.state):
                request = replace(request, shows_state=True)
                plan = _add_costs(strategy.find_plan(request, examples, context), plan)
        logger.info("Planned: status=%s repairs=%d output_tokens=%d", plan.status, plan.repairs, context.output_tokens)
        is_reusable = not (request.has_context or self._may_use_history(request, plan))
        if plan.offered_answer:
            self._last_offer = _Offer(request.goal, plan.spoken_response, plan.offered_answer, model, is_reusable)
        return replace(plan, output_tokens=context.output_tokens, answer=plan.answer if is_reusable else "")

    def _find_examples(self, request: PlanRequest) -> list[ProgramExample]:
        """Return the remembered goal that is most like that of `request`, if there is one."""
        similar = self._memory.find_similar_goal(request.resolved_goal) if request.uses_memory else None
        program = similar and extract_program(similar[1])
        return [ProgramExample(similar[0], program)] if similar and program else []

    def _has_changed_beliefs(self, state: State) -> bool:
        beliefs = {key: value for key, value in state.items() if key not in self.manifest.sensed_keys}
        return bool(format_state_changes(self.manifest.get_initial_state() | beliefs, self.manifest))

    def _may_use_history(self, request: PlanRequest, plan: Plan) -> bool:
        root = parse_answer(plan.answer, self._registry).root if request.history and plan.tree else None
        return bool(root and has_term_from_history(root, request, self._registry))


def _add_costs(plan: Plan, earlier: Plan) -> Plan:
    return replace(
        plan, repairs=plan.repairs + earlier.repairs, output_tokens=plan.output_tokens + earlier.output_tokens
    )
