"""The tools that read topics: their endpoints, their rates and one message."""

from collections.abc import Iterator

from bt_agent.answers.context import ReadContext
from bt_agent.answers.formatting import format_count, format_duration, format_message
from bt_agent.answers.graph_tools import filter_names
from bt_agent.answers.ranking import rank_lines
from bt_agent.diagnostics import format_list
from bt_agent.introspection.sampling import SAMPLE_TIMEOUT, TopicSample, read_ros_time, sample_topics
from bt_agent.robots.mapping.schema import to_seconds

MAX_SAMPLED_TOPICS = 40
RATE_DURATION, RATE_COUNT = 2.5, 10  # A rate is measured over this many seconds or messages.
MAX_STAMP_AGE = 2.0  # Seconds beyond which a stamp's age is reported.


def list_topics(context: ReadContext) -> dict[str, str]:
    """Return the name of each topic's type, without its package."""
    types = context.graph.list_topics()
    return {name: types[name].rpartition("/")[2] for name in filter_names(types, context.graph.namespace)}


def read_topics(context: ReadContext, query: str) -> Iterator[str]:
    """Yield the status of the topics that are most relevant to `query`, silent ones first."""
    topics, commanded = list_topics(context), _find_commanded_topics(context)
    readable = [name for name in topics if name not in commanded]
    measured = [name for name, _ in rank_lines(readable, query)[:MAX_SAMPLED_TOPICS]]
    samples = sample_topics(context.graph, measured, RATE_DURATION, RATE_COUNT)
    silent = [name for name, sample in samples.items() if not (sample.messages or sample.error)]
    scope = f" Only {len(measured)} were measured." if len(measured) < len(readable) else ""
    yield f"There are {format_count(len(topics), 'topic')}.{scope} Not publishing: {format_list(silent) or 'none'}."
    for name in measured:
        yield from context.graph.find_endpoints(name).mismatches
    yield from (f"{name} {_describe_activity(sample)}." for name, sample in samples.items() if name not in silent)
    yield from (f"{name} exists." for name in topics if name not in samples)


def read_topic(context: ReadContext, name: str) -> Iterator[str]:
    graph = context.graph
    if (type_name := graph.list_topics().get(name)) is None:
        yield f"The topic {name} does not exist, so nothing publishes it."
        return
    endpoints, sample = graph.find_endpoints(name), TopicSample()
    if skill := _find_commanded_topics(context).get(name):
        status = f"carries the commands of the skill {skill}, so its messages are not read"
    elif not filter_names([name]):
        status = "is internal, so its messages are not read"
    else:
        start_time = read_ros_time(graph)
        sample = sample_topics(graph, [name], RATE_DURATION, RATE_COUNT)[name]
        status = _describe_activity(sample) + _describe_stamp(sample, start_time)
    yield f"{name} {status}."
    yield from endpoints.mismatches
    yield f"Published by {format_list(filter_names(endpoints.publishers)) or 'no node'}."
    yield f"Received by {format_list(filter_names(endpoints.subscribers)) or 'no node'}, as a subscriber."
    if sample.messages and sample.subscription:
        fields = format_message(sample.messages[-1].decode(), sample.subscription.schema)
        yield from sorted(fields, key=lambda line: line.endswith((" = 0", " (unknown)")))  # These may be unset.
    yield f"Its message type is {type_name}."


def _find_commanded_topics(context: ReadContext) -> dict[str, str]:
    """Return a skill for each topic that the agent publishes. A subscription there could pass for the driver's."""
    skills = (skill for skill in context.manifest.skills.values() if skill.interface.type == "topic")
    return {context.graph.resolve_name(skill.interface.name): skill.name for skill in skills}


def _describe_activity(sample: TopicSample) -> str:
    if sample.error:
        return f"has a publisher, but cannot be read: {sample.error}"
    if not sample.subscription:
        return "is not publishing: it has no publisher"
    if not sample.messages:
        return f"is not publishing: its publisher sent no message in {SAMPLE_TIMEOUT:g} s"
    if not sample.live_messages:
        return "has a latched or rare message, and sent no newer one"
    if sample.subscription.is_throttled or not sample.rate:
        return (
            "is publishing, at an unmeasured rate" if sample.subscription.is_throttled else "is publishing, below 1 Hz"
        )
    return f"is publishing at {sample.rate:.{2 if sample.rate < 99 else 4}g} Hz"


def _describe_stamp(sample: TopicSample, start_time: float) -> str:
    """Report a first live message whose stamp is far from `start_time`, the ROS time at which sampling started."""
    header = sample.live_messages[0].decode().get("header") if sample.live_messages else None
    stamp = to_seconds(header["stamp"]) if isinstance(header, dict) and "stamp" in header else 0
    if stamp and start_time - stamp > MAX_STAMP_AGE:
        return f", but its timestamps are stale: {format_duration(start_time - stamp)} old"
    if stamp - start_time > MAX_STAMP_AGE + SAMPLE_TIMEOUT:
        return f", but its timestamps are {format_duration(stamp - start_time)} in the future"
    return ""
