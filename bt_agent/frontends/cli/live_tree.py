"""Display a running tree: redrawn on a terminal, otherwise as one line per call result."""

from collections.abc import Callable, Mapping
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.text import Text

from bt_agent.execution.view import NodeView
from bt_agent.frontends.cli.verbose import is_verbose
from bt_agent.text import to_printable
from bt_agent.tree.rendering.labels import format_call
from bt_agent.tree.rendering.outline import walk_with_prefixes

_STATUS_STYLES = {
    "idle": ("·", "dim"),
    "running": ("▶", "bold cyan"),
    "cancelling": ("■", "bold yellow"),
    "succeeded": ("✓", "green"),
    "failed": ("✗", "red"),
    "rejected": ("✗", "red"),
    "cancelled": ("■", "yellow"),
    "unconfirmed": ("?", "bold red"),
}
_PROGRESS_BAR_WIDTH = 10


class LiveTree:
    """A progress display that is driven by a task's trace records."""

    def __init__(self, get_view: Callable[[], NodeView | None]) -> None:
        self._get_view = get_view
        self._console = Console(highlight=False)
        self._live: Live | None = None
        self._calls_by_goal: dict[str, str] = {}

    def on_record(self, record: Mapping[str, Any]) -> None:
        match record["kind"]:
            case "tree" if self._console.is_terminal and not is_verbose():  # Log lines would corrupt the display.
                self._live = Live(console=self._console, get_renderable=self._render_frame, refresh_per_second=8)
                self._live.start()
                self._console.show_cursor()  # Ctrl-Z would leave it hidden in the shell.
            case "outcome":
                self.close()
            case "call" if not self._live:
                self._calls_by_goal[record["goal"]] = format_call(record["skill"], record["args"])
            case "result" if record["goal"] in self._calls_by_goal:
                _print_outcome(self._calls_by_goal.pop(record["goal"]), record)
            case "poll" if not self._live:
                _print_outcome(f"{format_call(record['skill'], record['args'])} was polled, and", record)

    def close(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def _render_frame(self) -> Text:
        view = self._get_view()
        return render_tree(view, self._console.height - 2) if view else Text()


def _print_outcome(subject: str, record: Mapping[str, Any]) -> None:
    failure = record.get("failure")
    text = f"{subject} {record['outcome']}" + (f": {failure['message']}" if failure else "")
    print(_STATUS_STYLES[record["outcome"]][0], to_printable(text), flush=True)


def render_tree(view: NodeView, height: int) -> Text:
    """Render at most `height` rows of `view`, centred on the running leaf."""
    rows = list(walk_with_prefixes(view, lambda node: node.children))
    visited_indices = [index for index, (_, node) in enumerate(rows) if node.status != "idle"]
    running_indices = [index for index in visited_indices if rows[index][1].status == "running"]
    start_index = max(0, min((running_indices or visited_indices or [0])[-1] - height // 2, len(rows) - height))
    lines = [
        Text.assemble((prefix, "dim"), _render_node(node)) for prefix, node in rows[start_index : start_index + height]
    ]
    return Text("\n", no_wrap=True, overflow="ellipsis").join(lines)


def _render_node(node: NodeView) -> Text:
    icon, style = _STATUS_STYLES[node.status]
    notes = [node.stage, node.message if not node.children or node.status == "running" else None]
    if node.progress is not None and 0 <= node.progress <= 1:
        progress_bar = ("━" * round(node.progress * _PROGRESS_BAR_WIDTH)).ljust(_PROGRESS_BAR_WIDTH, "╌")
        notes.insert(0, f"{progress_bar} {node.progress:.0%}")
    return Text.assemble(
        (f"{icon} {to_printable(node.label)}", style), "  ", to_printable(" ".join(filter(None, notes)))
    )
