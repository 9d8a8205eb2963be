"""Summarise the calls of a task in the past tense, from their records alone."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from bt_agent.diagnostics import to_sentence
from bt_agent.execution.outcome import CallRecord, exclude_polls
from bt_agent.expressions.values import Reference, Scope, Template, is_number
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.phrases import PLACEHOLDER_PATTERN
from bt_agent.manifest.skills import UNCHANGED, Skill
from bt_agent.planning.completion.dataflow import is_query
from bt_agent.planning.completion.ports import STATUS_OUTPUTS, is_id
from bt_agent.speech.default_phrases import derive_flag_phrase, find_object_inputs
from bt_agent.speech.english import capitalise_first, join_phrases, negate_clause, to_noun
from bt_agent.speech.steps import StepDescriber
from bt_agent.speech.verbs import to_past_tense

_MAX_STEPS, _MAX_CHARACTERS = 6, 240
_MAX_UNFINISHED_STEPS = 3
_MAX_REPORTS = 12
_OUTCOME_OUTPUTS = STATUS_OUTPUTS - {"message"}


@dataclass(frozen=True, slots=True)
class _Step:
    """A call, with the noun phrases for its ids and for the state variables in its phrase, as they were then."""

    skill: str
    args: Scope
    nouns: dict[str, str]
    call: CallRecord = field(compare=False)


class CallSummary:
    """`nouns_by_id` has the noun phrase with which each id was looked up. Polls are left out."""

    def __init__(self, calls: Sequence[CallRecord], manifest: Manifest) -> None:
        self._manifest, self._describer = manifest, StepDescriber(manifest, is_brief=True)
        self.nouns_by_id: dict[str, str] = {}
        self._steps = list(self._resolve_nouns(exclude_polls(calls)))
        self._succeeded = [step for step in self._steps if step.call.outcome == "succeeded"]

    def describe_succeeded(self) -> str:
        """Return one sentence on the calls that succeeded, or an empty text if there is none."""
        steps = self._select_main_steps()
        period = next((size for size in range(2, _MAX_STEPS) if _has_period(steps, size)), len(steps))
        groups = [list(group) for _, group in groupby(steps[:period])]
        texts = [self._describe_group(group) for group in groups[: _MAX_STEPS + 1]]
        if len(groups) > _MAX_STEPS or (len(groups) > 4 and sum(map(len, texts)) > _MAX_CHARACTERS):
            omitted = f"completed {sum(map(len, groups[2:-1])):,} more steps"
            texts = [*texts[:2], omitted, f"finally {self._describe_group(groups[-1])}"]
        repetitions = f", and did all that {len(steps) // period:,} times" if period < len(steps) else ""
        return to_sentence(f"I {join_phrases(texts)}{repetitions}") if texts else ""

    def describe_failed(self) -> str:
        """Return a sentence on the calls that failed, or an empty text."""
        failed = _select_latest(step for step in self._steps if step.call.failure or step.call.outcome == "failed")
        texts = [f"an attempt to {self._describe_step(step)}" for step in failed[-_MAX_UNFINISHED_STEPS:]]
        return f"On the way, {join_phrases(texts)} failed." if texts else ""

    def describe_cancelled(self) -> str:
        """Return a sentence on the calls that were pre-empted or stopped and not sent again, or an empty text."""
        steps = [
            step for step in _select_latest(self._steps) if step.call.outcome == "cancelled" and not step.call.failure
        ]
        texts = list(map(self._describe_step, steps[-_MAX_UNFINISHED_STEPS:]))
        return f"I started to {join_phrases(texts)}, but did not finish." if texts else ""

    def describe_reports(self) -> list[str]:
        """Describe the outputs of the last skill if it has no effects: they are then the answer to the goal."""
        if not self._steps or (skill := self._manifest.skills[self._steps[-1].skill]).effects:
            return []
        reports = _select_latest(step for step in self._succeeded if step.skill == skill.name)
        sentences = []
        for step in reports[-_MAX_REPORTS:]:
            outputs = {
                name: step.call.outputs.get(name) for name in skill.output_schema if name not in _OUTCOME_OUTPUTS
            }
            subject = f"when I {to_past_tense(self._describe_step(step))}, " if len(reports) > 1 else ""
            if text := self.describe_outputs(outputs, skill.name):
                sentences.append(capitalise_first(f"{subject}{text}."))
        return sentences

    def describe_outputs(self, outputs: Scope, skill: str | None = None) -> str:
        """Return a clause for each of `outputs` that has a value. `skill` gives their units."""
        clauses, schema = [], self._manifest.skills[skill].output_schema if skill else {}
        for name, value in outputs.items():
            if isinstance(value, bool):
                clauses.append(derive_flag_phrase(name) if value else negate_clause(derive_flag_phrase(name)))
            elif value not in (None, ""):
                verb = "are" if isinstance(value, list) and name.endswith("s") else "is"
                text = "none" if value == [] else self._describer.terms.describe_value(value, schema.get(name))
                clauses.append(f"the {to_noun(name)} {verb} {text}")
        return join_phrases(clauses[:_MAX_REPORTS])

    def _resolve_nouns(self, calls: Sequence[CallRecord]) -> Iterator[_Step]:
        """A state variable in a phrase stands for the object of the last call that set it, until one clears it."""
        objects: dict[str, str | None] = {}
        spoken_names = {name for skill in self._manifest.skills.values() for name in _find_phrase_variables(skill)}
        for call in calls:
            skill = self._manifest.skills[call.skill]
            ids = {name: value for name, value in call.args.items() if is_id(name) and isinstance(value, str)}
            nouns = {name: self.nouns_by_id[value] for name, value in ids.items() if value in self.nouns_by_id}
            nouns |= {name: noun for name in _find_phrase_variables(skill) if (noun := objects.get(name))}
            yield (step := _Step(call.skill, call.args, nouns, call))
            if call.outcome == "succeeded":
                self._record_ids(step)
            for target, value in skill.effects.items():
                if target.name in spoken_names and call.outcome == "succeeded":
                    objects[target.name] = self._describe_object(step, value)
                elif skill.on_failure.get(target) != UNCHANGED:
                    objects.pop(target.name, None)

    def _record_ids(self, step: _Step) -> None:
        """Record the noun for the only id that the query `step` has returned."""
        ids = {name: value for name, value in step.call.outputs.items() if is_id(name) and isinstance(value, str)}
        for name, value in ids.items() if len(ids) == 1 and is_query(self._manifest.skills[step.skill]) else ():
            if noun := self._describer.describe_object(step.skill, step.args, name):
                self.nouns_by_id[value] = noun

    def _select_main_steps(self) -> list[_Step]:
        """Omit the lookups before an action, the middle of a ramp, and a step whose object the next step names."""
        is_lookup = [_is_lookup(self._manifest.skills[step.skill]) for step in self._succeeded]
        last_action = max((index for index, flag in enumerate(is_lookup) if not flag), default=-1)
        steps = [step for index, step in enumerate(self._succeeded) if index > last_action or not is_lookup[index]]
        neighbours = zip([None, *steps], steps, [*steps[1:], None], strict=False)
        return [step for previous, step, following in neighbours if not self._is_implied(previous, step, following)]

    def _is_implied(self, previous: _Step | None, step: _Step, following: _Step | None) -> bool:
        if following is None:
            return False
        if capability := self._manifest.capabilities.get(step.skill):
            if following.skill != step.skill or not capability.max_delta:
                return False
            start = previous.args["value"] if previous and previous.skill == step.skill else capability.initial
            value = step.args["value"]
            return is_number(start) and bool((value - start) * (following.args["value"] - value) > 0)
        written = {target.name for target in self._manifest.skills[step.skill].effects}
        spoken = following.nouns.keys() & _find_phrase_variables(self._manifest.skills[following.skill])
        return following.skill != step.skill and not written.isdisjoint(spoken)

    def _describe_object(self, step: _Step, effect: Template) -> str | None:
        """Return the noun for what `step` stores in a variable: the input that `effect` copies, or else its object."""
        inputs = self._manifest.skills[step.skill].input_schema
        if isinstance(effect, Reference) and not effect.fields and (value := step.args.get(effect.name)) is not None:
            return step.nouns.get(effect.name) or self._describer.terms.describe_value(value, inputs[effect.name], True)
        if effect is not True or not (names := find_object_inputs(inputs)):
            return None
        return step.nouns.get(names[-1]) or self._describer.describe_object(step.skill, step.args)

    def _describe_step(self, step: _Step) -> str:
        return self._describer.describe_step(step.skill, step.args, step.nouns)

    def _describe_group(self, steps: Sequence[_Step]) -> str:
        count = {1: "", 2: " twice"}.get(len(steps), f" {len(steps):,} times")
        return to_past_tense(self._describe_step(steps[0])) + count


def _find_phrase_variables(skill: Skill) -> list[str]:
    return [name for name in PLACEHOLDER_PATTERN.findall(skill.phrase) if name not in skill.input_schema]


def _select_latest(steps: Iterable[_Step]) -> list[_Step]:
    """Return the last of each group of `steps` that have the same skill and arguments."""
    return list({(step.skill, repr(step.args)): step for step in steps}.values())


def _is_lookup(skill: Skill) -> bool:
    """An action or a skill with resources may move the robot, even if it declares no effect."""
    can_move = skill.interface.type == "action" or skill.resources or skill.motion
    return is_query(skill) and not can_move


def _has_period(steps: Sequence[_Step], size: int) -> bool:
    """Return whether `steps` repeat a cycle of `size` steps, which are not all the same."""
    is_cycle = len(steps) > size and len(steps) % size == 0 and steps[size:] == steps[:-size]
    return is_cycle and steps[1:size] != steps[: size - 1]
