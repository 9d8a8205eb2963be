"""Decide whether a failed run may be replanned, and whether the replan may run."""

from collections.abc import Sequence

from bt_agent.execution.outcome import CallRecord, PollRecord, RunOutcome
from bt_agent.expressions.templates import has_formula
from bt_agent.expressions.values import Placeholder, is_number
from bt_agent.manifest.manifest import Manifest
from bt_agent.planning.completion.dataflow import is_query
from bt_agent.speech.steps import StepDescriber
from bt_agent.tasks.approval import Job
from bt_agent.tree.backchaining.backchainer import expand_achieve
from bt_agent.tree.library import walk_reachable_nodes
from bt_agent.tree.nodes import Call
from bt_agent.tree.semantics.repeatability import is_repeatable

# These end a run at an arbitrary point, such as within a timed setpoint, so its remaining work is unknown.
_ABORT_CODES = {"rule_violated", "stale_state", "interrupted", "setpoint_lost"}


def can_replan(outcome: RunOutcome) -> bool:
    """Return whether the run failed with every goal ended, and with a cause that a new plan can use."""
    if outcome.status != "failed" or outcome.unconfirmed:
        return False
    if outcome.calls:
        return _ABORT_CODES.isdisjoint(diagnostic.code for diagnostic in outcome.diagnostics)
    return bool(outcome.diagnostics)


def find_repeated_call(job: Job, earlier_calls: Sequence[CallRecord]) -> CallRecord | None:
    """Return a partly executed, non-repeatable call in `earlier_calls` that `job` could send again."""
    reachable = walk_reachable_nodes(job.tree.root, job.library, lambda achieve: expand_achieve(achieve, job.manifest))
    nodes = [node for node in reachable if isinstance(node, Call)]
    partial_calls = (call for call in earlier_calls if _is_partly_executed(call, job.manifest))
    return next((call for call in partial_calls if any(_can_repeat(node, call, job.manifest) for node in nodes)), None)


def format_repetition(call: CallRecord, manifest: Manifest) -> str:
    step = StepDescriber(manifest, is_brief=True).describe_step(call.skill, call.args)
    return (
        f"I will not try again to {step}: that may be partly done, and is not safe to repeat. "
        "Check the robot, then give a goal for what remains."
    )


def _is_partly_executed(call: CallRecord, manifest: Manifest) -> bool:
    """Return whether `call` may have done an unknown part of work that a second call would add to."""
    skill = manifest.skills[call.skill]
    was_started = call.outcome != "succeeded" and not (call.failure and call.failure.code == "rejected")
    if not was_started or call.skill in manifest.capabilities or is_query(skill) or isinstance(call, PollRecord):
        return False
    return skill.repeatable is False or call.outcome == "cancelled" or any(map(is_number, call.args.values()))


def _can_repeat(node: Call, call: CallRecord, manifest: Manifest) -> bool:
    """Return whether `node` may add to the work of `call`. Amounts are ignored: the remainder is unknown."""
    has_same_target = node.target == call.skill and all(
        value == call.args[name] or isinstance(value, Placeholder)
        for name, value in node.args.items()
        if isinstance(call.args.get(name), str)
    )
    # A formula such as `${heading + 90}` makes a relative motion of a skill that is otherwise safe to repeat.
    formulas = {name: value for name, value in node.args.items() if has_formula(value)}
    return has_same_target and not is_repeatable(Call(target=call.skill, args={**call.args, **formulas}), manifest)
