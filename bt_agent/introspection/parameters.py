"""Read every parameter of several nodes."""

from collections.abc import Sequence

from bt_agent.expressions.values import Value
from bt_agent.introspection.graph import GraphReader
from bt_agent.robots.parameters import VALUE_FIELDS


def read_parameters(graph: GraphReader, nodes: Sequence[str]) -> dict[str, dict[str, Value]]:
    """Return the values by node and name. A node that does not respond is absent, as is a parameter with no value."""
    listings = graph.query_parameters("list_parameters", [(node, {}) for node in nodes])
    batches = [(node, each["result"]["names"]) for node, each in zip(nodes, listings, strict=True) if each]
    parameters: dict[str, dict[str, Value]] = {}
    while batches:
        responses = graph.query_parameters("get_parameters", [(node, {"names": names}) for node, names in batches])
        previous_batches, batches = batches, []
        for (node, names), response in zip(previous_batches, responses, strict=True):
            if response is None:
                continue
            parameters.setdefault(node, {})
            if len(response["values"]) == len(names):
                values = zip(names, response["values"], strict=True)
                parameters[node] |= {
                    name: each[field] for name, each in values if (field := VALUE_FIELDS.get(each["type"]))
                }
            elif middle := len(names) // 2:  # A node returns no values if one is uninitialised, so bisect.
                batches += [(node, names[:middle]), (node, names[middle:])]
    return parameters
