"""The names among which the model chooses a tool's argument."""

import re
from contextlib import suppress
from itertools import islice

from bt_agent.answers.context import ReadContext
from bt_agent.answers.ranking import filter_lines
from bt_agent.answers.tools import TOOLS
from bt_agent.diagnostics import AgentError, format_list
from bt_agent.text import to_printable

MAX_RETRIEVED = 4  # Of each tool.
_ROS_NAME = re.compile(r"(?<![\w/])(?:/[A-Za-z_]\w*)+", re.ASCII)


class NameCatalogue:
    """Lists up to `max_count` names of each tool in `fixed_text`, and the best of the rest in `retrieved_text`.

    `fixed_text` does not depend on `question`, so it can be cached. `names` has the valid arguments by tool. They
    include the ROS names in `question`, so that one which does not exist is reported, not replaced by another.
    """

    def __init__(self, context: ReadContext, question: str, max_count: int) -> None:
        self.names: dict[str, list[str]] = {}
        fixed_lines, retrieved_lines = [f"state: {format_list(context.manifest.state, max_count) or 'none'}"], []
        for tool in TOOLS.values():
            types: dict[str, str] = {}
            with suppress(AgentError):
                types = tool.list_names(context) if tool.list_names else {}
            labels = {f"{name} ({kind})" if kind else name: name for name, kind in types.items()}
            fixed, remaining = list(islice(labels, max_count)), list(labels)[max_count:]
            retrieved = filter_lines(remaining, question)[:MAX_RETRIEVED] if remaining else []
            fixed_lines += [f"{tool.name}: {', '.join(fixed)}"] if fixed else []
            retrieved_lines += [f"{tool.name}: {', '.join(retrieved)}"] if retrieved else []
            mentioned = _ROS_NAME.findall(question) if tool.requires_name else []
            self.names[tool.name] = list(dict.fromkeys([*map(labels.__getitem__, fixed + retrieved), *mentioned]))
        self.fixed_text, self.retrieved_text = (
            "\n".join(map(to_printable, each)) for each in (fixed_lines, retrieved_lines)
        )
