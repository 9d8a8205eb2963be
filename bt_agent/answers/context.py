"""Everything that the read-only tools can reach."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from bt_agent.answers.redaction import find_secrets
from bt_agent.diagnostics import AgentError
from bt_agent.expressions.values import State, Value
from bt_agent.introspection.graph import GraphReader
from bt_agent.introspection.parameters import read_parameters
from bt_agent.introspection.rosout import RosoutBuffer
from bt_agent.manifest.manifest import Manifest


class LiveGraph(NamedTuple):
    """`secrets` accumulates those of every parameter read, so that they stay masked once their node is gone."""

    reader: GraphReader
    rosout: RosoutBuffer
    secrets: set[str]


@dataclass(frozen=True)
class ReadContext:
    """The getters for one question or tool call.

    Attributes:
        describe_activity: Returns a sentence on what the agent is doing.
        list_missions: Returns `Mission.to_dict()` of the first unfinished missions, up to a limit.
        connect_graph: None if the back end has no ROS graph.
        own_trace: The trace of a question that was given as a goal, which is no past run.
    """

    manifest: Manifest
    backend: str
    get_state: Callable[[], State]
    describe_activity: Callable[[], str]
    list_missions: Callable[[int], Sequence[Mapping[str, Value]]]
    connect_graph: Callable[[], LiveGraph] | None = None
    own_trace: Path | None = None

    @cached_property
    def live_graph(self) -> LiveGraph:
        if self.connect_graph is None:
            raise AgentError(f"The back end {self.backend} has no ROS graph. Use --backend ros or rosbridge.")
        return self.connect_graph()

    @property
    def graph(self) -> GraphReader:
        return self.live_graph.reader

    @cached_property
    def parameters(self) -> dict[str, dict[str, Value] | None]:
        """The parameters of each node in the robot's namespace; None for a node that does not respond."""
        nodes = [node for node in self.graph.list_parameter_nodes() if node.startswith(f"{self.graph.namespace}/")]
        values = read_parameters(self.graph, nodes)
        return {node: values.get(node) for node in sorted(nodes)}

    def list_secrets(self) -> list[str]:
        """Return the secrets in the parameters, including those of earlier reads."""
        if self.connect_graph is None:
            return []
        secrets = self.live_graph.secrets
        with suppress(AgentError):  # The state and past runs stay readable while the graph is not.
            secrets.update([secret for values in self.parameters.values() for secret in find_secrets(values or {})])
        return list(secrets)
