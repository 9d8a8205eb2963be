"""Decide from the manifest whether other missions may run between two calls of one, and what must hold afterwards."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self, cast

from bt_agent.execution.outcome import CallRecord, exclude_polls
from bt_agent.execution.run import TreeRun
from bt_agent.expressions.dimensions import classify_units
from bt_agent.expressions.errors import EvaluationError
from bt_agent.expressions.parser import parse_expression
from bt_agent.expressions.syntax import Variable
from bt_agent.expressions.templates import reads_state
from bt_agent.expressions.values import UNKNOWN, Reference, State, Template, Value, is_same_value
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import Skill
from bt_agent.planning.completion.dataflow import is_query
from bt_agent.queue.record import Continuation, StoredJob
from bt_agent.queue.remainder import IndivisibleError, Remainder, RemainderBuilder
from bt_agent.safety.checks import build_call_scope
from bt_agent.safety.effects import Changes, compute_changes
from bt_agent.speech.terms import TermDescriber
from bt_agent.tasks.approval import Job
from bt_agent.tree.backchaining.backchainer import expand_achieve
from bt_agent.tree.library import Library, walk_reachable_nodes
from bt_agent.tree.nodes import Call
from bt_agent.tree.semantics.repeatability import is_destination_skill


@dataclass(frozen=True, slots=True)
class SuspensionPoint:
    """A run with no goal in flight. `next_calls` are those that it is about to send: none during a wait."""

    remainder: Remainder
    state: State
    calls: list[CallRecord]
    next_calls: list[CallRecord]

    @classmethod
    def from_run(cls, run: TreeRun, earlier_calls: Sequence[CallRecord]) -> Self:
        """Capture `run`, on the control thread. Raises IndivisibleError."""
        context = run.context
        try:
            next_calls = [
                CallRecord(leaf.skill.name, leaf.get_arguments().evaluate(context.state))
                for leaf in context.call_queue.leaves
            ]
        except EvaluationError as error:
            raise IndivisibleError(str(error)) from None
        calls = exclude_polls([*earlier_calls, *context.calls])
        return cls(RemainderBuilder(run).build_remainder(), context.gate.get_state(), calls, next_calls)


def create_continuation(point: SuspensionPoint, manifest: Manifest, library: Library) -> Continuation | None:
    """Return the continuation at `point`, or None if the next call depends on what the earlier ones left.

    That is so once the robot has moved, or an effect is open, unless the next call goes to an absolute destination.
    """
    destinations = [call for call in point.next_calls if _is_absolute_motion(manifest.skills[call.skill], manifest)]
    resource_sets = [{*manifest.skills[call.skill].resources} for call in destinations]
    for skill in (manifest.skills[name] for name in {call.skill for call in point.calls}):
        if _is_motion(skill, manifest) and not any(each.issuperset(skill.resources) for each in resource_sets):
            return None
    tree, inputs, trees = point.remainder
    job = Job(tree, inputs, manifest, trees)
    set_values = _omit_keys(_find_set_values(point, manifest), _predict_changes(destinations, manifest, point.state))
    has_open_effects = _has_open_effects(job, set_values)
    if has_open_effects and not destinations:
        return None
    remainder = StoredJob.from_job(job, library)
    return Continuation(
        remainder=remainder,
        fingerprint=remainder.to_job(manifest, library).compute_fingerprint(),
        calls=point.calls,
        expected_state=_omit_keys(set_values, _predict_changes(point.next_calls, manifest, point.state)),
        has_open_effects=has_open_effects,
    )


def describe_changed_state(continuation: Continuation, state: State, manifest: Manifest) -> str | None:
    """Return a sentence on the first of the expected values that `state` lacks, or None."""
    for key, expected in continuation.expected_state.items():
        if key in manifest.variables_by_key and not is_same_value(state.get(key, UNKNOWN), expected):
            subject = TermDescriber(manifest).describe_subject(cast("Variable", parse_expression(key)))
            return f"Something changed {subject} meanwhile, so I cannot go on where I was."
    return None


def _is_absolute_motion(skill: Skill, manifest: Manifest) -> bool:
    """Return whether `skill` takes the robot to a position that does not depend on where it starts."""
    if skill.motion:
        return skill.motion.to is not None
    has_target = any(each.is_required and (each.has_poses or each.enum) for each in skill.input_schema.values())
    is_unmodelled = bool(has_target and skill.repeatable and skill.resources and not skill.effects)
    is_action = skill.interface.type in {"action", "python"}  # A service that sets a mode has the same shape.
    return is_action and (is_unmodelled or is_destination_skill(skill, manifest))


def _is_motion(skill: Skill, manifest: Manifest) -> bool:
    """Return whether `skill` declares a motion or a destination, or takes a pose, a length or an angle."""
    if skill.motion or _is_absolute_motion(skill, manifest):
        return True
    has_displacement = any(
        each.has_poses or classify_units(each.units) == "position" for each in skill.input_schema.values()
    )
    return has_displacement and not (skill.effects or is_query(skill))


def _predict_changes(calls: Iterable[CallRecord], manifest: Manifest, state: State) -> Changes:
    """Return what the success of `calls` sets, without the relative effects, such as `${count + 1}`."""
    changes: Changes = {}
    for call in calls:
        skill = manifest.skills[call.skill]
        effects = {target: value for target, value in skill.effects.items() if not reads_state(value)}
        changes |= compute_changes(manifest, effects, state, build_call_scope(skill, call.args))
    return changes


def _find_set_values(point: SuspensionPoint, manifest: Manifest) -> dict[str, Value]:
    """Return the values that the calls so far have set, without the measurements, which drift anyway."""
    succeeded = (call for call in point.calls if call.outcome == "succeeded")
    values = {}
    for key, predicted in _predict_changes(succeeded, manifest, point.state).items():
        variable = manifest.variables_by_key[key]
        value = predicted if variable.is_sensed else point.state.get(key, UNKNOWN)  # A reading may lag its effect.
        if not (value is UNKNOWN or variable.has_poses or (variable.is_sensed and variable.type == "number")):
            values[key] = value
    return values


def _has_open_effects(job: Job, set_values: State) -> bool:
    """Return whether `job` may change one of `set_values` that is not at its initial or stop value."""
    manifest = job.manifest
    stop_values = {name: each.stop_value for name, each in manifest.capabilities.items() if each.stop_value is not None}
    idle_state = manifest.get_initial_state() | stop_values

    def can_undo(key: str, effect: Template) -> bool:
        is_record = isinstance(effect, Reference) and idle_state.get(key) is None  # As in `served: $drink`.
        return not (is_record or any(is_same_value(set_values[key], each) for each in (effect, idle_state.get(key))))

    nodes = walk_reachable_nodes(job.tree.root, job.library, lambda achieve: expand_achieve(achieve, manifest))
    return any(
        key in set_values and can_undo(key, effect)
        for name in {node.target for node in nodes if isinstance(node, Call)} & manifest.skills.keys()
        for variable, effect in manifest.skills[name].effects.items()
        for key, _ in manifest.iter_members(variable.name)
    )


def _omit_keys(values: State, omitted: Changes) -> dict[str, Value]:
    return {key: value for key, value in values.items() if key not in omitted}
