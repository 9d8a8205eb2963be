"""The bits that a subtree may set, which are the interference that other branches must assume."""

from collections.abc import Iterable
from dataclasses import dataclass

from bt_agent.safety.analysis.domain import BitsetDomain
from bt_agent.safety.analysis.ir import IRNode
from bt_agent.safety.analysis.setpoints import SetpointTracker


@dataclass(slots=True)
class WriteSet:
    all_bits: int = 0
    non_fatal_bits: int = 0  # Excludes the bits that are set only as the whole subtree fails.
    predicted_bits: int = 0  # The pending effects of its calls in flight.

    def __or__(self, other: "WriteSet") -> "WriteSet":
        return WriteSet(
            self.all_bits | other.all_bits,
            self.non_fatal_bits | other.non_fatal_bits,
            self.predicted_bits | other.predicted_bits,
        )


class WriteSetCache:
    """Derives write sets from the writes `observed` in an earlier pass or, if None, from all possible writes."""

    def __init__(
        self, domain: BitsetDomain, setpoints: SetpointTracker, observed: dict[IRNode, WriteSet] | None
    ) -> None:
        self._domain, self._setpoints, self._observed = domain, setpoints, observed
        self._cache: dict[object, WriteSet] = {}

    @property
    def is_used(self) -> bool:
        return bool(self._cache)

    def get_writes(self, node: IRNode) -> WriteSet:
        """Return the write set of the subtree of `node`."""
        if node not in self._cache:
            total, fatal_children = self._compute_own_writes(node), node.traits.fatal_children
            for child in node.children:
                writes = self.get_writes(child)
                is_fatal = fatal_children == "all" or (fatal_children == "last" and child is node.children[-1])
                total |= writes if is_fatal else WriteSet(writes.all_bits, writes.all_bits, writes.predicted_bits)
            self._cache[node] = total
        return self._cache[node]

    def get_reset_writes(self, scope: IRNode, setpoints: Iterable[str]) -> WriteSet:
        """Return the write set of resetting `setpoints` for `scope`. A `parallel` halts its other children first."""
        bits = self._setpoints.get_reset_bits(setpoints)
        return WriteSet(bits, 0 if scope.parent and scope.parent.kind == "parallel" else bits)

    def get_binding_bits(self, node: IRNode) -> int:
        """Return the bits that the success of `node` sets in the slots of names."""
        updates = node.success_updates
        return self._domain.encode_values(pair for update in updates for pair in update.items()) if updates else 0

    def _compute_own_writes(self, node: IRNode) -> WriteSet:
        binding_bits = self.get_binding_bits(node)
        writes = WriteSet(binding_bits, binding_bits)
        if self._observed is not None:
            return self._observed.get(node, writes) | writes
        if node.is_scope:
            writes |= self.get_reset_writes(node, node.setpoints)
        if node.call is None:
            return writes
        if node.call not in self._cache:
            predicted, success, failure = map(self._domain.encode_values, node.call.list_writes())
            self._cache[node.call] = WriteSet(success | failure, success, predicted)
        return self._cache[node.call] | writes
