"""The slots that the domain has for the names of a tree."""

from collections import ChainMap, Counter, defaultdict
from dataclasses import dataclass, field

from bt_agent.expressions.values import Value
from bt_agent.safety.analysis.counters import UpdateTotals

UNBOUND = "unbound"


@dataclass(slots=True)
class NameSlots:
    """The auxiliary slots of one tree, created on demand and shared by its calls.

    A call that runs inside another of the same tree has its own, and so has each call site of a tree with `memory`.

    A name's slot holds `UNBOUND` or the index of its reaching definition. A predicate's slot holds the last result of
    a comparison of symbolic values.
    """

    prefix: str
    possible_values: dict[str, list[Value]] = field(default_factory=dict)
    initial_values: dict[str, Value] = field(default_factory=dict)
    persistent_values: dict[str, Value] = field(default_factory=dict)  # The initial values that a call does not reset.
    update_totals: ChainMap[str, UpdateTotals] = field(default_factory=ChainMap)  # For a tree with `memory`.
    # By name, the predicate slots that binding it resets.
    invalidations: defaultdict[str, dict[str, Value]] = field(default_factory=lambda: defaultdict(dict))
    predicate_counts: Counter[str] = field(default_factory=Counter)
