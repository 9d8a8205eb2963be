"""Convert the two flat plan formats, `steps` and `plan`, to a sequence."""

import re
from typing import Any

from pydantic import Field

from bt_agent.diagnostics import Diagnostic, InvalidError
from bt_agent.documents.model import StrictModel, parse_model
from bt_agent.documents.reader import LocatedDict, find_line
from bt_agent.expressions.values import Value

_STEP_RESULT_PATTERN = re.compile(r"step_[0-9]+(\.\w+)+")


class Step(StrictModel):
    skill: str
    args: dict[str, Value] = Field(default_factory=dict)
    why: str = ""


class StepsPlan(StrictModel):
    goal: str = ""
    steps: list[Step] = Field(min_length=1)


class Primitive(StrictModel):
    skill: str = Field(alias="primitive")
    args: dict[str, Value] = Field(default_factory=dict, alias="parameters")
    why: str = Field("", alias="justification")


class PrimitivesPlan(StrictModel):
    status: str = "EXECUTE"
    steps: list[Primitive] = Field(alias="plan", min_length=1)
    spoken_response: str = ""


def is_flat_plan(document: Any) -> bool:
    return isinstance(document, dict) and any(isinstance(document.get(key), list) for key in ("steps", "plan"))


def convert_flat_plan(document: dict[str, Any], file: str | None) -> dict[str, Any]:
    """Return the document of the equivalent sequence, in which `$step_1` is the result of step 1."""
    if (status := document.get("status", "EXECUTE")) != "EXECUTE":
        message = f"The plan's status is {status}, so it must not run. Only status EXECUTE is accepted."
        raise InvalidError(Diagnostic("syntax", message, file, find_line(document, ("status",))))
    key = "steps" if "steps" in document else "plan"
    plan = parse_model(StepsPlan, document, file) if key == "steps" else parse_model(PrimitivesPlan, document, file)
    steps: list[Step | Primitive] = [*plan.steps]
    nodes, referenced_steps = [], set()
    for index, step in enumerate(steps):
        node = LocatedDict(find_line(document, (key, index)))
        node[step.skill] = args = {}
        for name, value in step.args.items():
            is_step_result = isinstance(value, str) and _STEP_RESULT_PATTERN.fullmatch(value)
            argument = _resolve_argument_name(name, value) if is_step_result else name
            if argument in args:
                message = f"The argument {argument} is given twice. Remove one."
                raise InvalidError(Diagnostic("syntax", message, file, node.line))
            args[argument] = f"${value}" if is_step_result else value
            if str(args[argument]).startswith("$step_"):
                referenced_steps.add(args[argument][1:].partition(".")[0])
        node.update({"why": step.why} if step.why else {})
        nodes.append(node)
    for number, node in enumerate(nodes, 1):
        node.update({"as": f"step_{number}"} if f"step_{number}" in referenced_steps else {})
    return {"sequence": nodes}


def _resolve_argument_name(name: str, source: str) -> str:
    """Return `object_id` for `object_ref: step_1.object_id`, and `target_pose` for `target_ref: step_1.pose`."""
    if not name.endswith("_ref"):
        return name
    stem, suffix = name.removesuffix("_ref"), re.split(r"[._]", source)[-1]
    return stem if stem.rpartition("_")[2] == suffix else f"{stem}_{suffix}"
