"""Ask a model to decompose a mission into ordered natural-language tasks. Each robot's planner builds the trees.

The prompt omits skills and state: given those, a small model starts to plan and deviates from the mission.
"""

from collections.abc import Collection, Mapping, Sequence

from bt_agent.diagnostics import AgentError, suggest_name
from bt_agent.fleet.mission import MAX_PARTS, Outline, PartSpec
from bt_agent.fleet.planning.discrepancies import find_discrepancies, find_ignored_clauses
from bt_agent.fleet.planning.examples import build_examples
from bt_agent.fleet.planning.notation import (
    ANOTHER,
    GRAMMAR,
    SCHEMA,
    Decomposition,
    DecompositionError,
    format_decomposition,
    iter_stages,
    parse_decomposition,
)
from bt_agent.fleet.registry import RobotInstance
from bt_agent.llm.client import GenerationContext, LlmClient, Prompt
from bt_agent.planning.matching import find_name_spans, normalise_name, split_words

MAX_ATTEMPTS = 2

_RULES = """\
Split a mission into tasks for the robots {robots}. Write each task as an order to one robot, in the mission's own \
words. Keep each condition and ban in the tasks that it governs. Leave nothing out and add nothing. \
The assignee is the robots that the mission names, even unknown ones; or else anyone, everyone, \
everyone except some, or another (not the robot of the task before). """
_LINE_RULES = 'Tasks run at the same time. Only where the mission gives an order, put a line "then" between them.'
_JSON_RULES = """\
Tasks of one `stage` run at the same time, after all of the earlier stages; use one stage unless the mission gives \
an order. Steps that one unnamed robot must do in turn are one task. A task cannot read another robot's results. \
Keep a start time or a period in each task that it governs. \
`ignored` quotes the parts of the mission that no task serves. If the mission asks for nothing, is unclear or cannot \
be split like this, give no tasks and a `question` in its language. Answer with one JSON object and nothing else."""


class UnclearMissionError(AgentError):
    """The mission needs the operator's answer to the question that is the message."""

    exit_code = 4


def decompose_mission(
    goal: str, robots: Mapping[str, RobotInstance], model: LlmClient, context: GenerationContext
) -> Outline:
    """Return the model's outline, after at most one repair. Discrepancies that remain are in its `left_out`.

    Raises UnclearMissionError, or ModelError if no answer is usable.
    """
    rules = _RULES.format(robots=", ".join(robots)) + (_LINE_RULES if model.is_embedded else _JSON_RULES)
    prefix = [("system", rules)]
    for mission, lines in build_examples(robots).items():
        answer = format_decomposition(parse_decomposition(lines), as_json=not model.is_embedded)
        prefix += [("user", mission), ("assistant", answer)]
    turns, outline = [("user", " ".join(goal.split()))], None
    for _ in range(MAX_ATTEMPTS):
        answer = model.generate_response(Prompt(prefix, turns, GRAMMAR, SCHEMA, 100 + 2 * len(goal)), context).text
        try:
            outline = build_outline(decomposition := parse_decomposition(answer), goal, robots)
            # An endpoint may translate, paraphrase or calculate, so spelling is no evidence against its answer.
            errors = find_discrepancies(goal, decomposition.tasks, robots) if model.is_embedded else []
            outline = outline.model_copy(update={"left_out": errors})
        except DecompositionError as error:
            errors = [str(error)]
        if not errors:
            break
        context.record("verdict", ok=False, diagnostics=errors)
        turns = [*turns, ("assistant", answer), ("user", f"(Fix this: {' '.join(errors)})\n{turns[0][1]}")]
    if not outline:
        raise DecompositionError(f"The model {model.name} gave no usable decomposition. {errors[0]}")
    return outline


def build_outline(decomposition: Decomposition, goal: str, robots: Collection[str]) -> Outline:
    """Expand each task into one part for each of its robots. A part for a named robot gets no standby."""
    if decomposition.question:
        raise UnclearMissionError(decomposition.question)
    specs: list[PartSpec] = []
    distinct_from: dict[str, list[str]] = {}
    previous_stage: list[str] = []
    previous_parts: list[str] = []
    for stage in iter_stages(decomposition):
        stage_start = len(specs)
        for task in stage:
            named = [_resolve_robot(name, goal, robots) for name in task.names]
            others = [name for name in robots if name not in named]
            assignees: Sequence[str | None] = others if task.is_complement else named or (None,)
            if not assignees:
                raise UnclearMissionError(f'No robot is left for "{task.goal}". Which one should do it?')
            parts = {str(number): robot for number, robot in enumerate(dict.fromkeys(assignees), len(specs) + 1)}
            specs += [
                PartSpec(name=name, robot=robot, goal=task.goal, after=previous_stage, standby=[] if robot else None)
                for name, robot in parts.items()
            ]
            if task.assignee.strip().casefold() == ANOTHER:
                distinct_from[specs[-1].name], previous_parts = previous_parts, [*previous_parts, *parts]
            else:
                previous_parts = [*parts]
        previous_stage = [spec.name for spec in specs[stage_start:]]
    if not 0 < len(specs) <= MAX_PARTS:
        raise DecompositionError(f"The answer has {len(specs):,} tasks; it must have from 1 to {MAX_PARTS}.")
    ignored = decomposition.ignored or find_ignored_clauses(goal, decomposition.tasks)
    return Outline(goal=goal, parts=specs, is_model_generated=True, ignored=ignored, distinct_from=distinct_from)


def _resolve_robot(name: str, goal: str, robots: Collection[str]) -> str:
    """Return the robot that `name` spells. An unknown name from `goal` is not repaired, as another robot would move."""
    matches = [name] if name in robots else [robot for robot in robots if normalise_name(robot) == normalise_name(name)]
    if len(matches) == 1:
        return matches[0]
    error_type = UnclearMissionError if find_name_spans(name, split_words(goal)) else DecompositionError
    raise error_type(f"The robot {name[:80]} is not among the ready robots; {suggest_name(name, robots)}")
