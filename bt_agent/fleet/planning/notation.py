"""The notation of a decomposition: lines for the embedded model, and a flat JSON schema for an endpoint."""

import json
import re
from collections.abc import Iterator
from itertools import groupby
from typing import Annotated

from pydantic import Field, StringConstraints, ValidationError

from bt_agent.documents.model import format_location
from bt_agent.fleet.transport.messages import FrozenModel
from bt_agent.llm.errors import ModelError
from bt_agent.llm.schema import build_strict_object

ANYONE, ANOTHER, EVERYONE, EXCEPT, THEN, CLARIFY = "anyone", "another", "everyone", "except", "then", "clarify"
_MAX_LINES = 60

# Names are free text: a grammar or an enum that listed them would turn an unknown robot into a known one.
GRAMMAR = rf"""root ::= task ("\n" ("{THEN}\n")? task){{0,{_MAX_LINES}}} | "{CLARIFY}: " [^\n]+
task ::= "{EVERYONE} {EXCEPT} "? name (", " name)* ": " [^\n]+
name ::= [A-Za-z] [A-Za-z0-9_]*"""
_STRING = {"type": "string"}
_TASK_SCHEMA = build_strict_object({"stage": {"type": "integer"}, "assignee": _STRING, "goal": _STRING})
SCHEMA = build_strict_object(
    {
        "tasks": {"type": "array", "items": _TASK_SCHEMA},
        "ignored": {"type": "array", "items": _STRING},
        "question": _STRING,
    }
)


class DecompositionError(ModelError):
    """A malformed decomposition. The message is used in the repair prompt."""


class MissionTask(FrozenModel):
    """`assignee` is a keyword, robot names, or `everyone except` and names. Lower stages run first."""

    stage: int
    assignee: str = Field(pattern=r"\w")
    goal: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]

    @property
    def is_complement(self) -> bool:
        """Whether the task is for every robot that is not in `names`."""
        return self.assignee.casefold().split()[:1] == [EVERYONE]

    @property
    def names(self) -> list[str]:
        """The robot names in `assignee`, as the model spelled them."""
        text = re.sub(rf"(?i)^\s*({EVERYONE}(\s+{EXCEPT}\s|\s*$)|({ANYONE}|{ANOTHER})\s*$)", "", self.assignee)
        return [name.strip() for name in re.split(r",| and ", text) if name.strip()]


class Decomposition(FrozenModel):
    """A model's answer. With a `question`, no task runs. `ignored` quotes what no task serves."""

    tasks: list[MissionTask]
    ignored: list[str] = Field(default_factory=list)
    question: str | None = ""


def parse_decomposition(text: str) -> Decomposition:
    """Parse either form, without any reasoning or code fence. Raises DecompositionError."""
    text = re.sub(r"(?s)^.*</think(ing)?>|```\w*", "", text)
    try:
        if start := re.search(r'\{\s*"(tasks|ignored|question)"', text):
            return Decomposition.model_validate_json(text[start.start() : text.rfind("}") + 1])
        tasks, stage = [], 1
        for line in filter(str.strip, text.splitlines()):
            head, _, tail = map(str.strip, line.partition(":"))
            if head.casefold() == CLARIFY:
                return Decomposition(tasks=[], question=tail)
            if head.casefold() == THEN and not tail:
                stage += 1
            elif tail:
                tasks.append(MissionTask(stage=stage, assignee=head, goal=tail))
            else:
                raise ValueError(f'the line {line[:80]!r} is neither "{THEN}" nor "assignee: task"')
        return Decomposition(tasks=tasks)
    except ValidationError as error:
        first = error.errors()[0]
        reason = f"{format_location(first['loc'])} {first['msg']}".strip()
    except ValueError as error:
        reason = str(error)
    raise DecompositionError(f"The answer is not in the format: {reason}.")


def format_decomposition(decomposition: Decomposition, as_json: bool) -> str:
    if as_json:
        return json.dumps(decomposition.model_dump(), ensure_ascii=False)
    if decomposition.question:
        return f"{CLARIFY}: {decomposition.question}"
    stages = ("\n".join(f"{task.assignee}: {task.goal}" for task in stage) for stage in iter_stages(decomposition))
    return f"\n{THEN}\n".join(stages)


def iter_stages(decomposition: Decomposition) -> Iterator[list[MissionTask]]:
    tasks = sorted(decomposition.tasks, key=lambda task: task.stage)
    return (list(stage) for _, stage in groupby(tasks, lambda task: task.stage))
