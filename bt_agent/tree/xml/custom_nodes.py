"""Convert a custom control or decorator to a call of the library tree of that name, with its children as subtrees."""

from difflib import get_close_matches

from bt_agent.tree.common import is_common_tree
from bt_agent.tree.nodes import Call, Node
from bt_agent.tree.tree import find_node_inputs
from bt_agent.tree.xml.builtins import BUILTINS
from bt_agent.tree.xml.context import ConversionContext
from bt_agent.tree.xml.inlining import InlinedNode

_BUILTINS_BY_LOWERCASE = {name.lower(): name for name in BUILTINS}


def convert_call(context: ConversionContext, requires_tree: bool) -> Node:
    """Convert a node that is not built in. Unless `requires_tree`, a missing library tree is only a warning."""
    node, call = context.node, context.leaves.convert_leaf(context.node)
    if not node.children or not isinstance(call, Call):
        return call
    if "_children" in node.attributes:
        inputs = node.attributes["_children"].split()
    elif node.kind in context.leaves.library or context.leaves.is_skill(node.kind):
        inputs, call = _list_node_inputs(context), _adapt_common_call(context, call, requires_tree)
    else:
        inputs = _report_missing_tree(context, call, requires_tree)
    return call.model_copy(update={"bodies": call.bodies | _assign_children(context, inputs)})


def _list_node_inputs(context: ConversionContext) -> list[str]:
    node, tree = context.node, context.leaves.library.get(context.node.kind)
    node_inputs = find_node_inputs(tree, context.leaves.manifest) if tree else {}
    if not node_inputs:
        cause = f"the library tree {node.kind} has no input of the type node" if tree else f"{node.kind} is a skill"
        node.raise_error(f"has children, but {cause}. Move them out of it.", "wrong_type")
    return [name + "[]" * is_list for name, is_list in node_inputs.items()]


def _report_missing_tree(context: ConversionContext, call: Call, requires_tree: bool) -> list[str]:
    """Say which library tree to write, and return the input that it needs for the children."""
    node = context.node
    if builtin := _BUILTINS_BY_LOWERCASE.get(node.kind.lower()):
        node.raise_error(f"is not a built-in node; did you mean {builtin}?")
    is_control = len(node.children) > 1 or node.source.element.tag == "Control"
    inputs = ["children: {type: list, items: node}" if is_control else "child: node", *call.args]
    outputs = f", and the outputs {', '.join(call.bind)}" if isinstance(call.bind, dict) else ""
    matches = get_close_matches(node.kind[:100], [*BUILTINS, *context.leaves.library], n=1, cutoff=0.85)
    message = (
        f"is a custom {'control' if is_control else 'decorator'}, so it runs only with a library tree of that name. "
        f"Write {node.kind}.yaml with the inputs {', '.join(inputs)}{outputs}, start the children with run, "
        f"and pass its directory to --library.{f' Or did you mean {matches[0]}?' if matches else ''}"
    )
    if requires_tree:
        node.raise_error(message, "unknown_skill")
    context.add_warning("unknown_skill", message)
    return ["children[]" if is_control else "child"]


def _adapt_common_call(context: ConversionContext, call: Call, requires_tree: bool) -> Call:
    """Handle the uses in which a bundled tree differs from the Nav2 node of its name."""
    node = context.node
    if not is_common_tree(context.leaves.library.get(node.kind)):
        return call
    if node.kind == "RoundRobin" and node.source.format == 3:
        return call.model_copy(update={"args": {"wrap_around": True} | call.args})  # Nav2 always did, in that format.
    if node.kind != "RateController" or not (parent := _find_reticking_parent(context)):
        return call
    message = (
        f"may be ticked again by <{parent.kind}> without a reset, and would then limit the rate of its child. "
        "The bundled tree cannot: a tree has no ticks. Override it with a library tree that runs its child and waits."
    )
    if requires_tree:
        node.raise_error(message, "not_rechecked")
    context.add_warning("not_rechecked", f"{message} Until then it is marked every_tick, and rejected.")
    return call.model_copy(update={"every_tick": True})


def _find_reticking_parent(context: ConversionContext) -> InlinedNode | None:
    """Return the parent of `context.node` if that may tick it again after it has ended, without resetting it."""
    for parent, child in context.node.walk_ancestors():
        if parent.source is context.node.source:
            continue  # A wrapper that holds the node's scripts.
        if parent.is_call:
            is_resetting = parent.kind in {"RoundRobin", "RateController"}
            return None if is_resetting and is_common_tree(context.leaves.library.get(parent.kind)) else parent
        is_earlier = parent.kind.startswith("Reactive") and child is not parent.children[-1]
        return parent if is_earlier or (parent.kind == "WhileDoElse" and child is parent.children[0]) else None
    return None


def _assign_children(context: ConversionContext, inputs: list[str]) -> dict[str, Node | list[Node]]:
    """Give each child to the next of `inputs`. A name that ends in `[]` is a list; a final one takes the rest."""
    children = context.children
    if inputs and inputs[-1].endswith("[]"):
        inputs = inputs + inputs[-1:] * (len(children) - len(inputs))
    if len(inputs) < len(children):
        context.node.raise_error(f"has {len(children)} children, but takes {len(inputs)}.")
    groups: dict[str, list[Node]] = {}
    for name, child in zip(inputs, children, strict=False):
        groups.setdefault(name, []).append(child)
    return {
        name.removesuffix("[]"): group if name.endswith("[]") or len(group) > 1 else group[0]
        for name, group in groups.items()
    }
