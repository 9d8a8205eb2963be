"""The examples in the fleet's prompts. They use its own robots, each with tasks that are valid for it."""

import re
from collections.abc import Mapping
from functools import lru_cache
from itertools import count, islice

from bt_agent.fleet.planning.notation import ANOTHER, ANYONE, EVERYONE, EXCEPT, THEN
from bt_agent.fleet.registry import RobotInstance, RobotType
from bt_agent.planning.plan import PlanRequest
from bt_agent.planning.samples import CallSampler, SampledCall
from bt_agent.planning.verifier import AnswerVerifier

_MAX_SKILLS = 4
_MAX_CANDIDATES = 12

# The minimum robot count, a mission and its answer. a and b are robots; a1 and a2 are tasks for a; b1 is one for b.
# a1s is a1 in the third person; a1x is a1 with another argument, and a1_both is a1 with both arguments.
_TEMPLATES = (
    (1, "Yesterday {a} had to {a1}.", "clarify: What should the robots do?"),
    (1, "{a} should {a1}, or {a2} if that fails", "{a}: {a1}, or {a2} if that fails"),
    (1, "Someone {a1} and then {a2}, but never {a1x}", f"{ANYONE}: {{a1}} and then {{a2}}, but never {{a1x}}"),
    (2, "Before {a} {a1s}, have {b} {b1}", f"{{b}}: {{b1}}\n{THEN}\n{{a}}: {{a1}}"),
    (
        2,
        "I need one robot to {a1}, and after that a different one to {b1}",
        f"{ANYONE}: {{a1}}\n{THEN}\n{ANOTHER}: {{b1}}",
    ),
    (2, "Two robots {a1}", f"{ANYONE}: {{a1}}\n{ANYONE}: {{a1}}"),
    (2, "Tell {a} to {a1}. The others can {b1}.", f"{{a}}: {{a1}}\n{EVERYONE} {EXCEPT} {{a}}: {{b1}}"),
    (1, "Please {a1_both}", f"{ANYONE}: {{a1}}\n{ANYONE}: {{a1x}}"),
    (
        2,
        "{a} {a1s} while {b} {b1s}, and when they are done, both {a2}",
        f"{{a}}: {{a1}}\n{{b}}: {{b1}}\n{THEN}\n{{a}}, {{b}}: {{a2}}",
    ),
    (1, "All of you {a1}", f"{EVERYONE}: {{a1}}"),
)


def build_examples(robots: Mapping[str, RobotInstance]) -> dict[str, str]:
    """Return answers by mission. The robots and tasks rotate, so that the model learns none as the answer."""
    names = [name for name, robot in robots.items() if sample_tasks(robot.robot_type)]
    examples, counter = {}, count()
    for index, (robot_count, mission, answer) in enumerate(_TEMPLATES):
        if len(names) < robot_count:
            continue
        first = names[index % len(names)]
        others = [name for name in names[index % len(names) :] + names if name != first]
        second = min(others, key=lambda name: robots[name].robot_type is not robots[first].robot_type, default=first)
        fields = {"a": first, "b": second}
        for key, name in (("a1", first), ("a2", first), ("b1", second)):
            pairs = sample_tasks(robots[name].robot_type)
            if key == "a1" and "a1x" in answer:
                pairs = [pair for pair in pairs if _has_named_argument(pair[0])] or [(pairs[0][0],) * 2]
            cycle_count, position = divmod(next(counter) if key in answer else 0, len(pairs))
            task, variant = pairs[position][:: -1 if cycle_count % 2 else 1]
            fields |= {
                key: task.phrase,
                f"{key}s": re.sub(
                    r"^\w+?(o|s|sh|ch|x)?\b", lambda verb: verb[0] + "e" * bool(verb[1]) + "s", task.phrase
                ),
                f"{key}x": variant.phrase,
                f"{key}_both": task.phrase.replace(task.noun, f"{task.noun} and {variant.noun}", 1),
            }
        phrases = [fields[key] for key in set(re.findall(r"{([ab]\dx?)}", answer))]
        if len(set(phrases)) == len(phrases):
            examples[mission.format_map(fields)] = answer.format_map(fields)
    return examples


@lru_cache(64)
def sample_tasks(robot_type: RobotType) -> list[tuple[SampledCall, SampledCall]]:
    """Return two calls of each of a few simple skills. Each call is a valid plan from the initial state."""
    registry = robot_type.registry
    sampler = CallSampler(registry)
    verifier = AnswerVerifier(registry, PlanRequest("", registry.manifest.get_initial_state()))
    skills = [function for function in registry.functions.values() if function.target in registry.manifest.skills]
    skills.sort(key=lambda skill: (len(skill.required) > 1, skill.is_query, not skill.required))
    pairs = [(sampler.sample_call(skill), sampler.sample_call(skill)) for skill in skills[:_MAX_CANDIDATES]]
    pairs.sort(key=lambda pair: (bool(re.search(",| and ", pair[0].phrase)), not _has_named_argument(pair[0])))
    valid_pairs = (
        pair for pair in pairs if all((plan := verifier.verify_answer(call.code).plan) and plan.tree for call in pair)
    )
    return list(islice(valid_pairs, _MAX_SKILLS))


def _has_named_argument(call: SampledCall) -> bool:
    """Return whether the only argument of `call` is a name that ends its phrase, as in "go to the hall"."""
    return len(call.args) == 1 and call.noun.startswith("the ") and call.phrase.endswith(call.noun)
