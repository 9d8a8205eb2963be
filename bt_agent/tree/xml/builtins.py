"""The registry of built-in XML nodes: the child counts, attributes and converter of each."""

from collections.abc import Callable
from typing import NamedTuple

from bt_agent.expressions.templates import to_template
from bt_agent.tree import nodes
from bt_agent.tree.nodes import Check, Node
from bt_agent.tree.xml import cleanup, conditions, controls, decorators, extensions, reactive
from bt_agent.tree.xml.context import ConversionContext
from bt_agent.tree.xml.inlining import POSTCONDITION_WRAPPER, SUBTREE
from bt_agent.tree.xml.lowering import ALWAYS_FAILURE, ALWAYS_SUCCESS, build_force_failure
from bt_agent.tree.xml.values import TYPE_SUFFIXES

_LEAF, _UNARY, _BINARY, _VARIADIC = range(1), range(1, 2), range(2, 3), range(1, 10**9)


class BuiltinNode(NamedTuple):
    child_counts: range
    attributes: tuple[str, ...]
    convert: Callable[[ConversionContext], Node]


def _convert_assignment(context: ConversionContext) -> Node:
    bindings = context.assignments.build_bindings(context.node)
    return nodes.Let(values=bindings) if bindings else ALWAYS_SUCCESS


def _convert_script_condition(context: ConversionContext) -> Node:
    condition, bindings = context.read_script("code"), context.assignments.build_bindings(context.node)
    if not bindings:
        return Check(condition=condition)
    passed = context.create_variable("passed")
    assignment = nodes.Let(values=bindings | {passed.name: to_template(condition)})
    return nodes.Sequence(children=[assignment, Check(condition=passed)])


