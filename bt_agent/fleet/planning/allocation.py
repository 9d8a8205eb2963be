"""Ask a model to allocate the unassigned tasks to robots, based on their manifests and state."""

import json
import re
from collections.abc import Iterable, Mapping

from bt_agent.diagnostics import format_list
from bt_agent.expressions.values import Value, format_value
from bt_agent.fleet.mission import Outline
from bt_agent.fleet.planning.examples import sample_tasks
from bt_agent.fleet.registry import RobotInstance, RobotType
from bt_agent.llm.client import GenerationContext, LlmClient, Prompt
from bt_agent.llm.schema import build_strict_object

MAX_VARIABLES = 8
MAX_TYPES = 6

_RULES = "For each task, name the robot that has the skills for it and is best placed. Spread the work."


def allocate_robots(
    outline: Outline, robots: Mapping[str, RobotInstance], model: LlmClient, context: GenerationContext
) -> Outline:
    """Return `outline` with a preferred robot for each unassigned task. `build_mission` allocates any that remain."""
    names_by_type: dict[RobotType, list[str]] = {}
    for name, instance in robots.items():
        names_by_type.setdefault(instance.robot_type, []).append(name)
    tasks = [spec for spec in outline.parts if not spec.robot]
    states = [line for names in names_by_type.values() for line in _format_differing_state(names, robots)]
    if not tasks or (len(names_by_type) == 1 and not states):
        return outline
    descriptions = [line for entry in names_by_type.items() for line in _describe_robot_type(*entry)]
    prefix = [("system", "\n".join([_RULES, *descriptions]))]
    if examples := {
        names[0]: calls[0][0].phrase for each, names in names_by_type.items() if (calls := sample_tasks(each))
    }:
        answer = ", ".join(examples) if model.is_embedded else json.dumps({"robots": [*examples]})
        prefix += [("user", _format_tasks(examples.values())), ("assistant", answer)]
    question = "\n".join([*states, _format_tasks(task.goal for task in tasks)])
    grammar = f'root ::= robot (", " robot){{{len(tasks) - 1}}}\nrobot ::= {" | ".join(map(json.dumps, robots))}'
    schema = build_strict_object({"robots": {"type": "array", "items": {"type": "string", "enum": [*robots]}}})
    response = model.generate_response(Prompt(prefix, [("user", question)], grammar, schema, 60 * len(tasks)), context)
    names = re.findall(r"\w+", response.text.rpartition(":")[2])
    choices = {task.name: name for task, name in zip(tasks, names, strict=False) if name in robots}
    # The (robot, stage) pairs that already have a task.
    occupied = {(spec.robot, tuple(spec.after)) for spec in outline.parts}
    specs = []
    for spec in outline.parts:
        if chosen := choices.get(spec.name):
            candidates = [chosen, *names_by_type[robots[chosen].robot_type]]
            chosen = next((name for name in candidates if (name, tuple(spec.after)) not in occupied), chosen)
            occupied.add((chosen, tuple(spec.after)))
        specs.append(spec.model_copy(update={"robot": chosen or spec.robot}))
    return outline.model_copy(update={"parts": specs})


def _format_tasks(goals: Iterable[str]) -> str:
    return "\n".join(f"Task {number}: {goal}" for number, goal in enumerate(goals, 1))


def _describe_robot_type(robot_type: RobotType, names: list[str]) -> list[str]:
    manifest = robot_type.manifest
    return [
        f"{', '.join(names)} can: {format_list(manifest.skills, 30)}. {_abbreviate_value(manifest.description, 160)}",
        *(
            f"  {key}: {format_list(_abbreviate_value(member.name) for member in members)}"
            for key, members in list(manifest.types.items())[:MAX_TYPES]
        ),
    ]


def _format_differing_state(names: list[str], robots: Mapping[str, RobotInstance]) -> list[str]:
    """Return a line for each of `names`, which are of one type, with the variables in which they differ."""
    states = {
        name: {key: _abbreviate_value(value) for key, value in robots[name].report.state.items()} for name in names
    }
    variables = robots[names[0]].robot_type.manifest.variables_by_key
    keys = [key for key in variables if len({state.get(key) for state in states.values()}) > 1][:MAX_VARIABLES]
    return [
        f"{name}: " + ", ".join(f"{key} = {state.get(key, 'unknown')}" for key in keys)
        for name, state in states.items()
        if keys
    ]


def _abbreviate_value(value: Value, max_length: int = 40) -> str:
    text = f"{value:.3g}" if isinstance(value, float) else value if isinstance(value, str) else format_value(value)
    return " ".join(text.split())[:max_length]
