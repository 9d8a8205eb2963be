"""Lower `achieve` to checks, fallbacks and calls, by backchaining from effects to preconditions.

The expansion reads no state, so the validator and the executor see the same tree. Each call is preceded by checks of
all its requirements: if one cannot be satisfied, the tree fails without sending a call that the gate would reject.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from bt_agent.expressions.syntax import And, Compare, Constant, Expression, Or, Variable, walk_expression
from bt_agent.expressions.templates import reads_state
from bt_agent.expressions.values import Reference, Template
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.names import resolve_names
from bt_agent.manifest.skills import Skill
from bt_agent.tree.backchaining.achievers import find_achievers
from bt_agent.tree.backchaining.ramp import build_ramp_call, compute_ramp_steps
from bt_agent.tree.nodes import Achieve, Call, Check, Fallback, If, Node, Sequence
from bt_agent.tree.semantics.symbolic import (
    FALSE,
    TRUE,
    GroundEffect,
    compute_requirements,
    get_conjuncts,
    get_variable_names,
    ground_effects,
    is_expressible,
    negate_condition,
    regress_condition,
    simplify_expression,
    substitute_variables,
)

MAX_STACK_DEPTH = 16
MAX_ALTERNATIVES = 3
MAX_SUBGOALS = 5_000

# The enclosing goals, calls and assumed cases of a subgoal, outermost first.
type GoalStack = tuple[Expression | Call, ...]


def expand_achieve(node: Achieve, manifest: Manifest) -> Node:
    """Return the subtree that makes `node.condition` hold. Raises ValueError if no skill can achieve it."""
    goal = simplify_expression(resolve_names(node.condition, manifest.state, ()))
    if unknown_names := get_variable_names(goal) - manifest.state.keys():
        raise ValueError(f"{min(unknown_names)} is not a state variable, so no skill leads to {node.condition}")
    if not is_expressible(goal):
        raise ValueError(f"No skill leads to {node.condition}: it compares with a mapping, or has no value")
    backchainer = Backchainer(manifest)
    subplans = {
        subgoal: backchainer.build_subplan(subgoal, node.why or f"The goal is {subgoal}.")
        for subgoal in get_conjuncts(goal)
    }
    check_only = [subgoal for subgoal, subplan in subplans.items() if not subplan.effects]
    unachievable = [subgoal for subgoal in check_only if not _has_sensed_variable(subgoal, manifest)]
    if check_only and (len(check_only) == len(subplans) or any(map(get_variable_names, unachievable))):
        reasons = "; ".join(dict.fromkeys(backchainer.rejections)) or "none has such an effect"
        raise ValueError(f"No skill leads to {(unachievable or check_only)[0]}: {reasons}")
    root = combine_subplans(subplans).node if subplans else Check(condition=node.condition)
    return _copy_with_line(root, node.line).model_copy(update={"name": node.name or f"achieve {node.condition}"})


@dataclass(frozen=True, slots=True)
class Subplan:
    """A subtree, with all its possible `effects`, and the `assumptions` that it checks but cannot achieve."""

    node: Node
    effects: list[GroundEffect] = field(default_factory=list)
    assumptions: list[Expression] = field(default_factory=list)

    @property
    def cost(self) -> tuple[int, int]:
        return len({variable.name for variable, _ in self.effects}), len(self.effects)


class Backchainer:
    """Builds subplans for goal conditions. `rejections` collects the reasons why candidate skills were rejected."""

    def __init__(self, manifest: Manifest) -> None:
        self.rejections: list[str] = []
        self._manifest = manifest
        self._subgoal_count = 0

    def build_subplan(self, goal: Expression, why: str, stack: GoalStack = ()) -> Subplan:
        """Return a subplan that succeeds only if `goal` holds. Raises ValueError after `MAX_SUBGOALS` subgoals."""
        self._subgoal_count += 1
        if self._subgoal_count > MAX_SUBGOALS:
            raise ValueError(f"Backchaining from {goal} exceeds {MAX_SUBGOALS:,} subgoals. Write out its first steps")
        check = Subplan(Check(condition=goal, why=why), assumptions=[goal])
        if goal in stack or negate_condition(goal) in stack or len(stack) >= MAX_STACK_DEPTH:
            return check
        if isinstance(goal, And):
            return combine_subplans({subgoal: self.build_subplan(subgoal, why, stack) for subgoal in goal.operands})
        if isinstance(goal, Or):
            alternatives = self._expand_disjunction(goal, why, stack)
        else:
            stack = (*stack, goal)
            alternatives = self._split_cases(goal, why, stack) or self._expand_literal(goal, why, stack)
        if not alternatives:
            return check
        skip_check = Check(condition=goal, why="Nothing to do if it holds already.")
        return _wrap_subplans(Fallback(children=[skip_check, *(plan.node for plan in alternatives)]), alternatives)

    def build_ramp(self, skill: Skill, args: Mapping[str, Template]) -> list[Node]:
        """Return the steps that bring a setpoint from any value to within `max_delta` of `args["value"]`.

        There are none for a target that is computed from state, which each step might move.
        """
        capability = self._manifest.capabilities.get(skill.name)
        if capability is None or capability.max_delta is None or reads_state(args["value"]):
            return []
        steps: list[Node] = []
        for condition, value in compute_ramp_steps(capability, args["value"]):
            requirements = compute_requirements(self._manifest, skill, {"value": value})
            checks = [Check(condition=requirement, why=why) for requirement, why in requirements.items()]
            steps.append(If(condition=condition, then=build_sequence([*checks, build_ramp_call(capability, value)])))
        return steps

    def _expand_disjunction(self, goal: Or, why: str, stack: GoalStack) -> list[Subplan]:
        """Return a subplan for each achievable disjunct. One with `!=` is used only if no other is achievable.

        `at != 'fridge' or open['fridge']` is an implication: it asks for an open door, not for the robot to leave.
        """
        subplans = {term: self.build_subplan(term, why.replace(str(goal), str(term)), stack) for term in goal.operands}
        subplans = {term: subplan for term, subplan in subplans.items() if subplan.effects}
        preferred = [term for term in subplans if not (isinstance(term, Compare) and term.operator == "!=")]
        # A prerequisite that allows several values of one variable is ambiguous: only the user can choose among them.
        operands = [term.left for term in preferred if isinstance(term, Compare)]
        ambiguous = [term for term in preferred if isinstance(term, Compare) and operands.count(term.left) > 1]
        return [subplans[term] for term in preferred or subplans if not (stack and term in ambiguous)]

    def _expand_literal(self, goal: Expression, why: str, stack: GoalStack) -> list[Subplan]:
        """Return the subplans of the cheapest achievers of `goal`."""
        subplans = []
        is_sensed = _has_sensed_variable(goal, self._manifest)
        check_why = f"The {'next reading' if is_sensed else 'result'} decides whether it holds."
        for achiever in find_achievers(self._manifest, goal, self.rejections):
            if subplan := self._expand_call(achiever.skill, achiever.args, why, stack):
                checks = [] if achiever.is_guaranteed and not is_sensed else [Check(condition=goal, why=check_why)]
                subplans.append(_wrap_subplans(build_sequence([subplan.node, *checks]), [subplan]))
        return sorted(subplans, key=lambda subplan: subplan.cost)[:MAX_ALTERNATIVES]

    def _split_cases(self, goal: Expression, why: str, stack: GoalStack) -> list[Subplan]:
        """Return a subplan per value of a variable, as in `open[at]` or `at == home`: it cannot be an argument."""
        pivots = [term.member for term in walk_expression(goal) if isinstance(term, Variable)]
        if isinstance(goal, Compare) and isinstance(goal.left, Variable) and isinstance(goal.right, Variable):
            pivots += sorted((goal.right, goal.left), key=self._is_settable)
        pivot = next((term for term in pivots if isinstance(term, Variable) and not term.fields), None)
        if pivot is None:
            return []
        subplans = []
        for value in map(Constant, self._manifest.state[pivot.name].enum or ()):
            case = Compare(pivot, "==", value)
            subplan = self.build_subplan(substitute_variables(goal, {pivot: value}), why, (*stack, case))
            if subplan.effects:
                checks = [Check(condition=goal, why=why)] if _can_clobber(subplan, case) else []
                steps = [Check(condition=case, why=why), subplan.node, *checks]
                subplans.append(Subplan(build_sequence(steps), subplan.effects))
        return subplans

    def _is_settable(self, variable: Variable) -> bool:
        """Return whether some skill's effect assigns a reference to `variable`."""
        return any(
            assigned == Variable(variable.name) and isinstance(value, Reference)
            for skill in self._manifest.skills.values()
            for assigned, value in skill.effects.items()
        )

    def _expand_call(self, skill: Skill, args: Mapping[str, Template], why: str, stack: GoalStack) -> Subplan | None:
        """Return the call preceded by its requirements, or None if it is already on `stack` or is never allowed."""
        call = Call(target=skill.name, args=dict(args), why=why)
        if any(
            isinstance(frame, Call) and frame.target == skill.name and frame.args | call.args == frame.args
            for frame in stack
        ):
            return None
        requirements = compute_requirements(self._manifest, skill, args)
        if FALSE in requirements:
            self.rejections.append(f"{skill.name} may not run with these arguments")
            return None
        subplans = {goal: self.build_subplan(goal, reason, (*stack, call)) for goal, reason in requirements.items()}
        prerequisites = [combine_subplans(subplans)] if subplans else []
        steps = [*(subplan.node for subplan in prerequisites), *self.build_ramp(skill, args), call]
        return _wrap_subplans(build_sequence(steps), [*prerequisites, Subplan(call, ground_effects(skill, args))])


