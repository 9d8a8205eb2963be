"""The prompt's examples, in the robot's own functions: the authored ones, and generated ones for each form of goal.

A generated example is kept only if its plan is valid from the initial state.
"""

from collections.abc import Callable, Iterator
from itertools import chain, islice, starmap
from typing import NamedTuple

from bt_agent.expressions.validation import ValueValidator
from bt_agent.planning.functions import Function, FunctionRegistry, Functions
from bt_agent.planning.notation.literals import format_call_code, format_literal
from bt_agent.planning.roles import SkillRoles
from bt_agent.planning.samples import to_words

MAX_AUTHORED_EXAMPLES = 16
_MAX_SINGLE_STEPS = 3
# The first of each that the robot does not have is used.
_UNKNOWN_ACTIONS = ("paint", "iron", "sharpen", "inflate", "juggle")
_UNKNOWN_NAMES = ("attic", "orchard", "zeppelin")

type _Pairs = Iterator[tuple[str, str]]


class ProgramExample(NamedTuple):
    goal: str
    program: str


def build_examples(
    registry: FunctionRegistry, functions: Functions, is_valid: Callable[[str], bool]
) -> list[ProgramExample]:
    """Return the examples for `functions`. Plain plans come last, as a small model tends to copy the nearest ones."""
    generator = _ExampleGenerator(registry, functions, is_valid)
    authored = islice(_iter_authored(functions), MAX_AUTHORED_EXAMPLES)
    examples = [*generator.generate_examples(), *authored, *generator.generate_plain_examples()]
    return [ProgramExample(goal[:1].upper() + goal[1:], program) for goal, program in dict(examples).items()]


def _iter_authored(functions: Functions) -> Iterator[ProgramExample]:
    for index in range(2):
        for function in functions.values():
            for example in function.examples[index : index + 1]:
                # A manifest that overrides a named set may lack the names in a bundled tree's example.
                (validator := ValueValidator()).validate_fields(example.inputs, function.inputs)
                if not validator.diagnostics:
                    args = {name: format_literal(value) for name, value in example.inputs.items()}
                    yield ProgramExample(example.goal, format_call_code(function, args))


