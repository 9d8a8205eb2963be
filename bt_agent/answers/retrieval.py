"""Find any tool's lines that match a question's words, since a small model often chooses the wrong tool."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from bt_agent.answers.context import ReadContext
from bt_agent.answers.ranking import rank_lines, truncate_line
from bt_agent.answers.tools import ToolResult, list_available_tools
from bt_agent.diagnostics import AgentError

MAX_RELATED_LINES = 3
_MAX_LINE_LENGTH = 200
_MIN_SCORE_RATIO = 0.5  # To the best line's.
_COSTLY_TOOLS = {"topics", "camera"}  # They subscribe to large messages.


def read_overviews(context: ReadContext, question: str) -> dict[str, ToolResult]:
    """Return the whole result of each tool that needs no name and can be read, by the tool's name."""
    overviews = {}
    for tool in list_available_tools(context):
        if not (tool.requires_name or tool.name in _COSTLY_TOOLS):
            with suppress(AgentError):
                overviews[tool.name] = tool.call(context, {"query": question}, sys.maxsize)
    return overviews


def find_related_lines(
    overviews: Mapping[str, ToolResult], results: Sequence[ToolResult], question: str
) -> dict[str, ToolResult]:
    """Return the best line of the best `overviews`, if it matches `question` as well as any line of `results`."""
    tool_names = {line: name for name, overview in overviews.items() for line in overview.text.split("\n")}
    shown = dict.fromkeys(line for result in results for line in result.text.split("\n"))
    scores = dict(rank_lines([*(shown | tool_names)], question, matches_abbreviations=False))
    min_score = max([_MIN_SCORE_RATIO * max(scores.values(), default=0), *map(scores.__getitem__, shown)])
    related: dict[str, ToolResult] = {}
    for line, score in scores.items():
        if score and score >= min_score and line not in shown and len(related) < MAX_RELATED_LINES:
            name = tool_names[line]
            related.setdefault(name, replace(overviews[name], text=truncate_line(line, _MAX_LINE_LENGTH)))
    return related
