"""A setpoint's subscribers and a service's servers. rosapi reports only their node names, which serve as ids."""

import math
import time
from collections import Counter
from collections.abc import Collection, Iterable

from bt_agent.robots.endpoint_reporter import is_tool_node


def filter_receivers(node_names: Iterable[str], bridge_names: Collection[str]) -> list[str]:
    """Exclude tools and rosbridge nodes. The latter subscribe on behalf of clients, which drive no robot."""
    return [name for name in node_names if name not in bridge_names and not is_tool_node(name)]


class NodeSet:
    """Detects a restart as an increase in a name's count, since a killed node stays listed beside its successor."""

    def __init__(self) -> None:
        self.joined_at = -math.inf
        self._counts = Counter[str]()

    def update_names(self, node_names: Iterable[str]) -> list[frozenset[str]]:
        """Return the sets of ids to report, in order. A restarted node is absent from the first."""
        previous_counts, self._counts = self._counts, Counter(node_names)
        if joined := self._counts - previous_counts:
            self.joined_at = time.monotonic()
        ids, restarted_ids = frozenset(self._counts), joined.keys() & previous_counts.keys()
        return [ids - restarted_ids, ids] if restarted_ids else [ids]
