"""Take a snapshot of the tf tree."""

import math
from collections.abc import Iterator

from bt_agent.diagnostics import AgentError
from bt_agent.expressions.values import Value
from bt_agent.geometry.buffer import TransformBuffer
from bt_agent.introspection.graph import GraphReader
from bt_agent.introspection.sampling import read_ros_time, sample_topics
from bt_agent.manifest.manifest import Manifest
from bt_agent.robots.mapping.schema import to_seconds

SAMPLE_DURATION = 1.2  # Seconds. A broadcaster with a longer period may be missed.


def sample_transforms(graph: GraphReader, manifest: Manifest) -> TransformBuffer:
    """Return a buffer whose clock is fixed at the start of the sampling, so that waiting makes no frame stale."""
    now = read_ros_time(graph)
    buffer, static_topic = manifest.tf.create_buffer(lambda: now), graph.resolve_name("/tf_static")
    for topic, sample in sample_topics(graph, [static_topic, graph.resolve_name("/tf")], SAMPLE_DURATION).items():
        if sample.error:
            raise AgentError(f"{topic} cannot be read: {sample.error}.")
        for message in sample.messages:
            for parent, child, components, stamp in _iterate_transforms(message.decode()):
                buffer.add_transform(parent, child, components, None if topic == static_topic else stamp, math.inf)
    return buffer


def _iterate_transforms(message: Value) -> Iterator[tuple[str, str, list[float], float]]:
    for stamped in message.get("transforms", ()):
        header, transform = stamped["header"], stamped["transform"]
        components = [*map(transform["translation"].get, "xyz"), *map(transform["rotation"].get, "xyzw")]
        yield header["frame_id"], stamped["child_frame_id"], components, to_seconds(header["stamp"])
