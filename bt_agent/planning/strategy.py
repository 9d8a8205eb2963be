"""The base class of the two ways to obtain a plan from a model."""

from abc import ABC, abstractmethod
from functools import cache, cached_property

from bt_agent.llm.client import GenerationContext, LlmClient
from bt_agent.llm.llama_server import Messages
from bt_agent.planning.examples import ProgramExample, build_examples
from bt_agent.planning.functions import FunctionRegistry
from bt_agent.planning.plan import Plan, PlanRequest
from bt_agent.planning.prompt import format_robot, to_turns
from bt_agent.planning.retrieval import Retriever
from bt_agent.planning.verifier import AnswerVerifier, Verdict
from bt_agent.tree.formats.serialiser import serialise_tree


class PlanningStrategy(ABC):
    def __init__(self, model: LlmClient, registry: FunctionRegistry, retriever: Retriever) -> None:
        self.model, self._registry, self._retriever = model, registry, retriever

    @cached_property
    def prefix(self) -> Messages:
        manifest, fixed = self._registry.manifest, self._retriever.fixed
        verifier = AnswerVerifier(self._registry, PlanRequest("", manifest.get_initial_state()))

        @cache
        def is_valid(program: str) -> bool:
            return bool((plan := verifier.verify_answer(program).plan) and plan.tree)

        return self.build_prefix(
            format_robot(manifest, fixed), build_examples(self._registry, fixed.functions, is_valid)
        )

    def format_examples(self, examples: list[ProgramExample]) -> Messages:
        return to_turns((example.goal, self.format_answer(example)) for example in examples)

    @abstractmethod
    def build_prefix(self, robot: str, examples: list[ProgramExample]) -> Messages:
        """Return the messages that precede every goal. `robot` is the robot's description."""

    @abstractmethod
    def format_answer(self, example: ProgramExample) -> str:
        """Return the answer that the model should give to the goal of `example`."""

    @abstractmethod
    def find_plan(self, request: PlanRequest, examples: list[ProgramExample], context: GenerationContext) -> Plan:
        """Return the plan for `request`. `examples` follow the prefix. Raises ModelError if no answer is readable."""


def record_verdict(verdict: Verdict, context: GenerationContext) -> None:
    plan = verdict.plan
    messages = [*map(str, plan.diagnostics if plan else ())] or [*verdict.fix_hints]
    is_accepted = bool(plan and plan.tree and not verdict.fix_hints)
    context.record(
        "verdict", ok=is_accepted, diagnostics=messages, tree=verdict.completed and serialise_tree(verdict.completed)
    )
