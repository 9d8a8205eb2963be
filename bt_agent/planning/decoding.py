"""The embedded model's strategy: decoding under a grammar, guided by the validator.

Each statement is verified as it ends. After an invalid one, decoding continues from the next likeliest token in it.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from bt_agent.llm.client import GenerationContext, LlmClient, Prompt, Token
from bt_agent.llm.errors import TruncatedResponseError
from bt_agent.llm.llama_server import Messages
from bt_agent.planning import demonstration
from bt_agent.planning.checks import find_hold_reason
from bt_agent.planning.examples import ProgramExample
from bt_agent.planning.functions import Function, FunctionRegistry
from bt_agent.planning.matching import split_words
from bt_agent.planning.narration import describe_plan
from bt_agent.planning.notation.candidate import DECLINE_FUNCTIONS
from bt_agent.planning.notation.grammar import build_grammar
from bt_agent.planning.plan import Plan, PlanRequest
from bt_agent.planning.prompt import PROGRAM_RULES, format_mentions, format_request, to_turns
from bt_agent.planning.retrieval import Selection
from bt_agent.planning.strategy import PlanningStrategy, record_verdict
from bt_agent.planning.verifier import NO_ALTERNATIVE, AnswerVerifier, Verdict
from bt_agent.speech.english import expand_identifiers

MAX_BACKTRACKS = 3
MAX_RETRIEVED = 3
_MIN_PROBABILITY = 0.02  # Of a token that replaces the likeliest one.
_SAME_FUNCTION_WEIGHT = 0.1  # A statement is more often invalid for its function than for an argument.
_ACKNOWLEDGEMENT = ("assistant", "Ready.")
_BINDING = re.compile(r"^ *(?:for (\w+) in |(\w+) = (?:(\w+)\()?)", re.MULTILINE)
_UNREADABLE = Plan(
    "NEED_MORE_INFO", None, "I could not work out the steps. Can you say it in another way?", is_unsure=True
)


class GuidedStrategy(PlanningStrategy):
    def build_prefix(self, robot: str, examples: list[ProgramExample]) -> Messages:
        """The invented robot comes first, so that every robot's prefix starts with the same tokens."""
        return [
            ("system", PROGRAM_RULES),
            ("user", demonstration.ROBOT),
            _ACKNOWLEDGEMENT,
            *to_turns(demonstration.EXAMPLES.items()),
            ("user", robot),
            _ACKNOWLEDGEMENT,
            *self._format_with_mentions(examples),
        ]

    def _format_with_mentions(self, examples: list[ProgramExample]) -> Messages:
        return self.format_examples(
            [ProgramExample(goal + format_mentions(goal, self._registry), program) for goal, program in examples]
        )

    def format_answer(self, example: ProgramExample) -> str:
        return example.program

    def find_plan(self, request: PlanRequest, examples: list[ProgramExample], context: GenerationContext) -> Plan:
        fixed, retrieved = self._retriever.fixed, self._retriever.retrieve_selection(request.goal_text, MAX_RETRIEVED)
        message = format_request(request, self._registry.manifest, retrieved)
        mentions = "" if request.attempts else format_mentions(request.goal_text, self._registry)
        turns = [*self._format_with_mentions(examples), ("user", message + mentions)]
        offered = Selection(
            {**fixed.functions, **retrieved.functions}, [*fixed.variables, *retrieved.variables], fixed.members
        )
        plan = _Decoder(self.model, Prompt(self.prefix, turns), self._registry, offered, request, context).find_plan()
        return NO_ALTERNATIVE if request.attempts and not plan.tree else plan


class _Branch(NamedTuple):
    """A start of a program whose last token was not the likeliest one."""

    weight: float
    tokens: list[Token]


