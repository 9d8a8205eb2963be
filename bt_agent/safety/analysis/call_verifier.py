"""Apply the gate's checks to every value that an abstract state allows, and report counterexamples."""

import re
from dataclasses import replace

from bt_agent.diagnostics import Diagnostic, SpeakableMessage
from bt_agent.expressions.syntax import Expression
from bt_agent.manifest.manifest import Manifest, Rule
from bt_agent.safety import checks
from bt_agent.safety.analysis.collector import DiagnosticCollector
from bt_agent.safety.analysis.counterexamples import format_counterexample
from bt_agent.safety.analysis.domain import AbstractState, BitsetDomain
from bt_agent.safety.analysis.ground_calls import GroundCall, Transition
from bt_agent.safety.analysis.ir import ConditionalError, IRNode
from bt_agent.safety.analysis.narrowing import AbstractCondition
from bt_agent.safety.analysis.state_sets import PathTrace, StateSet
from bt_agent.safety.analysis.truth import FALSE, NEITHER, TRUE
from bt_agent.safety.symbolic_values import is_symbolic


class CallVerifier:
    """In each method, `interference` is the bits that other branches may set concurrently."""

    def __init__(self, manifest: Manifest, domain: BitsetDomain) -> None:
        self.collector = DiagnosticCollector()
        self._manifest, self._domain = manifest, domain

    def verify_call(
        self, node: IRNode, call: GroundCall, state: AbstractState, interference: int, trace: PathTrace
    ) -> bool:
        """Check `max_delta` and the preconditions. Return whether the gate may reject the call for a symbolic value."""
        is_rejectable = call.is_rejectable
        if capability := call.limited_capability:
            new = call.scope["value"]
            for old in self._domain.list_extremes(state | interference, capability.id):
                if is_symbolic(old):
                    is_rejectable = True
                elif not checks.is_step_allowed(capability, old, new) and self.collector.claim_subject(node, "step"):
                    fact_bits = self._domain.encode_values([(capability.id, old)])
                    cause = format_counterexample(node, trace, state, fact_bits, [capability.id])
                    error = checks.format_step_error(capability, old, new)
                    message = SpeakableMessage(_capitalise_cause(cause + error), "{}", error)
                    self._append_error(node, Diagnostic("step_too_large", message, path="value"))
        for condition in call.preconditions:
            is_rejectable |= self._verify_constraint(node, condition.expression, condition, state, interference, trace)
        return is_rejectable

    def verify_rules(
        self, node: IRNode, transition: Transition, state: AbstractState, interference: int, trace: PathTrace
    ) -> bool:
        """Check the rules after the predicted effects. Return whether one depends on a symbolic value."""
        next_state, is_rejectable = transition.predicted(state), False
        for rule, condition in transition.rules:
            is_rejectable |= self._verify_constraint(node, rule, condition, next_state, interference, trace)
        return is_rejectable

    def report_conditional_errors(
        self, node: IRNode, errors: tuple[ConditionalError, ...], states: StateSet, interference: int
    ) -> None:
        """Report each of `errors` whose slot values one of `states` allows."""
        for error in errors:
            fact_bits, diagnostic = self._domain.encode_values(error.slot_values.items()), error.diagnostic
            witnesses = [state for state in states if not fact_bits & ~(state | interference)]
            if witnesses and self.collector.claim_subject(node, diagnostic):
                state = min(witnesses, key=lambda state: states[state].cost)
                cause = format_counterexample(node, states[state], state, fact_bits)
                message = re.sub("^In ", "in ", diagnostic.message) if cause else diagnostic.message
                self._append_error(node, replace(diagnostic, message=_capitalise_cause(cause + message)))

    def report_unknown_condition(self, node: IRNode, states: StateSet, interference: int) -> None:
        """Report the condition of a loop if one of `states` makes it neither true nor false."""
        assert node.condition
        for state, trace in states.items():
            cases = node.condition.partition_state(state | interference, self._domain).cases
            # A symbolic value alone allows both true and false.
            part = next((part for truth, part in cases if truth & NEITHER and ~truth & (TRUE | FALSE)), None)
            if part is not None and self.collector.claim_subject(node, "unknown"):
                values, fact_bits = node.condition.find_witness(part, self._domain)
                cause = format_counterexample(node, trace, state, fact_bits, values)
                values_clause = f" with {checks.format_values(values)}" if values else ""
                message = f"{cause}{node.condition.expression} is unknown{values_clause}, so the loop would fail."
                fix_hint = "Test it with known(NAME), or a name with != null, in the condition."
                self._append_error(node, Diagnostic("undefined_reference", f"{_capitalise_cause(message)} {fix_hint}"))

    def _verify_constraint(
        self,
        node: IRNode,
        constraint: Expression | Rule,
        condition: AbstractCondition,
        state: AbstractState,
        interference: int,
        trace: PathTrace,
    ) -> bool:
        """Report `constraint` if `state` can violate it. Return whether it depends on a symbolic value."""
        partition = condition.partition_state(state | interference, self._domain)
        if partition.violating and self.collector.claim_subject(node, id(constraint)):
            assert node.call
            values, fact_bits = condition.find_witness(partition.violating[0], self._domain)
            arguments = checks.find_read_arguments(condition.expression, condition.scope)
            values |= {name: value for name, value in arguments.items() if not is_symbolic(value)}
            cause = format_counterexample(node, trace, state, fact_bits, values)
            args = {name: value for name, value in node.call.scope.items() if not is_symbolic(value)}
            error = checks.build_violation(self._manifest, node.call.skill, args, constraint, values, cause)
            self._append_error(node, error)
        return partition.is_undecided

    def _append_error(self, node: IRNode, error: Diagnostic) -> None:
        self.collector.diagnostics.append(node.attach_location(error))


def _capitalise_cause(message: str) -> str:
    return message[0].upper() + message[1:] if message.startswith(("if ", "once ", "with ")) else message
