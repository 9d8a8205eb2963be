"""An endpoint's strategy: ask for the whole answer under a schema, and again with the errors if it is invalid."""

from contextlib import suppress
from dataclasses import replace

from bt_agent.llm.client import GenerationContext, Prompt
from bt_agent.llm.errors import ModelError, TruncatedResponseError
from bt_agent.llm.llama_server import Messages
from bt_agent.planning.examples import ProgramExample
from bt_agent.planning.narration import format_spoken_response
from bt_agent.planning.notation.answers import ANSWER_SCHEMA, format_answer, parse_answer
from bt_agent.planning.notation.candidate import NotationError
from bt_agent.planning.notation.program import parse_program
from bt_agent.planning.plan import Plan, PlanRequest
from bt_agent.planning.prompt import ANSWER_RULES, PROGRAM_RULES, format_repair_request, format_request
from bt_agent.planning.quantity_checks import find_changed_quantities
from bt_agent.planning.strategy import PlanningStrategy, record_verdict
from bt_agent.planning.verifier import AnswerVerifier, Verdict
from bt_agent.speech.english import expand_identifiers
from bt_agent.tree.nodes import Call, Node

MAX_REPAIRS = 2
MAX_RETRIEVED = 24
_MAX_DOUBTS = 3  # As many as one repair request shows.


class RepairStrategy(PlanningStrategy):
    def build_prefix(self, robot: str, examples: list[ProgramExample]) -> Messages:
        return [("system", f"{PROGRAM_RULES}{ANSWER_RULES}\n\n{robot}"), *self.format_examples(examples)]

    def format_answer(self, example: ProgramExample) -> str:
        candidate = parse_program(example.program, self._registry)
        if candidate.root:
            candidate = replace(candidate, spoken_response=format_spoken_response(candidate.root))
        return format_answer(candidate, example.program, "It was asked for.")

    def find_plan(self, request: PlanRequest, examples: list[ProgramExample], context: GenerationContext) -> Plan:
        """A valid plan that is in doubt is accepted only once the model has been told so, and has kept to it."""
        retrieved = self._retriever.retrieve_selection(request.goal_text, MAX_RETRIEVED)
        turns = [("user", format_request(request, self._registry.manifest, retrieved))]
        with suppress(NotationError):  # An earlier release may have remembered the example.
            turns = [*self.format_examples(examples), *turns]
        texts, raised_doubts, plan = list[str](), set[str](), None
        while len(texts) <= MAX_REPAIRS:
            try:
                text = self.model.generate_response(Prompt(self.prefix, turns, schema=ANSWER_SCHEMA), context).text
            except TruncatedResponseError:
                if not texts:
                    raise
                break
            verdict = AnswerVerifier(self._registry, request).verify_answer(text)
            doubts = self._find_doubts(verdict.written, request, texts) if verdict.written else []
            if doubts := [doubt for doubt in doubts if doubt not in raised_doubts][:_MAX_DOUBTS]:
                raised_doubts.update(doubts)
                question = Plan("NEED_MORE_INFO", None, f"{expand_identifiers(doubts[0])} What should I do?")
                verdict = Verdict(question, (*doubts, "If the answer is right nevertheless, repeat it."))
            record_verdict(verdict, context)
            plan = replace(verdict.plan, is_unsure=bool(verdict.fix_hints)) if verdict.plan else plan
            is_final = not verdict.fix_hints or (text in texts and not doubts)
            texts.append(text)
            if is_final:
                break
            turns = [*turns, ("assistant", text), ("user", format_repair_request(verdict.fix_hints, request))]
        if plan is None:
            raise ModelError(f"The model {self.model.name} returned no plan. Response: {texts[0][:200]!r}")
        return replace(plan, repairs=len(texts) - 1)

    def _find_doubts(self, written: Node, request: PlanRequest, earlier_answers: list[str]) -> list[str]:
        """Return each changed number, and each step that a repair has dropped with nothing in its place."""
        doubts = find_changed_quantities(written, request.goal_text, self._registry)
        with suppress(NotationError):
            first = parse_answer(earlier_answers[0], self._registry).root if earlier_answers else None
            if first and not request.attempts and (kept := _find_targets(written)) < (targets := _find_targets(first)):
                doubts.append(f"The plan leaves out {', '.join(sorted(targets - kept))}.")
        return doubts


def _find_targets(root: Node) -> set[str]:
    return {node.target for node in root.walk_subtree() if isinstance(node, Call)}