class _Decoder:
    def __init__(
        self,
        model: LlmClient,
        prompt: Prompt,
        registry: FunctionRegistry,
        offered: Selection,
        request: PlanRequest,
        context: GenerationContext,
    ) -> None:
        self._model, self._prompt, self._registry, self._offered = model, prompt, registry, offered
        self._request, self._context = request, context
        self._verify_answer = cache(AnswerVerifier(registry, request).verify_answer)
        self._max_tokens = min(120 + 6 * len(split_words(request.goal_text)), 800)

    def find_plan(self) -> Plan:
        """Return the first valid plan, if the checks accept it. Otherwise the first verdict describes the problem."""
        branches, plans = [_Branch(1, [])], list[Plan | None]()
        while branches and len(plans) <= MAX_BACKTRACKS:
            branch = branches.pop()
            tokens, verdict = self._decode_program(branch.tokens)
            record_verdict(verdict, self._context)
            if verdict.written and verdict.completed and verdict.plan:
                reason = find_hold_reason(
                    verdict.written,
                    verdict.completed.root,
                    tokens,
                    self._request,
                    self._registry,
                    self._model,
                    self._context,
                )
                if not reason:
                    return replace(verdict.plan, repairs=len(plans))
                self._context.record("verdict", ok=False, diagnostics=[reason], tree=None)
                steps = describe_plan(verdict.written, self._registry.manifest, self._registry.library)
                question = f"{expand_identifiers(reason)} Shall I do this: {steps}?"
                offer = Plan("NEED_MORE_INFO", None, question, is_unsure=True, offered_answer=verdict.plan.answer)
                return replace(offer, repairs=len(plans))
            plans.append(
                verdict.plan
                and replace(verdict.plan, is_unsure=bool(verdict.fix_hints) or _is_own_decline(verdict.plan))
            )
            if not verdict.fix_hints:
                break
            branches = sorted([*branches, *_find_branches(tokens, branch)], key=lambda each: each.weight)
        return replace(plans[0] or _UNREADABLE, repairs=len(plans) - 1)

    def _decode_program(self, tokens: list[Token]) -> tuple[list[Token], Verdict]:
        """Continue `tokens` to the end of the program, or of its first invalid statement."""
        is_finished = bool(tokens) and not tokens[-1].text
        while not is_finished:
            written = _join_tokens(tokens)
            try:
                response = self._model.generate_response(self._build_prompt(written, len(tokens)), self._context)
            except TruncatedResponseError:
                return [], Verdict(None)
            tokens, is_finished = [*tokens, *response.tokens], not response.is_partial
            if not is_finished and (verdict := self._verify_lines(_join_tokens(tokens))):
                return tokens, verdict
        return tokens, self._verify_answer(_join_tokens(tokens))

    def _build_prompt(self, written: str, token_count: int) -> Prompt:
        functions, state = self._offered.functions, self._registry.manifest.state
        scope = self._find_scope(written)
        grammar = build_grammar(
            functions, {name: state[name] for name in self._offered.variables}, self._offered.members, scope, written
        )

        def should_pause(text: str) -> bool:
            """Pause after a statement that is invalid, or that binds a name and so changes the grammar."""
            is_new_line = "\n" in text and not text.rpartition("\n")[2].strip()
            return is_new_line and (
                self._find_scope(written + text) != scope or bool(self._verify_lines(written + text))
            )

        turns: Messages = [*self._prompt.turns, ("assistant", written)] if written else self._prompt.turns
        return replace(
            self._prompt,
            turns=turns,
            grammar=grammar,
            max_tokens=max(self._max_tokens - token_count, 1),
            should_pause=should_pause,
        )

    def _find_scope(self, text: str) -> dict[str, Function | None]:
        functions = self._offered.functions
        called = (functions[name] for name in re.findall(r"(\w+)\(", text) if name in functions)
        outputs = {name: None for function in called for name in function.results}
        return outputs | {item or name: functions.get(callee) for item, name, callee in _BINDING.findall(text)}

    def _verify_lines(self, text: str) -> Verdict | None:
        """Return the verdict on the complete lines of `text`, if they cannot start a valid program."""
        verdict = self._verify_answer(_close_blocks(text.rpartition("\n")[0].rstrip()))
        return None if verdict.plan and (verdict.plan.tree or verdict.plan.status == "NEED_MORE_INFO") else verdict


def _is_own_decline(plan: Plan) -> bool:
    """Return whether the model, rather than the validator, has asked or refused."""
    return plan.status in DECLINE_FUNCTIONS.values() and not plan.diagnostics


def _join_tokens(tokens: list[Token]) -> str:
    return "".join(token.text for token in tokens)


def _close_blocks(program: str) -> str:
    """Return `program` with an empty body for a final header, and a handler for each open `try`."""
    lines = [(len(line) - len(line.lstrip()), line.strip()) for line in program.split("\n")]
    indent, last_line = lines[-1]
    program += f"\n{' ' * indent}    pass" if last_line.endswith(":") else ""
    for index, (indent, line) in reversed(list(enumerate(lines))):
        if line == "try:" and all(later_indent > indent for later_indent, _ in lines[index + 1 :]):
            program += f"\n{' ' * indent}finally:\n{' ' * indent}    pass"
    return program


def _find_branches(tokens: list[Token], parent: _Branch) -> Iterator[_Branch]:
    """Yield each likely alternative to a token of the last statement of `tokens`, or to the line break before it."""
    text = _join_tokens(tokens).rstrip()
    line_start, offset = text.rfind("\n"), 0
    for index, token in enumerate(tokens):
        if index >= len(parent.tokens) and line_start < offset + len(token.text) and offset < len(text):
            for other, probability in token.candidates.items():
                # A token that merely splits the same text differently leads to the same statement.
                is_different = not (other and text.startswith(other, offset)) and not re.search("[#`]", other)
                if is_different and other != token.text and probability >= _MIN_PROBABILITY:
                    starts_statement = not text[line_start + 1 : offset].strip()
                    drops_statement = offset <= line_start or other.strip() in {"", "pass", "break", "continue"}
                    candidates = token.candidates if drops_statement else _exclude_likelier(token.candidates, other)
                    weight = probability * (1 if starts_statement else _SAME_FUNCTION_WEIGHT)
                    yield _Branch(parent.weight * weight, [*tokens[:index], Token(other, candidates)])
        offset += len(token.text)


def _exclude_likelier(candidates: Mapping[str, float], text: str) -> dict[str, float]:
    """Renormalise `candidates` without those likelier than `text`. Each gave an invalid statement."""
    remaining = {other: each for other, each in candidates.items() if each <= candidates[text]}
    total = 1 - sum(candidates.values()) + sum(remaining.values())
    return {other: each / total for other, each in remaining.items()}
