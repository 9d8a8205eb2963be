"""Describe a plan in English, with every argument: an operator approves it by these words."""

import re
from collections import Counter
from collections.abc import Sequence

from bt_agent.diagnostics import to_sentence
from bt_agent.expressions.syntax import Constant, Expression
from bt_agent.expressions.templates import find_placeholders, substitute_expression, substitute_references
from bt_agent.expressions.types import SECONDS_TYPE, ValueType
from bt_agent.expressions.values import Template, Value
from bt_agent.manifest.manifest import Manifest
from bt_agent.planning.completion.ports import get_ports, is_id
from bt_agent.speech.english import expand_identifiers, has_code_syntax, join_phrases, to_noun, to_words
from bt_agent.speech.steps import StepDescriber
from bt_agent.tree import nodes
from bt_agent.tree.library import Library
from bt_agent.tree.nodes import Call, Node
from bt_agent.tree.visitor import NodeVisitor

_TRANSITIONS = {"succeeded": "finish", "failed": "give up"}


def format_spoken_response(root: Node, manifest: Manifest | None = None, library: Library | None = None) -> str:
    """With no `manifest`, as for an example in a prompt, no phrase is used."""
    return to_sentence(f"I will do this: {describe_plan(root, manifest, library)}")


def describe_plan(root: Node, manifest: Manifest | None = None, library: Library | None = None) -> str:
    """Describe `root` as imperatives. A semicolon ends each top-level step, and with it any condition or loop."""
    return "; ".join(_PlanDescriber(root, manifest, library or {}).describe_steps(root)) or "nothing"


def clean_model_text(text: str, manifest: Manifest) -> str:
    """Return the model's `text` with an id called by what it identifies, or an empty text if it contains code."""
    ids = {to_noun(name) for skill in manifest.skills.values() for name in skill.input_schema if name.endswith("_id")}
    for noun in ids:
        text = re.sub(rf"(?i)\b({noun.replace(' ', '[ _]')})[ _]id\b", r"\1", text)
    has_constant = re.search(r"\b(?:NEED_MORE_INFO|EXECUTE|REFUSE)\b", text)
    return "" if has_constant or has_code_syntax(text := expand_identifiers(text.strip())) else text