BUILTINS: dict[str, BuiltinNode] = {
    "Sequence": BuiltinNode(_VARIADIC, (), controls.convert_sequence),
    "SequenceWithMemory": BuiltinNode(_VARIADIC, (), controls.convert_sequence_with_memory),
    "Fallback": BuiltinNode(_VARIADIC, (), lambda context: nodes.Fallback(children=context.children)),
    "ReactiveSequence": BuiltinNode(_VARIADIC, ("_recheck",), reactive.convert_reactive),
    "ReactiveFallback": BuiltinNode(_VARIADIC, ("_recheck",), reactive.convert_reactive),
    "Parallel": BuiltinNode(
        _VARIADIC,
        ("success_count", "failure_count", "success_threshold", "failure_threshold", "threshold"),
        controls.convert_parallel,
    ),
    "ParallelAll": BuiltinNode(_VARIADIC, ("max_failures",), controls.convert_parallel_all),
    "IfThenElse": BuiltinNode(range(2, 4), (), controls.convert_if_then_else),
    "WhileDoElse": BuiltinNode(range(2, 4), (), reactive.convert_while_do_else),
    "TryCatch": BuiltinNode(_VARIADIC[1:], ("catch_on_halt",), cleanup.convert_try_catch),
    "Finally": BuiltinNode(_BINARY, ("halt_timeout_msec",), cleanup.convert_finally),
    POSTCONDITION_WRAPPER: BuiltinNode(_VARIADIC, (), conditions.convert_postconditions),
    "RecoveryNode": BuiltinNode(_BINARY, ("number_of_retries",), controls.convert_recovery),
    "Inverter": BuiltinNode(_UNARY, (), lambda context: nodes.Invert(do=context.children[0])),
    "ForceSuccess": BuiltinNode(_UNARY, (), lambda context: nodes.Optional(do=context.children[0])),
    "ForceFailure": BuiltinNode(_UNARY, (), lambda context: build_force_failure(context.children[0])),
    "RetryUntilSuccessful": BuiltinNode(_UNARY, ("num_attempts",), decorators.convert_retry),
    "Repeat": BuiltinNode(_UNARY, ("num_cycles",), decorators.convert_repeat),
    "KeepRunningUntilFailure": BuiltinNode(
        _UNARY, (), lambda context: nodes.Repeat(times="forever", do=context.children[0])
    ),
    "Timeout": BuiltinNode(_UNARY, ("msec",), decorators.convert_timeout),
    "Delay": BuiltinNode(_UNARY, ("delay_msec",), decorators.convert_delay),
    "RunOnce": BuiltinNode(_UNARY, ("then_skip",), decorators.convert_run_once),
    "Precondition": BuiltinNode(_UNARY, ("if", "else"), decorators.convert_precondition),
    SUBTREE: BuiltinNode(_UNARY, (), lambda context: context.children[0]),
    "AlwaysSuccess": BuiltinNode(_LEAF, (), lambda _: ALWAYS_SUCCESS),
    "AlwaysFailure": BuiltinNode(_LEAF, (), lambda _: ALWAYS_FAILURE),
    "Sleep": BuiltinNode(_LEAF, ("msec",), lambda context: nodes.Wait(seconds=context.read_duration("msec"))),
    "ScriptCondition": BuiltinNode(_LEAF, ("code", "_exact"), _convert_script_condition),
    "SetBlackboard": BuiltinNode(_LEAF, ("output_key", "value"), _convert_assignment),
    "Script": BuiltinNode(_LEAF, ("code",), _convert_assignment),
    **{
        f"Switch{case_count}": BuiltinNode(
            range(case_count + 1, case_count + 2),
            ("variable", *(f"case_{index + 1}" for index in range(case_count))),
            controls.convert_switch,
        )
        for case_count in range(2, 7)
    },
    **{
        f"BlackboardCheck{suffix}": BuiltinNode(
            _UNARY, ("value_A", "value_B", "return_on_mismatch"), decorators.convert_blackboard_check
        )
        for suffix in TYPE_SUFFIXES
    },
    **{
        f"Loop{suffix}": BuiltinNode(_UNARY, ("queue", "value", "if_empty"), decorators.convert_loop)
        for suffix in TYPE_SUFFIXES
    },
    # The extension nodes that the writer uses where BehaviorTree.CPP has no equivalent.
    "BtAgentCheck": BuiltinNode(
        _LEAF, ("condition",), lambda context: Check(condition=context.read_expression("condition"))
    ),
    "BtAgentAchieve": BuiltinNode(
        _LEAF, ("condition",), lambda context: nodes.Achieve(condition=context.read_expression("condition"))
    ),
    "BtAgentWaitUntil": BuiltinNode(_LEAF, ("condition", "timeout"), extensions.convert_wait_until),
    "BtAgentWhile": BuiltinNode(_UNARY, ("condition", "max_iterations"), extensions.convert_while),
    "BtAgentStateMachine": BuiltinNode(
        _VARIADIC, ("initial", "states", "max_transitions"), extensions.convert_state_machine
    ),
    "BtAgentRun": BuiltinNode(_LEAF, ("body",), extensions.convert_run),
    "BtAgentWait": BuiltinNode(_LEAF, ("seconds",), lambda context: nodes.Wait(seconds=context.read_value("seconds"))),
    "BtAgentTimeout": BuiltinNode(
        _UNARY,
        ("seconds",),
        lambda context: nodes.Timeout(seconds=context.read_value("seconds"), do=context.children[0]),
    ),
    "BtAgentLet": BuiltinNode(_LEAF, ("values",), _convert_assignment),
    "BtAgentForEach": BuiltinNode(_UNARY, ("queue", "value", "until"), decorators.convert_loop),
    "BtAgentEnsure": BuiltinNode(
        _BINARY, (), lambda context: nodes.Ensure(do=context.children[0], cleanup=context.children[1])
    ),
}
# Built-in nodes of BehaviorTree.CPP that have no equivalent, and must not be converted to calls.
UNSUPPORTED_BUILTINS = {"UnsetBlackboard", "WasEntryUpdated", "SkipUnlessUpdated", "WaitValueUpdate"}
