"""Convert the `BtAgent` extension nodes, which the writer uses where BehaviorTree.CPP has no equivalent."""

from bt_agent.tree import nodes
from bt_agent.tree.nodes import MachineState, Node
from bt_agent.tree.xml.context import ConversionContext
from bt_agent.tree.xml.leaves import parse_json_object


def convert_wait_until(context: ConversionContext) -> Node:
    timeout = context.read_value("timeout") if "timeout" in context.node.attributes else None
    return nodes.WaitUntil(condition=context.read_expression("condition"), timeout=timeout)


def convert_while(context: ConversionContext) -> Node:
    condition, limit = context.read_expression("condition"), context.read_limit("max_iterations")
    return nodes.While(condition=condition, max_iterations=limit, do=context.children[0])


def convert_state_machine(context: ConversionContext) -> Node:
    """Convert a state machine. `states` maps the name of each child, in order, to `[on_success, on_failure]`."""
    transitions = parse_json_object(context.node, "states")
    is_valid = all(isinstance(targets, list) and len(targets) == 2 for targets in transitions.values())
    if not is_valid or len(transitions) != len(context.children):
        context.node.raise_error('needs an entry "name": [on_success, on_failure] in states for each of its children.')
    states = {
        name: MachineState(child, *targets)
        for (name, targets), child in zip(transitions.items(), context.children, strict=True)
    }
    limit = context.read_limit("max_transitions")
    return nodes.StateMachine(initial=context.read_text("initial"), max_transitions=limit, states=states)


def convert_run(context: ConversionContext) -> Node:
    if context.node.scope.parent:
        context.node.raise_error("is in a subtree, which has no inputs of the type node. Make that a library tree.")
    return nodes.Run(body=context.read_value("body"))