class _PlanDescriber(NodeVisitor[str, []]):
    """Each construct precedes its last child. Any other child that is itself a construct is put in parentheses."""

    def __init__(self, root: Node, manifest: Manifest | None, library: Library) -> None:
        self._manifest, self._library, self._steps = manifest, library, StepDescriber(manifest, library)
        self._terms = self._steps.terms
        self._binding_counts = Counter(name for node in root.walk_subtree() for name in node.bound_names)
        self._seen_names: set[str] = set()
        self._constants: dict[str, Value] = {}
        # The steps whose success each flag records, and the flag of the step that was described last.
        self._attempts: dict[str, dict[str, None]] = {}
        self._latest_flag: str | None = None

    def describe_steps(self, node: Node) -> list[str]:
        """Describe each step of `node`, with nested sequences flattened."""
        return [text for step in _flatten_sequences(node) if (text := self.visit(step))]

    def visit_sequence(self, node: nodes.Sequence) -> str:
        steps = [(step, text) for step in _flatten_sequences(node) if (text := self.visit(step))]
        texts = [text if _is_simple(step) else f"({text})" for step, text in steps[:-1]]
        return ", then ".join([*texts, *(text for _, text in steps[-1:])])

    def visit_call(self, node: Call) -> str:
        args = substitute_references(node.args, self._constants)
        text = self._steps.describe_step(node.target, args)
        ports = self._manifest and get_ports(node.target, self._manifest, self._library)
        id_output = next(filter(is_id, ports.outputs if ports else ()), None)
        noun = self._steps.describe_object(node.target, args, id_output)
        self._forget_names(node.bound_names)
        self._latest_flag = None
        if isinstance(node.bind, str):
            self._terms.nouns[node.bind] = noun or "the result"
        elif node.bind and noun and id_output and id_output in node.bind:
            self._terms.nouns[node.bind[id_output]] = noun
        return f"{text}: {self._describe_children(node, ', and also ')}" if node.bodies else text

    def visit_fallback(self, node: nodes.Fallback) -> str:
        match node.children:
            case [attempt, _] if flag := _find_attempt_flag(node):
                text = self._describe_child(node, nodes.Sequence(children=attempt.get_children()[:-1]), is_last=False)
                self._attempts.setdefault(flag, {})[text] = None
                self._latest_flag = flag
                return f"try to {text}"
            case [nodes.Check(condition=condition), child]:
                return f"unless {self._describe_condition(condition)}, {self._describe_child(node, child)}"
            case [nodes.Invert(do=attempt), child]:
                text = self._describe_child(node, attempt, is_last=False)
                return f"try to {text}, and if that works, {self._describe_child(node, child)}"
        return f"try to {self._describe_children(node, ', and if that fails, ')}"

    def visit_reactive_sequence(self, node: nodes.ReactiveSequence) -> str:
        return f"while rechecking the earlier steps, {self._describe_children(node, ', then ')}"

    def visit_reactive_fallback(self, node: nodes.ReactiveFallback) -> str:
        return f"while rechecking the earlier options, try to {self._describe_children(node, ', and if that fails, ')}"

    def visit_parallel(self, node: nodes.Parallel) -> str:
        return f"at the same time, {self._describe_children(node, ', and also ')}"

    def visit_race(self, node: nodes.Race) -> str:
        return f"at the same time, until one succeeds, {self._describe_children(node, ', and also ')}"

    def visit_retry(self, node: nodes.Retry) -> str:
        attempts = "keep trying" if node.times == "forever" else f"try up to {self._describe_count(node.times)}"
        return f"{attempts} to {self._describe_child(node, node.do)}"

    def visit_repeat(self, node: nodes.Repeat) -> str:
        count = "over and over" if node.times == "forever" else f"{self._describe_count(node.times)}"
        return f"{count}, {self._describe_child(node, node.do)}"

    def visit_timeout(self, node: nodes.Timeout) -> str:
        return f"for at most {self._describe_value(node.seconds, SECONDS_TYPE)}, {self._describe_child(node, node.do)}"

    def visit_guard(self, node: nodes.Guard) -> str:
        return f"only as long as {self._describe_condition(node.condition)}, {self._describe_child(node, node.do)}"

    def visit_for_each(self, node: nodes.ForEach) -> str:
        header = f"for each {to_noun(node.item)} of {self._describe_value(node.items)}"
        self._forget_names(node.bound_names)
        body = self._describe_child(node, node.do)
        return f"{header}{f', until {self._describe_condition(node.until)}' if node.until else ''}, {body}"

    def visit_while(self, node: nodes.While) -> str:
        body, self._latest_flag = self._describe_child(node, node.do), None
        limit = "" if node.max_iterations == "forever" else f", up to {self._describe_count(node.max_iterations)}"
        if node.condition == Constant(True):
            return f"over and over{limit}, {body}"
        return f"while {self._describe_condition(node.condition)}{limit}, {body}"

    def visit_state_machine(self, node: nodes.StateMachine) -> str:
        def describe_transition(state: str) -> str:
            return _TRANSITIONS.get(state) or f"go to stage {to_words(state)}"

        states = (
            f"(in stage {to_words(name)}, {self._describe_child(node, state.do, is_last=False)}, "
            f"then {describe_transition(state.on_success)}, or on failure {describe_transition(state.on_failure)})"
            for name, state in node.states.items()
        )
        count = node.max_transitions
        limit = "" if count == "forever" else f", with up to {self._describe_value(count)} changes of stage"
        return f"start in stage {to_words(node.initial)}{limit} {' '.join(states)}"

    def visit_ensure(self, node: nodes.Ensure) -> str:
        return f"try to {self._describe_children(node, ', and whether or not that works, ')}"

    def visit_optional(self, node: nodes.Optional) -> str:
        return f"if possible, {self._describe_child(node, node.do)}"

    def visit_invert(self, node: nodes.Invert) -> str:
        return f"check that I fail to {self._describe_child(node, node.do)}"

    def visit_if(self, node: nodes.If) -> str:
        return f"if {self._describe_condition(node.condition)}, {self._describe_children(node, ', otherwise ')}"

    def visit_check(self, node: nodes.Check) -> str:
        if isinstance(node.condition, Constant):
            return "" if node.condition.value else "give up"
        return f"check that {self._describe_condition(node.condition)}"

    def visit_achieve(self, node: nodes.Achieve) -> str:
        return f"make sure that {self._describe_condition(node.condition)}"

    def visit_wait(self, node: nodes.Wait) -> str:
        return f"wait {self._describe_value(node.seconds, SECONDS_TYPE)}"

    def visit_wait_until(self, node: nodes.WaitUntil) -> str:
        limit = "" if node.timeout is None else f" up to {self._describe_value(node.timeout, SECONDS_TYPE)}"
        return f"wait{limit} until {self._describe_condition(node.condition)}"

    def visit_run(self, node: nodes.Run) -> str:
        return f"run {self._describe_value(node.body)}"

    def visit_let(self, node: nodes.Let) -> str:
        """A constant is spoken where it is used, and a flag that starts as false is no step."""
        texts = []
        for name, value in substitute_references(node.values, self._constants).items():
            if self._binding_counts[name] == 1 and not isinstance(value, bool) and not any(find_placeholders(value)):
                self._constants[name] = value
            elif not isinstance(value, bool):
                texts.append(f"take {self._terms.describe_value(value)} as the {to_noun(name)}")
            elif value or name in self._seen_names:
                texts.append(f"mark it as {'' if value else 'not '}{to_words(name)}")
        self._forget_names(node.bound_names)
        self._seen_names |= node.bound_names
        return join_phrases(texts)

    def _describe_children(self, node: Node, separator: str) -> str:
        children = node.get_children()
        return separator.join(
            self._describe_child(node, child, is_last=index == len(children)) for index, child in enumerate(children, 1)
        )

    def _describe_child(self, parent: Node, child: Node, is_last: bool = True) -> str:
        """A name that has several bindings loses its noun wherever the latest one depends on the path."""
        names = {name for node in parent.walk_subtree() for name in node.bound_names if self._binding_counts[name] > 1}
        if parent.repeats_children or parent.runs_concurrently:
            self._forget_names(names)
            self._latest_flag = None
        text = self.visit(child) or "do nothing"
        self._forget_names(names)
        self._latest_flag = None
        return text if is_last or all(map(_is_simple, _flatten_sequences(child))) else f"({text})"

    def _describe_condition(self, condition: Expression) -> str:
        self._terms.clauses = {
            flag: "that has worked" if flag == self._latest_flag else f"I have managed to {' or '.join(steps)}"
            for flag, steps in self._attempts.items()
        }
        return self._terms.describe_condition(substitute_expression(condition, self._constants))

    def _describe_value(self, value: Template, declared: ValueType | None = None) -> str:
        return self._terms.describe_value(substitute_references(value, self._constants), declared)

    def _describe_count(self, count: Template) -> str:
        text = self._describe_value(count)
        return {"1": "once", "2": "twice"}.get(text, f"{text} times")

    def _forget_names(self, names: set[str]) -> None:
        for name in names:
            self._terms.nouns.pop(name, None)


def _flatten_sequences(node: Node) -> Sequence[Node]:
    if isinstance(node, nodes.Sequence):
        return [step for child in node.children for step in _flatten_sequences(child)]
    return [node]


def _is_simple(node: Node) -> bool:
    return not node.get_children() or bool(_find_attempt_flag(node))


def _find_attempt_flag(node: Node) -> str | None:
    """Return the name that `node` binds to whether its steps succeeded, if that is all that it does."""
    match node:
        case nodes.Fallback(
            children=[nodes.Sequence(children=[_, *_, nodes.Let() as success]), nodes.Let() as failure]
        ):
            flag = next(iter(success.values))
            has_only_flag = len(success.values) == 1 and not any(failure.values.values())
            return (
                flag if has_only_flag and success.values[flag] is True and failure.values.get(flag) is False else None
            )
    return None
