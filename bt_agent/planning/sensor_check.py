"""Find a step that current sensor readings rule out. The validator defers those to the gate, which rejects mid-run."""

from bt_agent.expressions.values import State
from bt_agent.manifest.manifest import Manifest
from bt_agent.planning.completion.canonicalisation import canonicalise_args
from bt_agent.planning.completion.constant_propagation import ConstantPropagator
from bt_agent.planning.completion.constant_state import ConstantState
from bt_agent.planning.replanning import get_steps
from bt_agent.safety.checks import find_read_keys
from bt_agent.speech.causes import CauseExplainer
from bt_agent.tree.library import Library
from bt_agent.tree.nodes import Call, Node, Retry
from bt_agent.tree.semantics.symbolic import compute_requirements


def find_sensor_conflict(root: Node, manifest: Manifest, library: Library, state: State) -> str | None:
    """Return the reason why a step that is certain to be reached cannot run, or None.

    The search ends at a wait or a skill with no effects, after which the readings may differ.
    """
    propagator, constants = ConstantPropagator(manifest, library), ConstantState.from_state(state, manifest)
    pending = [root]
    while pending:
        step, *pending = pending
        body = propagator.inline_call(step) if isinstance(step, Call) else step.do if isinstance(step, Retry) else None
        if body or get_steps(step) != [step]:
            pending = [*get_steps(body or step), *pending]
            continue
        if not isinstance(step, Call):
            return None
        skill = manifest.skills[step.target]
        for requirement in compute_requirements(manifest, skill, canonicalise_args(step, skill) or {}):
            sensed_keys = [
                key for key in find_read_keys(manifest, requirement, {}) if manifest.variables_by_key[key].is_sensed
            ]
            if sensed_keys and constants.evaluate_condition(requirement) is False:
                readings = {key: state[key] for key in sensed_keys if key in state}
                violation = (skill.name, step.args, requirement, readings)
                return CauseExplainer(manifest).format("I cannot do that now. {:violation}", violation)
        if not skill.effects:
            return None
        constants = propagator.compute_exit_states(step, constants)[0] or constants
    return None
