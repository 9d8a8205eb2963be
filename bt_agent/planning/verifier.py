"""Parse, complete and validate one answer of the model."""

from dataclasses import dataclass, replace
from functools import partial

from bt_agent.diagnostics import Diagnostic, InvalidError
from bt_agent.planning.completion import complete_plan
from bt_agent.planning.functions import FunctionRegistry
from bt_agent.planning.justification import add_justifications, find_ignored_clauses
from bt_agent.planning.matching import find_name_spans, has_similar_word, split_words
from bt_agent.planning.narration import clean_model_text, format_spoken_response
from bt_agent.planning.notation.answers import parse_answer
from bt_agent.planning.notation.candidate import NotationError, PlanCandidate
from bt_agent.planning.notation.program import LoopLimits
from bt_agent.planning.plan import Plan, PlanRequest
from bt_agent.planning.replanning import find_repetition
from bt_agent.planning.sensor_check import find_sensor_conflict
from bt_agent.speech.causes import CauseExplainer
from bt_agent.tree.linker import link_tree
from bt_agent.tree.nodes import Call, Node
from bt_agent.tree.tree import Tree

# The first that fits the manifest's limits bounds the loops that the program leaves open.
_LOOP_LIMITS = (LoopLimits(), LoopLimits(20, 120), LoopLimits(5, 30))
_LIMIT_CODES = {"out_of_range", "outside_zone", "unbounded", "over_budget"}
_DEFAULT_RESPONSES = {"REFUSE": "I cannot do that.", "NEED_MORE_INFO": "What exactly should I do?"}
NO_ALTERNATIVE = Plan(
    "REFUSE", None, "I see no other way to do it. Clear the cause and ask again, or tell me another way."
)


@dataclass(frozen=True, slots=True)
class Verdict:
    """`plan` is the result unless a later answer is accepted; it is None if the answer is unreadable.

    `fix_hints` is empty if no other answer should be tried. `written` is a valid tree before completion, and
    `completed` any tree that was validated.
    """

    plan: Plan | None
    fix_hints: tuple[str, ...] = ()
    written: Node | None = None
    completed: Tree | None = None


@dataclass(frozen=True)
class AnswerVerifier:
    registry: FunctionRegistry
    request: PlanRequest

    def verify_answer(self, text: str) -> Verdict:
        for limits in _LOOP_LIMITS:
            try:
                candidate = parse_answer(text, self.registry, limits)
                verdict = (
                    self._verify_steps(candidate, candidate.root) if candidate.root else self._to_treeless(candidate)
                )
            except (NotationError, InvalidError) as error:
                return Verdict(None, (f"That is not in the format: {error}.",))
            assert verdict.plan
            if all(diagnostic.code != "over_budget" for diagnostic in verdict.plan.diagnostics):
                break
        assert verdict.plan
        plan = replace(verdict.plan, answer=text)
        return replace(
            verdict, plan=replace(plan, cron=candidate.cron, start_at=candidate.start_at) if plan.tree else plan
        )

    def _verify_steps(self, candidate: PlanCandidate, root: Node) -> Verdict:
        registry, request = self.registry, self.request
        manifest, library = registry.manifest, registry.library
        justify = partial(add_justifications, goal=request.goal, registry=registry)
        written = justify(link_tree(Tree(root), manifest, library).root)
        completion = complete_plan(written, manifest, library, request.state, justify)
        tree, diagnostics = Tree(completion.root), completion.report.diagnostics
        if repetition := find_repetition(written, tree.root, request.attempts, manifest):
            return Verdict(NO_ALTERNATIVE, (repetition,))
        if errors := tuple(diagnostic for diagnostic in diagnostics if diagnostic.severity == "error"):
            return replace(self._explain_errors(written, errors), completed=tree)
        if reason := find_sensor_conflict(tree.root, manifest, library, request.state):
            return Verdict(Plan("REFUSE", None, reason))
        spoken_response = clean_model_text(candidate.spoken_response, manifest)
        ignored = (
            candidate.ignored
            if candidate.spoken_response.strip()
            else find_ignored_clauses(written, request.resolved_goal, registry)
        )
        return Verdict(
            Plan(
                "EXECUTE",
                tree,
                spoken_response or format_spoken_response(written, manifest, library),
                diagnostics,
                ignored=ignored,
            ),
            (),
            written,
            tree,
        )

    def _explain_errors(self, written: Node, errors: tuple[Diagnostic, ...]) -> Verdict:
        """A plan that is faithful to an infeasible goal gets no fix hint, as a valid plan would serve another goal."""
        calls = [node for node in written.walk_subtree() if isinstance(node, Call)]
        goal_words = split_words(self.request.goal_text)
        if unknown := next((call.target for call in calls if not self.registry.get_function(call.target)), None):
            reason = f'I have no skill for "{unknown.replace("_", " ")}", so I will do none of this.'
            verb = split_words(unknown)[:1]
            is_final = any(
                has_similar_word(word, goal_words) and not has_similar_word(word, self.registry.vocabulary)
                for word in verb
            )
        else:
            error = next((error for error in errors if error.code in _LIMIT_CODES), errors[0])
            reason = f"I cannot do that. {CauseExplainer(self.registry.manifest).explain_cause(error)}"
            is_final = error.code in _LIMIT_CODES and not any(
                self._has_misread_name(call, goal_words) for call in calls
            )
        return Verdict(
            Plan("REFUSE", None, reason, errors), () if is_final else tuple(error.message for error in errors)
        )

    def _has_misread_name(self, call: Call, goal_words: list[str]) -> bool:
        """Return whether `call` has an invalid name that is not from the goal, or that the manifest has elsewhere."""
        function = self.registry.get_function(call.target)
        for name, declared in function.inputs.items() if function else ():
            value, allowed = call.args.get(name), declared.enum
            if isinstance(value, str) and allowed and value not in allowed:
                is_of_other_set = value in self.registry.members and value not in declared.members
                is_part_of_name = any(
                    find_name_spans(member, split_words(value)) or find_name_spans(value, split_words(member))
                    for member in allowed
                )
                if is_of_other_set or is_part_of_name or not find_name_spans(value, goal_words):
                    return True
        return False

    def _to_treeless(self, candidate: PlanCandidate) -> Verdict:
        response = clean_model_text(candidate.spoken_response, self.registry.manifest)
        response = response or _DEFAULT_RESPONSES.get(candidate.status, "")
        return Verdict(Plan(candidate.status, None, response, waypoint=candidate.waypoint))
