"""Read a robot's sensed state once, with no agent."""

import math
from collections.abc import Iterator
from contextlib import suppress

from bt_agent.diagnostics import AgentError
from bt_agent.expressions.values import UNKNOWN, State, Value
from bt_agent.geometry.transform import Transform
from bt_agent.introspection.graph import GraphReader, is_blob
from bt_agent.introspection.parameters import read_parameters
from bt_agent.introspection.sampling import sample_topics
from bt_agent.introspection.transforms import sample_transforms
from bt_agent.manifest.manifest import Manifest
from bt_agent.robots.mapping.readings import NO_READING, group_sources_by_topic
from bt_agent.robots.mapping.schema import MappingError
from bt_agent.robots.parameters import iterate_parameter_sources
from bt_agent.safety.external_values import coerce_value

SAMPLE_DURATION = 1.2  # Seconds. Several drivers may share a topic.


def read_sensed_state(graph: GraphReader, manifest: Manifest) -> State:
    """Return the valid readings by state key."""
    readings = [*_read_topics(graph, manifest), *_read_parameters(graph, manifest), *_read_poses(graph, manifest)]
    return {
        key: value
        for key, reading in readings
        if (
            value := reading
            if reading in (math.inf, -math.inf)
            else coerce_value(reading, manifest.variables_by_key[key])
        )
        is not UNKNOWN
    }


def _read_topics(graph: GraphReader, manifest: Manifest) -> Iterator[tuple[str, Value]]:
    """Yield the readings, oldest first. A variable with a finite `max_age` skips latched messages, of unknown age."""
    sources = {graph.resolve_name(topic): each for topic, each in group_sources_by_topic(manifest).items()}
    for topic, sample in sample_topics(graph, sources, SAMPLE_DURATION).items():
        for source in sources[topic] if sample.subscription else ():
            assert sample.subscription
            with suppress(MappingError):
                schema = sample.subscription.schema
                decode, names = source.build_decoder(schema), source.get_required_fields(schema)
                messages = sample.messages if source.variable.max_age in {None, math.inf} else sample.live_messages
                for message in messages if source.is_selected_by_name else messages[-1:]:
                    data = message.decode()
                    fields = {name: list(data[name]) if is_blob(schema.fields[name]) else data[name] for name in names}
                    if (value := decode(fields)) is not NO_READING:
                        yield source.key, value


def _read_parameters(graph: GraphReader, manifest: Manifest) -> Iterator[tuple[str, Value]]:
    sources = iterate_parameter_sources(manifest)
    nodes = {source: graph.resolve_name(source.service, "service").rpartition("/")[0] for source in sources}
    parameters = read_parameters(graph, list(set(nodes.values())))
    return ((source.key, parameters.get(node, {}).get(source.name, UNKNOWN)) for source, node in nodes.items())


def _read_poses(graph: GraphReader, manifest: Manifest) -> Iterator[tuple[str, Value]]:
    if manifest.tf_sources:
        with suppress(AgentError):
            buffer = sample_transforms(graph, manifest)
            for key, source in manifest.tf_sources.items():
                if isinstance(result := buffer.look_up_transform(source.child_frame, source.frame), Transform):
                    yield key, result.to_pose()