def combine_subplans(subplans: Mapping[Expression, Subplan]) -> Subplan:
    """Sequence the subplans of several goals so that none clobbers an earlier goal, or else achieve that goal again."""
    remaining, order = dict(subplans), []
    while remaining:
        order.append(min(remaining, key=lambda goal: _compute_ordering_cost(goal, remaining)))
        del remaining[order[-1]]
    steps = [subplans[goal].node for goal in order]
    clobbered_goals = [
        goal
        for index, goal in enumerate(order)
        if any(_can_clobber(subplans[later_goal], goal) for later_goal in order[index + 1 :])
    ]
    if clobbered_goals:
        steps += [subplans[goal].node for goal in clobbered_goals]
        conjunction = simplify_expression(And(tuple(order)))
        steps.append(Check(condition=conjunction, why="One of these steps may undo another."))
    return _wrap_subplans(build_sequence(steps), subplans.values())


def build_sequence(steps: list[Node]) -> Node:
    """Return a sequence of `steps`, or the only step. A nested sequence without `name` or `why` is flattened."""
    children = [
        child
        for step in steps
        for child in (step.children if isinstance(step, Sequence) and not (step.name or step.why) else [step])
    ]
    return Sequence(children=children) if len(children) > 1 else children[0]


def _compute_ordering_cost(goal: Expression, subplans: Mapping[Expression, Subplan]) -> tuple[int, int, bool]:
    """Return the cost of achieving `goal` first. On a tie, a subplan without effects is ordered before any call."""
    others = [subplan for other_goal, subplan in subplans.items() if other_goal != goal]
    threats_to_goal = sum(_can_clobber(other, goal) for other in others)
    threats_to_others = sum(
        _can_clobber(subplans[goal], condition) for other in others for condition in other.assumptions
    )
    return threats_to_goal, threats_to_others, bool(subplans[goal].effects)


def _can_clobber(subplan: Subplan, goal: Expression) -> bool:
    """Return whether an effect of `subplan` can make `goal` false."""
    return any(regress_condition(goal, [effect]) not in (TRUE, goal) for effect in subplan.effects)


def _has_sensed_variable(goal: Expression, manifest: Manifest) -> bool:
    return any(manifest.state[name].is_sensed for name in get_variable_names(goal))


def _wrap_subplans(node: Node, subplans: Iterable[Subplan]) -> Subplan:
    """Return a subplan for `node`, with the effects and assumptions of all `subplans`."""
    subplans = list(subplans)
    effects = [effect for subplan in subplans for effect in subplan.effects]
    return Subplan(node, effects, [condition for subplan in subplans for condition in subplan.assumptions])


def _copy_with_line(node: Node, line: int | None) -> Node:
    return node.map_children(lambda child: _copy_with_line(child, line)).model_copy(update={"line": line})
