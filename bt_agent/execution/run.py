"""One run of a tree, from server discovery to its outcome."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from queue import SimpleQueue
from threading import Event

from bt_agent.diagnostics import SpeakableMessage, join_diagnostics, to_sentence
from bt_agent.execution.behaviours.base import RUNNING, SUCCESS
from bt_agent.execution.behaviours.environment import NodeEnvironment
from bt_agent.execution.behaviours.factory import BehaviourFactory
from bt_agent.execution.context import RunContext
from bt_agent.execution.geometry_preloading import preload_geometry
from bt_agent.execution.outcome import RunOutcome, RunStatus
from bt_agent.execution.polls import PollScheduler
from bt_agent.execution.record_buffer import RecordQueue
from bt_agent.execution.timers import TIME_TOLERANCE, find_earliest
from bt_agent.execution.tree_interface import bind_inputs, collect_outputs, declare_values
from bt_agent.execution.unit_preloading import preload_units
from bt_agent.expressions.errors import EvaluationError
from bt_agent.expressions.quantities import detach_units
from bt_agent.expressions.syntax import Expression, walk_expression
from bt_agent.expressions.templates import find_terms
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import Value
from bt_agent.manifest.skills import Skill
from bt_agent.safety.checks import format_correction_hint
from bt_agent.tree.library import Library
from bt_agent.tree.linker import link_library, link_tree
from bt_agent.tree.nodes import Node, get_condition_fields, get_template_fields
from bt_agent.tree.tree import Tree

MAX_FAILURE_REASONS = 4
# The ticks and dispatches after which the control loop polls the robot. A duration would make a replay depend on the
# speed of the machine.
STEPS_PER_SLICE = 200


class TreeRun:
    """Created in the caller's thread, then advanced only by the control thread. Linking may raise InvalidError."""

    def __init__(
        self, tree: Tree, inputs: Mapping[str, Value], library: Library, context: RunContext, cancelled: Event | None
    ) -> None:
        self.context = context
        self.cancelled = cancelled
        self.outbox: RecordQueue = SimpleQueue()
        self.library = library = link_library(context.manifest, library)
        self.tree = tree = link_tree(tree, context.manifest, library)
        self._inputs = inputs
        self._scope = context.create_scope(tree.name)
        self.polls = PollScheduler(context)
        factory = BehaviourFactory(context.manifest, library, self.polls)
        self.root = factory.build_tree(tree.root, NodeEnvironment(context, self._scope, tree.file))
        reachable_nodes = list(factory.walk_nodes(tree.root))
        self.skills = factory.find_skills(reachable_nodes)
        terms = list(_find_terms(reachable_nodes, self.skills))
        context.builtins.enable_variables(terms)
        callees = [library[node.key] for node in reachable_nodes if node.key in library]
        schemas: list[Mapping[str, ValueType]] = [context.manifest.state, *(each.inputs for each in (tree, *callees))]
        schemas += [skill.output_schema for skill in self.skills]
        preload_units((declared for schema in schemas for declared in schema.values()), terms)
        preload_geometry(self.skills, terms)
        self.is_started = self.is_finished = False
        # Set when ticking ends. The run finishes once its goals have finished too.
        self.status: RunStatus | None = None
        # Raised by `Executor.run_tree`.
        self.error: Exception | None = None
        self._failure: str | None = None
        self._outputs: dict[str, Value] = {}
        self._initial_keys: list[str] = []
        self._duration_deadline: float | None = None

    def start_tree(self) -> None:
        self.is_started = True
        self.context.read_state()
        self._initial_keys = list(self.context.state)
        self.context.records.record_begin(self.context.state, self.context.get_latest_poses())
        if isinstance(max_duration := self.context.manifest.limits.max_duration, int | float):
            self._duration_deadline = self.context.now() + max_duration
        diagnostics = bind_inputs(self.tree, self._inputs, {}, self.context.manifest, self._scope)
        if diagnostics := diagnostics + declare_values({}, self.tree.memory, self.context.manifest, self._scope):
            self.root.reject_node(diagnostics)
            self.set_final_status("failed", join_diagnostics(diagnostics))

    def set_final_status(self, status: RunStatus, failure: str | None = None) -> None:
        """Set `status` and `failure`. `stopped` overrides `failed`, and both override `succeeded`."""
        if self.status in (None, "succeeded") or (self.status, status) == ("failed", "stopped"):
            self.status, self._failure = status, failure
        for poll in self.polls.polls:
            self.polls.stop_poll(poll)

    def end_if_aborted(self) -> bool:
        if error := self.context.fatal_error:
            self.set_final_status("failed", error)
        return bool(error)

    def postpone_deadlines(self, seconds: float) -> None:
        """Delay every timer and `max_duration` by `seconds`, the duration of a pause."""
        self.context.timers.postpone_deadlines(seconds)
        if self._duration_deadline is not None:
            self._duration_deadline += seconds

    def advance_tree(self, is_stopping: Callable[[], bool], can_send: Callable[[], bool]) -> None:
        """Tick until every node waits, then send the calls that are still queued. Record why any work is left."""
        context, step_count = self.context, 0
        context.expire_timers()
        self.polls.expire_timers()
        while step_count < STEPS_PER_SLICE:
            step_count += self.tick_until_stable(is_stopping) + 1
            self._enforce_max_duration()
            if self.status:
                return
            if is_stopping():
                context.records.add_yield_cause("stop")
                return
            if not can_send():
                if context.call_queue.leaves:
                    context.records.add_yield_cause("input")
                break
            if not context.dispatch_call():
                break
            context.read_state()
        else:
            context.is_tick_due = True
        if context.is_tick_due:
            context.records.add_yield_cause("slice")

    def tick_until_stable(self, is_stopping: Callable[[], bool]) -> int:
        """Tick until no tick is due, at most STEPS_PER_SLICE times. Return the number of ticks."""
        for tick_count in range(STEPS_PER_SLICE):
            if self.end_if_aborted() or self.status or not self.context.is_tick_due or is_stopping():
                return tick_count
            self._tick_tree(is_stopping)
        self.end_if_aborted()
        return STEPS_PER_SLICE

    def get_next_deadline(self) -> float | None:
        if self.context.is_tick_due:
            return self.context.now()
        return find_earliest(self.context.get_next_deadline(), self.polls.get_next_deadline(), self._duration_deadline)

    def finalise_outcome(self) -> RunOutcome:
        context = self.context
        assert self.status
        self.is_finished = True
        outputs = self._outputs if self.status == "succeeded" else {}
        context.clear_scopes()
        calls = [replace(call) if call.outcome == "unconfirmed" else call for call in context.calls]
        is_unconfirmed = any(call.outcome == "unconfirmed" for call in calls)
        is_unconfirmed |= any(
            self.status != "succeeded" or goal.must_arrive or goal.is_inherited
            for goal in context.goals.unconfirmed.values()
        )
        failure = self._failure
        if failure and self.status == "failed" and (key := self._find_key_made_unknown()):
            hint = format_correction_hint(key)
            failure = SpeakableMessage(f"{to_sentence(failure)} {hint}", "{} {}", failure, hint)
        return RunOutcome(self.status, calls, list(context.diagnostics), failure, outputs, is_unconfirmed)

    def _find_key_made_unknown(self) -> str | None:
        """Return a believed key of a real robot that is unknown, and was known at the start or set by a failed call."""
        variables, state = self.context.manifest.variables_by_key, self.context.gate.get_state()
        skills = (self.context.manifest.skills[call.skill] for call in self.context.calls if call.failure)
        candidates = [*self._initial_keys, *(target.name for skill in skills for target in skill.effects)]
        keys = (key for key in candidates if key in variables and key not in state and not variables[key].is_sensed)
        return next(keys, None) if self.context.gate.has_saved_state else None

    def _enforce_max_duration(self) -> None:
        deadline = self._duration_deadline
        if self.status is None and deadline and deadline <= self.context.now() + TIME_TOLERANCE:
            max_duration = self.context.manifest.limits.max_duration
            text = f"The run reached the manifest's max_duration of {max_duration:g} s."
            self.set_final_status("failed", SpeakableMessage(text, "I reached my limit of {:seconds}", max_duration))

    def _tick_tree(self, is_stopping: Callable[[], bool]) -> None:
        """Tick the root directly: `BehaviourTree.tick` traverses the whole tree, and a stop cannot interrupt it."""
        context, initial_transition_count = self.context, self.context.transition_count
        context.is_tick_due = False
        for _ in self.root.tick():
            if is_stopping() or context.fatal_error:
                return
        if context.transition_count != initial_transition_count or self.root.status is not RUNNING:
            context.records.record_state(context.state)
        if self.root.status is SUCCESS:
            self._finish_tree()
        elif self.root.status is not RUNNING:
            reasons = [*dict.fromkeys(itertools.islice(self.root.iterate_failure_reasons(), 1000))][
                -MAX_FAILURE_REASONS:
            ]
            text = " Then ".join(reason.rstrip(".") + "." for reason in reasons)
            self.set_final_status("failed", SpeakableMessage(text, "{}", reasons))

    def _finish_tree(self) -> None:
        try:
            self._outputs = detach_units(collect_outputs(self.tree, self._scope))
        except EvaluationError as error:
            self.root.reject_node([error.diagnostic])
            self.set_final_status("failed", join_diagnostics([error.diagnostic], "An output is invalid: "))
        else:
            self.set_final_status("succeeded")


def _find_terms(nodes: Iterable[Node], skills: Iterable[Skill]) -> Iterator[Expression]:
    """Yield every term of the conditions and formulas of `nodes`, and of the preconditions of `skills`."""
    for condition in (condition for skill in skills for condition in skill.preconditions):
        yield from walk_expression(condition)
    for node in nodes:
        for field in get_condition_fields(type(node)):
            if (condition := getattr(node, field)) is not None:
                yield from walk_expression(condition)
        for field in get_template_fields(type(node)):
            yield from find_terms(getattr(node, field))