class _ExampleGenerator:
    """Each example is built from the skills that have the roles in it, and is omitted if the robot has none."""

    def __init__(self, registry: FunctionRegistry, functions: Functions, is_valid: Callable[[str], bool]) -> None:
        self._registry, self._is_valid = registry, is_valid
        self._roles = SkillRoles(registry, functions, is_valid)
        self._sampler, self._sample_call = self._roles.sampler, self._roles.sample_call

    def generate_examples(self) -> Iterator[ProgramExample]:
        yield from starmap(ProgramExample, self._generate_declines())
        if self._registry.manifest.waypoint_files:
            yield ProgramExample("call this spot the boiler nook", 'remember_place("boiler nook")')
        plans = chain(
            self._generate_choices(),
            self._generate_questions(),
            self._generate_searches(),
            self._generate_deliveries(),
        )
        yield from self._select_valid(plans)

    def generate_plain_examples(self) -> Iterator[ProgramExample]:
        """Generate a remark, then plain orders. A remark alone would be copied for any goal with one name."""
        if enum_action := self._roles.enum_action:
            yield ProgramExample(f"{self._sample_call(enum_action).noun} is my favourite, you know", "pass")
        yield from self._select_valid(self._generate_plain())

    def _select_valid(self, plans: _Pairs) -> Iterator[ProgramExample]:
        return (ProgramExample(goal, program) for goal, program in plans if self._is_valid(program))

    def _generate_declines(self) -> _Pairs:
        action = next((word for word in _UNKNOWN_ACTIONS if word not in self._registry.vocabulary), "levitate")
        if not (enum_action := self._roles.enum_action):
            yield f"please {action} the fence", f'refuse("I cannot {action}.")'
            return
        name = enum_action.required[0]
        unknown = next((word for word in _UNKNOWN_NAMES if word not in self._registry.members), "nowhere")
        yield f"{self._sample_call(enum_action).phrase} and {action} the fence", f'refuse("I cannot {action}.")'
        yield self._sampler.format_phrase(enum_action, {name: "that one"}), f'clarify("Which {to_words(name)}?")'
        yield self._sampler.sample_call(enum_action, {name: unknown}).pair

    def _generate_choices(self) -> _Pairs:
        if enum_action := self._roles.enum_action:
            first, second = self._sample_call(enum_action), self._sample_call(enum_action)
            yield f"{first.phrase}, or {second.noun} if that fails", f"if not {first.code}:\n    {second.code}"
            first, second = self._sample_call(enum_action), self._sample_call(enum_action)
            yield f"not {first.noun} today, thanks. Just {second.phrase}.", second.code

    def _generate_questions(self) -> _Pairs:
        """Generate a report of a measurement, and a step that depends on a person's answer."""
        roles = self._roles
        for query in sorted(
            (each for each in roles.standalone_skills if each.is_query), key=lambda each: len(each.results)
        ):
            if roles.speaker and (output := query.find_result("number", "integer")):
                step, (location, visit) = self._sample_call(query), self._sample_visit(query)
                subject = f"{to_words(output)} of {step.noun}" if step.noun else to_words(output)
                report = f'{roles.speaker.name}(f"The {to_words(output)} is {{result.{output}}}.")'
                yield f"what is the {subject}{location}?", f"{visit}result = {step.code}\n{report}"
                break
        if roles.asker and roles.enum_action:
            (location, visit), step = self._sample_visit(roles.asker), self._sample_call(roles.enum_action)
            program = f'{visit}if {roles.asker.name}("Are you ready?"):\n    {step.code}'
            yield f"ask them{location} whether they are ready. If they are, {step.phrase}.", program

    def _generate_searches(self) -> _Pairs:
        roles = self._roles
        if not (finder := roles.finder):
            return
        step, (location, visit) = self._sample_call(finder), self._sample_visit(finder)
        if action := roles.sample_consumer(step):
            goal = f"look for {step.noun}{location}, and if you find it, {action.phrase}"
            program = f"{visit}if {step.code}:\n    {action.code}"
            if roles.speaker:
                goal, program = (
                    f"{goal}. If not, let me know.",
                    f'{program}\nelse:\n    {roles.speaker.name}("Not found.")',
                )
            yield goal, program
        if visit and (mover := roles.mover):
            name, step = mover.required[0], self._sample_call(finder)
            first, second = self._sample_call(mover), self._sample_call(mover)
            goal, body = f"{step.noun} is in {first.noun} or {second.noun}. Find it", ["break"]
            if (action := roles.sample_consumer(step)) and (delivery := self._sample_delivery(action.function)):
                goal, body = f"{goal} and take it to {delivery[0]}", [action.code, *delivery[1].split("\n"), "break"]
            lines = [format_call_code(mover, {name: name}), f"if {step.code}:", *(f"    {line}" for line in body)]
            loop = f"for {name} in {format_literal([first.args[name], second.args[name]])}:"
            yield f"{goal}.", "\n    ".join([loop, *lines])

    def _generate_deliveries(self) -> _Pairs:
        roles = self._roles
        for pick, put in roles.grasp_release_pairs[:2]:
            step, release = self._sample_call(pick), self._sampler.sample_call(put)
            if delivery := self._sample_delivery(pick, put):
                location, visit = self._sample_visit(pick)
                goal = f"I left {step.noun}{location}. Bring it" if visit else f"bring {step.noun}"
                yield f"{goal} to {delivery[0]}.", f"{visit}{step.code}\n{delivery[1]}"
            else:
                yield f"{step.phrase} and {release.phrase}", f"{step.code}\n{release.code}"

    def _generate_plain(self) -> _Pairs:
        steps = [self._sample_call(each) for each in self._roles.actions]
        shapes = {tuple(step.function.inputs[name].type for name in step.args): step for step in reversed(steps)}
        yield from (step.pair for step in islice(shapes.values(), _MAX_SINGLE_STEPS))
        if steps:
            first, second = self._sample_call(steps[0].function), self._sample_call(steps[1 % len(steps)].function)
            goal = f"hi, it's been a long day! Could you {first.phrase} for me, and then {second.phrase}? Thanks."
            yield goal, f"{first.code}\n{second.code}"
        if mover := self._roles.mover:  # Other words than the manifest's are no reason to refuse.
            step = self._sample_call(mover)
            yield f"head over to {step.noun}", step.code

    def _sample_visit(self, function: Function) -> tuple[str, str]:
        """Return " in PLACE" and the line that drives there, if `function` acts wherever the robot is."""
        if not (mover := self._roles.mover) or self._roles.has_location_port(function):
            return "", ""
        visit = self._sample_call(mover)
        return f" in {visit.noun}", f"{visit.code}\n"

    def _sample_delivery(self, pick: Function, put: Function | None = None) -> tuple[str, str] | None:
        """Return the noun for a destination, and the lines that leave there what `pick` has grasped."""
        if not (put := put or next((each for other, each in self._roles.grasp_release_pairs if other is pick), None)):
            return None
        release = self._sampler.sample_call(put)
        location, visit = self._sample_visit(put)
        if not release.args:
            return (location.removeprefix(" in "), f"{visit}{release.code}") if visit else None
        is_named = len(put.required) == 1 and put.inputs[put.required[0]].enum
        return (f"{release.noun}{location}", f"{visit}{release.code}") if is_named else None
