"""The table of read-only tools. Every result is redacted, escaped and bounded here."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from bt_agent.answers import agent_tools, camera_tools, graph_tools, health_tools, run_tools, tf_tools, topic_tools
from bt_agent.answers.context import ReadContext
from bt_agent.answers.ranking import fit_lines
from bt_agent.answers.redaction import redact_text
from bt_agent.diagnostics import AgentError, suggest_name
from bt_agent.text import to_printable

MAX_RESULT_LENGTH = 4000
MAX_ARGUMENT_LENGTH = 1000
# The limits on a tool's output before it is ranked.
_MAX_LINES, _MAX_LINE_LENGTH = 5000, 10_000


@dataclass(frozen=True, slots=True)
class ToolResult:
    """`image` is a JPEG."""

    source: str
    text: str
    image: bytes | None = None


@dataclass(frozen=True, slots=True)
class ReadTool:
    """A tool whose `read` takes the context, a name and a query. It returns lines, summary first, or a JPEG.

    Attributes:
        source: The phrase by which an answer cites it. `{}` is the name.
        list_names: Returns the values of its `name` argument, each with its type if it has one.
        quotes_robot: Whether its output may echo a secret parameter.
    """

    name: str
    description: str
    source: str
    read: Callable[[ReadContext, str, str], Iterable[str] | bytes]
    list_names: Callable[[ReadContext], dict[str, str]] | None = None
    requires_name: bool = False
    needs_graph: bool = True
    quotes_robot: bool = False

    @property
    def input_schema(self) -> dict[str, Any]:
        text = {"type": "string", "maxLength": MAX_ARGUMENT_LENGTH}
        properties = {"name": text} if self.list_names else {}
        properties["query"] = text | {"description": "Words that select the lines to keep, if the result is long."}
        required = ["name"] if self.requires_name else []
        return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}

    def call(self, context: ReadContext, args: Mapping[str, Any], max_length: int = MAX_RESULT_LENGTH) -> ToolResult:
        """Return a result of about `max_length` characters at most. Raises AgentError if the source is unavailable."""
        self._check_arguments(args)
        name, query = args.get("name", ""), args.get("query", "")
        source = to_printable(self.source.format(name).strip())
        if isinstance(output := self.read(context, name, query), bytes):
            return ToolResult(source, "The frame is attached.", output)
        lines = [line[:_MAX_LINE_LENGTH].rstrip() for line in islice(output, _MAX_LINES)]
        secrets = context.list_secrets() if self.quotes_robot else []
        return ToolResult(
            source, fit_lines([to_printable(redact_text(line, secrets)) for line in lines], query, max_length)
        )

    def _check_arguments(self, args: Mapping[str, Any]) -> None:
        for key, value in args.items():
            if key not in (keys := self.input_schema["properties"]):
                raise AgentError(f"{self.name} has no argument {key[:80]!r}; {suggest_name(key, keys)}")
            if not isinstance(value, str) or len(value) > MAX_ARGUMENT_LENGTH:
                raise AgentError(f"{key} must be text of at most {MAX_ARGUMENT_LENGTH:,} characters.")
        if self.requires_name and not args.get("name"):
            raise AgentError(f"{self.name} requires the argument name.")


TOOLS = {
    tool.name: tool
    for tool in (
        ReadTool(
            "state",
            "What the robot is doing now, and its state variables.",
            "the robot's state",
            lambda context, *_: agent_tools.read_state(context),
            needs_graph=False,
            quotes_robot=True,
        ),
        ReadTool(
            "queue",
            "Waiting and scheduled missions.",
            "the mission queue",
            lambda context, *_: agent_tools.read_queue(context),
            needs_graph=False,
        ),
        ReadTool(
            "runs",
            "Past runs, and why they failed.",
            "the traces of past runs",
            lambda context, *_: run_tools.read_runs(context),
            needs_graph=False,
            quotes_robot=True,
        ),
        ReadTool(
            "manifest",
            "The robot's skills, their limits, named places, zones and rules.",
            "the manifest",
            lambda context, name, _: agent_tools.read_manifest(context, name),
            agent_tools.list_manifest_entries,
            needs_graph=False,
        ),
        ReadTool(
            "nodes",
            "Which ROS nodes are running.",
            "the list of nodes",
            lambda context, *_: graph_tools.read_nodes(context),
        ),
        ReadTool(
            "node",
            "What one node publishes, subscribes to and serves.",
            "the node {}",
            lambda context, name, _: graph_tools.read_node(context, name),
            graph_tools.list_nodes,
            requires_name=True,
        ),
        ReadTool(
            "topics",
            "All topics, and which are silent.",
            "the list of topics",
            lambda context, _, query: topic_tools.read_topics(context, query),
        ),
        ReadTool(
            "topic",
            "One topic's rate, publishers, subscribers and latest message.",
            "the topic {}",
            lambda context, name, _: topic_tools.read_topic(context, name),
            topic_tools.list_topics,
            requires_name=True,
            quotes_robot=True,
        ),
        ReadTool(
            "servers",
            "Which action servers and services are available.",
            "the list of servers",
            lambda context, *_: graph_tools.read_servers(context),
        ),
        ReadTool(
            "parameters",
            "The configured settings of all nodes.",
            "the nodes' parameters",
            lambda context, _, query: graph_tools.read_parameters(context, query),
            quotes_robot=True,
        ),
        ReadTool(
            "tf",
            "Coordinate frames, and the transforms between them.",
            "tf",
            lambda context, _, query: tf_tools.read_transforms(context, query),
        ),
        ReadTool(
            "diagnostics",
            "Hardware health, faults and temperatures.",
            "/diagnostics",
            lambda context, *_: health_tools.read_diagnostics(context),
            quotes_robot=True,
        ),
        ReadTool(
            "log",
            "Errors and warnings that nodes logged recently.",
            "/rosout",
            lambda context, *_: health_tools.read_log(context),
            quotes_robot=True,
        ),
        ReadTool(
            "camera",
            "A picture of what the robot sees.",
            "the camera {}",
            lambda context, name, _: camera_tools.capture_frame(context, name),
            camera_tools.list_cameras,
        ),
    )
}


def list_available_tools(context: ReadContext) -> list[ReadTool]:
    """Return the tools that the back end and the manifest support, without connecting to the graph."""
    tools = [tool for tool in TOOLS.values() if context.connect_graph or not tool.needs_graph]
    return [tool for tool in tools if tool.name != "camera" or context.manifest.cameras]
