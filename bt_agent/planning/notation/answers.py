"""Read a model's answer: a program, a program in the endpoints' flat JSON schema, or a tree or plan in JSON."""

import json
import re
from dataclasses import replace
from typing import Any, get_args

from bt_agent.diagnostics import InvalidError
from bt_agent.documents.json_text import parse_json
from bt_agent.llm.schema import build_strict_object
from bt_agent.planning.functions import FunctionRegistry
from bt_agent.planning.notation.candidate import NotationError, PlanCandidate
from bt_agent.planning.notation.program import DEFAULT_LIMITS, LoopLimits, parse_program
from bt_agent.planning.plan import PlanStatus
from bt_agent.tree.formats.parser import parse_tree

_STRING = {"type": "string"}
# It has no recursion, union or optional field, so that every provider accepts it.
ANSWER_SCHEMA = build_strict_object(
    {
        "status": _STRING | {"enum": list(get_args(PlanStatus))},
        "steps": {"type": "array", "items": build_strict_object({"code": _STRING, "why": _STRING})},
        "ignored": {"type": "array", "items": _STRING},
        "spoken_response": _STRING,
    }
)
_REASONING_END = re.compile(r"</think(?:ing)?>")
_FENCE = re.compile(r"^```\w*[ \t]*\r?\n(.*?)```[ \t]*\r?$", re.DOTALL | re.MULTILINE)
_JSON_START = re.compile(
    r'\A\s*\{|(?:^|(?<=[:.!] ))[ \t]*\{\s*"(?:status|steps|plan|spoken_response|ignored)"', re.MULTILINE
)


def parse_answer(text: str, registry: FunctionRegistry, limits: LoopLimits = DEFAULT_LIMITS) -> PlanCandidate:
    """Parse `text`, without any reasoning or prose around it. Raises NotationError, also if it is truncated."""
    if not text.lstrip().startswith("{"):
        text = _REASONING_END.split(text, 1)[-1]
    if text.lstrip().startswith("<think"):
        raise NotationError("the reasoning does not end")
    if len(blocks := _FENCE.findall(text)) > 1:
        raise NotationError("it has several code blocks. Give one")
    text = blocks[0] if blocks else text
    if not (start := _JSON_START.search(text)):
        return parse_program(text, registry, limits)
    try:
        answer = _drop_nulls(parse_json(text[start.start() : text.rfind("}") + 1]))
        status, ignored = answer.get("status"), answer.get("ignored")
        if status not in get_args(PlanStatus):
            raise ValueError(f"status must be one of {', '.join(get_args(PlanStatus))}")
        has_program = status in {"EXECUTE", "ADD_WAYPOINT"}
        candidate = _parse_steps(answer, registry, limits) if has_program else PlanCandidate(status)
    except (ValueError, InvalidError, RecursionError) as error:
        raise NotationError(str(error)) from None
    return replace(
        candidate,
        spoken_response=candidate.spoken_response or str(answer.get("spoken_response", "")),
        ignored=tuple(map(str, ignored)) if isinstance(ignored, list) else (),
    )


def extract_program(answer: str) -> str | None:
    """Return the program in an answer that has parsed, or None if it has another form or any text around it."""
    if not _JSON_START.search(answer):
        return None if _FENCE.search(answer) or _REASONING_END.search(answer) else answer.strip()
    try:
        return "\n".join(step["code"] for step in json.loads(answer)["steps"]) or None
    except (ValueError, LookupError, TypeError):
        return None


def format_answer(candidate: PlanCandidate, program: str, why: str) -> str:
    """Format an example `program`, which parses to `candidate`, in `ANSWER_SCHEMA`."""
    statements = (
        re.split(r"\n(?!\s|(?:else|elif|except|finally)\b)", program) if candidate.root or candidate.waypoint else []
    )
    steps = [{"code": statement, "why": why} for statement in statements]
    answer = {"status": candidate.status, "steps": steps, "ignored": [], "spoken_response": candidate.spoken_response}
    return json.dumps(answer, ensure_ascii=False)


def _parse_steps(answer: dict[str, Any], registry: FunctionRegistry, limits: LoopLimits) -> PlanCandidate:
    steps = answer.get("steps")
    if not isinstance(steps, list) or any(_has_text(step, "skill") for step in steps):
        return PlanCandidate("EXECUTE", parse_tree({key: answer[key] for key in answer if key != "ignored"}).root)
    if not all(_has_text(step, "code") for step in steps):
        return PlanCandidate("EXECUTE", parse_tree({"sequence": steps}).root)
    lines = [(line, str(step.get("why", ""))) for step in steps for line in step["code"].split("\n")]
    justifications = {number: why for number, (_, why) in enumerate(lines, 1)}
    return parse_program("\n".join(line for line, _ in lines) or "pass", registry, limits, justifications)


def _has_text(step: Any, key: str) -> bool:
    return isinstance(step, dict) and isinstance(step.get(key), str)


def _drop_nulls(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _drop_nulls(value) for key, value in data.items() if value is not None}
    return [_drop_nulls(item) for item in data] if isinstance(data, list) else data
