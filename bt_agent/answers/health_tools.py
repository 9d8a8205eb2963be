"""The tools that read /diagnostics and /rosout."""

import time
from collections import Counter
from collections.abc import Iterator

from bt_agent.answers.context import ReadContext
from bt_agent.answers.formatting import format_count, format_duration, format_field
from bt_agent.diagnostics import AgentError
from bt_agent.expressions.values import Value
from bt_agent.introspection.rosout import ERROR, WARN
from bt_agent.introspection.sampling import sample_topics

DIAGNOSTICS_TOPIC = "/diagnostics"
SAMPLE_DURATION = 2.2  # Seconds. Each node publishes its own statuses, typically at 1 Hz.
_LEVELS = {2: "ERROR", 3: "STALE", 1: "WARN", 0: "OK"}  # Of diagnostic_msgs/DiagnosticStatus, by severity.


def read_diagnostics(context: ReadContext) -> Iterator[str]:
    """Yield the latest status of each component, most severe first."""
    topics = {DIAGNOSTICS_TOPIC, context.graph.resolve_name(DIAGNOSTICS_TOPIC)}
    statuses: dict[tuple[str, str], Value] = {}
    for topic, sample in sample_topics(context.graph, topics, SAMPLE_DURATION).items():
        if sample.error:
            raise AgentError(f"{topic} cannot be read: {sample.error}.")
        for message in sample.messages:
            statuses |= {(each["name"], each["hardware_id"]): each for each in message.decode().get("status", ())}
    if not statuses:
        raise AgentError(f"No status arrived on {DIAGNOSTICS_TOPIC}.")
    groups = {label: [each for each in statuses.values() if each["level"] == level] for level, label in _LEVELS.items()}
    yield f"Components: {', '.join(f'{len(group)} {label}' for label, group in groups.items() if group)}."
    for label, group in groups.items():
        for status in group:
            values = [format_field(repr(each["key"]), each["value"], ": ") for each in status["values"]]
            yield ", ".join([f"{status['name']!r} is {label}: {status['message']!r}", *values])


def read_log(context: ReadContext) -> Iterator[str]:
    """Yield the errors and then the warnings of the loggers in the robot's namespace."""
    rosout, prefix = context.live_graph.rosout, f"{context.graph.namespace}/".lstrip("/").replace("/", ".")
    entries = [entry for entry in rosout.list_entries() if entry.logger.startswith(prefix)]
    now, counts = time.monotonic(), Counter(entry.level for entry in entries)
    totals = f"{format_count(counts[ERROR], 'error')} and {format_count(counts[WARN], 'warning')}"
    yield f"The log has {totals} from the last {format_duration(now - rosout.started_at)}."
    for entry in entries:
        repetitions = f", {entry.count} times" if entry.count > 1 else ""
        label, age = "Error" if entry.level == ERROR else "Warning", format_duration(max(now - entry.received_at, 0))
        yield f"{label} from {entry.logger!r}: {entry.text!r} ({age} ago{repetitions})"
