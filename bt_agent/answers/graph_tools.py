"""The tools that read the nodes, servers and parameters of a ROS graph."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from bt_agent.answers.context import ReadContext
from bt_agent.answers.formatting import format_count, format_field
from bt_agent.answers.ranking import filter_lines
from bt_agent.diagnostics import format_list

# Hidden names, this package's own, and what every node has. /parameter_events also carries secrets.
_INFRASTRUCTURE = re.compile(
    r"/_|/bt_agent(_client|_viewer|_fleet)?/|/bt_agent_(client|viewer)$|/rosapi/"
    r"|/(rosout|parameter_events|get_type_description|(describe|get|list|set)_parameter\w*)$"
)
_STANDARD_PARAMETER = re.compile(r" (use_sim_time|start_type_description_service|qos_overrides)\b")


def filter_names(names: Iterable[str], namespace: str = "") -> list[str]:
    """Return the `names` under `namespace` that are no infrastructure, sorted."""
    return sorted(name for name in names if name.startswith(f"{namespace}/") and not _INFRASTRUCTURE.search(name))


def list_nodes(context: ReadContext) -> dict[str, str]:
    return dict.fromkeys(filter_names(context.graph.list_nodes(), context.graph.namespace), "")


def read_nodes(context: ReadContext) -> Iterator[str]:
    counts = Counter(filter_names(context.graph.list_nodes(), context.graph.namespace))
    duplicates = "".join(f" {count} have the same name, {name}." for name, count in counts.items() if count > 1)
    yield f"There are {format_count(counts.total(), 'running node')}.{duplicates}"
    yield from (f"{name} is running." for name in counts)


def read_node(context: ReadContext, name: str) -> Iterator[str]:
    if not (count := context.graph.list_nodes().count(name)):
        yield f"The node {name} is not running."
        return
    yield f"The node {name} is running" + (f" {count} times, under one name." if count > 1 else ".")
    interfaces = context.graph.find_interfaces(name)
    for verb, names in zip(("publishes", "subscribes to", "serves"), interfaces, strict=True):
        yield f"It {verb} {format_list(filter_names(names), 100) or 'nothing'}."


def read_servers(context: ReadContext) -> Iterator[str]:
    graph = context.graph
    servers = graph.list_servers()
    interfaces = {name: skill.interface for name, skill in context.manifest.skills.items()}
    names = {
        skill: graph.resolve_name(each.name, each.type)
        for skill, each in interfaces.items()
        if each.type in {"action", "service"}
    }
    available = filter_names(servers, graph.namespace)
    missing = {skill: name for skill, name in names.items() if name not in servers}
    yield f"Servers: {len(available)} up, {len(missing)} down."
    yield from (f"{name} is down: the skill {skill} has no server." for skill, name in missing.items())
    yield from (f"{name} is up and available." for name in available)


def read_parameters(context: ReadContext, query: str) -> Iterator[str]:
    """Yield the parameters that match `query`, or all if none does."""
    lines = [
        f"{node} {format_field(name, value)}"
        for node, values in context.parameters.items()
        for name, value in (values or {}).items()
    ]
    lines += [f"{node} did not respond." for node, values in context.parameters.items() if values is None]
    yield "Parameters:" if lines else "No node has parameters."
    yield from filter_lines(lines, query) or sorted(lines, key=lambda line: bool(_STANDARD_PARAMETER.search(line)))
