"""Find the skills that can take each role in an example, from their inputs, outputs and effects."""

import re
from collections.abc import Callable
from functools import cached_property

from bt_agent.expressions.values import Reference
from bt_agent.planning.functions import Function, FunctionRegistry, Functions, find_producers
from bt_agent.planning.samples import CallSampler, SampledCall, is_speech
from bt_agent.tree.semantics.repeatability import get_precondition_variables, is_destination_skill

_MAX_SAMPLES = 4


class SkillRoles:
    """`standalone_skills` are the skills that can be a plan by themselves, with those that take one name first."""

    def __init__(self, registry: FunctionRegistry, functions: Functions, is_valid: Callable[[str], bool]) -> None:
        self.sampler, self._is_valid = CallSampler(registry), is_valid
        self._manifest, self._functions = registry.manifest, functions
        self._skills = {each: skill for each in functions.values() if (skill := self._manifest.skills.get(each.target))}
        self._valid_calls = {
            each: call
            for each in self._skills
            if not self._needs_result(each) and (call := self._find_valid_call(each))
        }
        self.standalone_skills = sorted(
            self._valid_calls, key=lambda each: (len(each.required) != 1, not _has_one_enum_input(each))
        )
        # The phrase for any other action would not be a sentence that a person says.
        self.actions = [
            each
            for each in self.standalone_skills
            if not each.is_query and not is_speech(each) and len(each.required) == 1
            if each.inputs[each.required[0]].type in {"string", "number", "integer"}
        ]
        enum_actions = [each for each in self.actions if _has_one_enum_input(each)]
        self.mover = next(
            (each for each in enum_actions if is_destination_skill(self._skills[each], self._manifest)), None
        )
        self.enum_action = self.mover or next(iter(enum_actions), None)
        speakers = sorted(
            filter(is_speech, self.standalone_skills), key=lambda each: each.required[0] not in {"text", "message"}
        )
        self.speaker = next(iter(speakers), None)

    def sample_call(self, function: Function) -> SampledCall:
        """Return a call of the standalone skill `function` that is a valid plan."""
        return self._find_valid_call(function) or self._valid_calls[function]

    def has_location_port(self, function: Function) -> bool:
        """Return whether an input or a result of `function` is one of the mover's destinations."""
        set_name = self.mover and self.mover.inputs[self.mover.required[0]].set_name
        ports = (*function.inputs.values(), *function.results.values())
        return any(declared.set_name == set_name for declared in ports if declared.enum)

    @cached_property
    def asker(self) -> Function | None:
        """A skill that takes a question, and returns a flag."""
        askers = (
            each for each in self.standalone_skills if each.required == ["question"] and each.find_result("boolean")
        )
        return next(askers, None)

    @cached_property
    def finder(self) -> Function | None:
        """A skill that looks for its argument: it returns a flag, or an id or pose that another skill takes."""
        queries = (each for each in self.standalone_skills if each.is_query and len(each.required) == 1)
        return max(
            (each for each in queries if each.find_result("boolean") or self._find_consumer(each)),
            key=lambda each: bool(self._find_consumer(each)),
            default=None,
        )

    @cached_property
    def grasp_release_pairs(self) -> list[tuple[Function, Function]]:
        """Each skill that fills a variable, as a grasp does, with each one that requires and empties it."""
        return [
            (pick, put)
            for pick in self.standalone_skills
            for held, value in self._skills[pick].effects.items()
            if pick.required and value and held.member is None
            for put, skill in self._skills.items()
            if skill.effects.get(held, True) in (False, None)
            if all(held.name in get_precondition_variables(each) for each in (self._skills[pick], skill))
        ]

    def sample_consumer(self, found: SampledCall) -> SampledCall | None:
        """Return a call that acts on the object of `found`, and whose phrase calls it "it"."""
        if not (consumer := self._find_consumer(found.function)):
            return None
        call = self.sampler.sample_call(consumer, {consumer.required[0]: found.args[found.function.required[0]]})
        return call._replace(phrase=re.sub(r"\bup it\b", "it up", call.phrase.replace(call.noun, "it")))

    def _find_consumer(self, finder: Function) -> Function | None:
        set_name = finder.inputs[finder.required[0]].set_name
        for each in (each for each in self._skills if len(each.required) == 1 and each.has_effects):
            name, effects = each.required[0], self._skills[each].effects.values()
            takes_same_name = set_name and each.inputs[name].set_name == set_name and Reference(name) in effects
            if each is not self.mover and (takes_same_name or finder in find_producers(each, name, self._functions)):
                return each
        return None

    def _find_valid_call(self, function: Function) -> SampledCall | None:
        samples = (self.sampler.sample_call(function) for _ in range(_MAX_SAMPLES if function.required else 1))
        return next((sample for sample in samples if self._is_valid(sample.code)), None)

    def _needs_result(self, function: Function) -> bool:
        names = (name for name in function.required if name not in function.lookup_inputs)
        return any(any(find_producers(function, name, self._functions)) for name in names)


def _has_one_enum_input(function: Function) -> bool:
    return len(function.required) == 1 and len(function.inputs[function.required[0]].enum or ()) > 2
