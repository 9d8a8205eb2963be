"""Predict a robot's state after its earlier parts, to plan and validate its later ones."""

from collections.abc import Iterable

from bt_agent.expressions.values import State
from bt_agent.fleet.registry import RobotType
from bt_agent.planning.completion.constant_propagation import ConstantPropagator
from bt_agent.planning.completion.constant_state import ConstantState
from bt_agent.safety.validator import validate
from bt_agent.tree.tree import Tree


def predict_state(tree: Tree, robot_type: RobotType, state: State) -> State:
    """Return the values that are certain after `tree` succeeds from `state`. Skill outputs are unknown."""
    propagator = ConstantPropagator(robot_type.manifest, robot_type.library)
    entry_state = ConstantState.from_state(state, robot_type.manifest)
    success_state = propagator.compute_exit_states(robot_type.link_tree(tree).root, entry_state)[0]
    return success_state.to_state(robot_type.manifest.state) if success_state else {}


def is_valid_sequence(trees: Iterable[Tree], robot_type: RobotType, state: State) -> bool:
    """Return whether each of `trees` is valid in the state that its predecessors leave, starting from `state`."""
    for tree in trees:
        if not validate(tree, robot_type.manifest, robot_type.library, state, {}).ok:
            return False
        state = predict_state(tree, robot_type, state)
    return True


def is_valid_from_initial_state(tree: Tree, robot_type: RobotType) -> bool:
    """Return whether `tree` is valid from the manifest's initial state, and so depends on no earlier part."""
    return validate(tree, robot_type.manifest, robot_type.library, None, {}).ok
