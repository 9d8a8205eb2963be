"""Exhaustive tables by node kind: the traits that only the analysis needs, and the handlers of a visitor."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from bt_agent.tree.nodes import KINDS, Call
from bt_agent.tree.visitor import NodeVisitor

_ALL_KINDS = (Call.kind, *KINDS)


@dataclass(frozen=True, slots=True)
class KindTraits:
    """The traits of a node kind, in addition to those on its class."""

    # The children whose failure fails the node with no further call in any of its children.
    fatal_children: Literal["all", "last", "none"]
    outlives_child: bool = False  # Whether it may continue after a child fails or is pre-empted.
    is_preemption_point: bool = False  # Whether a pre-emption that is due may take effect at its entry.
    is_blocking: bool = False  # Whether it waits for time to pass.
    passes_success: bool = False  # Whether the success of a running child ends it with success, or ends the tick.
    ends_when_idle: bool = False  # Whether this loop ends after an iteration that changed nothing.
    operand_field: str | None = None  # The field by whose values it is split into variants.
    max_variants: int = 64  # Lower if each variant copies a subtree; higher if later nodes need its values.


KIND_TRAITS = {
    "call": KindTraits("all", passes_success=True, is_preemption_point=True, operand_field="args"),
    "achieve": KindTraits("all"),
    "sequence": KindTraits("all", passes_success=True),
    "fallback": KindTraits("last", passes_success=True, outlives_child=True),
    "reactive_sequence": KindTraits("none", outlives_child=True),
    "reactive_fallback": KindTraits("none", outlives_child=True),
    "parallel": KindTraits("none", outlives_child=True),
    "race": KindTraits("none", outlives_child=True),
    "retry": KindTraits(
        "none", passes_success=True, outlives_child=True, ends_when_idle=True, operand_field="times", max_variants=4
    ),
    "repeat": KindTraits("all", passes_success=True, ends_when_idle=True, operand_field="times", max_variants=4),
    "for_each": KindTraits("all", operand_field="items"),
    "timeout": KindTraits("all", passes_success=True, outlives_child=True, operand_field="seconds", max_variants=4),
    "guard": KindTraits("all", outlives_child=True, is_preemption_point=True),
    "ensure": KindTraits("last", outlives_child=True, is_preemption_point=True),
    "optional": KindTraits("none", passes_success=True, outlives_child=True),
    "invert": KindTraits("none", outlives_child=True),
    "if": KindTraits("all", passes_success=True, is_preemption_point=True),
    "check": KindTraits("none", is_preemption_point=True),
    "wait": KindTraits(
        "none", passes_success=True, is_preemption_point=True, is_blocking=True, operand_field="seconds"
    ),
    "wait_until": KindTraits("none", is_preemption_point=True, is_blocking=True, operand_field="timeout"),
    "while": KindTraits(
        "all", is_preemption_point=True, ends_when_idle=True, operand_field="max_iterations", max_variants=4
    ),
    "state_machine": KindTraits("none", outlives_child=True, operand_field="max_transitions", max_variants=4),
    "run": KindTraits("all", passes_success=True, operand_field="body"),
    "let": KindTraits("none", is_preemption_point=True, operand_field="values", max_variants=256),
}
if _missing_kinds := [kind for kind in _ALL_KINDS if kind not in KIND_TRAITS]:
    raise TypeError(f"KIND_TRAITS has no entry for {', '.join(_missing_kinds)}")


def build_dispatch_table[R](visitor_class: type[NodeVisitor[R, ...]]) -> dict[str, Callable[..., R]]:
    """Return the unbound handlers by kind. Unlike `visit`, a table costs no name lookup or stack frame per node."""
    return {kind: getattr(visitor_class, f"visit_{kind}") for kind in _ALL_KINDS}
