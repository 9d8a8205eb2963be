"""Find the prerequisites of one call that need no choice and have no effect beyond the goal."""

from collections.abc import Callable, Mapping
from contextlib import suppress

from bt_agent.expressions.syntax import (
    And,
    BuiltinVariable,
    Compare,
    Constant,
    Expression,
    Or,
    Variable,
    walk_expression,
)
from bt_agent.expressions.templates import find_terms
from bt_agent.expressions.values import Reference, Template, is_number
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import Skill
from bt_agent.planning.completion.canonicalisation import canonicalise_args
from bt_agent.planning.completion.constant_propagation import ConstantPropagator
from bt_agent.planning.completion.constant_state import ConstantState
from bt_agent.planning.completion.names import generate_name, get_read_names, get_reserved_names
from bt_agent.planning.completion.pruning import Pruner
from bt_agent.tree import nodes
from bt_agent.tree.backchaining.achievers import find_achievers
from bt_agent.tree.backchaining.backchainer import Backchainer, build_sequence, combine_subplans
from bt_agent.tree.backchaining.ramp import build_ramp_call, compute_intermediate_values
from bt_agent.tree.nodes import Call, Node
from bt_agent.tree.semantics.repeatability import get_precondition_variables
from bt_agent.tree.semantics.symbolic import (
    FALSE,
    compute_requirements,
    get_conjuncts,
    get_variable_names,
    ground_effects,
    is_expressible,
    regress_condition,
    simplify_expression,
    substitute_arguments,
    to_template,
)


class CallPreparer:
    """Prepares a plan's calls in execution order, and tracks their assignments and their unmet requirements."""

    def __init__(self, manifest: Manifest, propagator: ConstantPropagator, root: Node) -> None:
        self.assigned_variables: set[str] = set()  # The variables that the plan's own steps have set so far.
        self.unmet_requirements: list[nodes.Achieve] = []  # Achievable, but not from the state before their call.
        self.search_count = 0
        self._manifest = manifest
        self._propagator = propagator
        self._initial = ConstantState.from_state(manifest.get_initial_state(), manifest)
        self._repeated_skills = _find_repeated_skills(root, manifest)
        self._reserved_names = get_reserved_names(root)
        self._affected_variables = {variable.name for skill in manifest.skills.values() for variable in skill.effects}

    def prepare_call(self, call: Call, state: ConstantState) -> Node:
        """Return `call` preceded by its prerequisites and its ramp, from the entry `state`.

        An argument whose value the added steps could change, as a ramp changes `${speed + 1}`, is bound before them.
        """
        names = {
            name: generate_name(f"{call.target}_{name}", self._reserved_names)
            for name, value in call.args.items()
            if self._needs_binding(call, value)
        }
        if not names:
            return self._add_steps(call, state)
        values = {bound_name: call.args[name] for name, bound_name in names.items()}
        binding = nodes.Let(values=values, why="The value is computed before the added steps.")
        bound_call = call.model_copy(update={"args": call.args | {name: Reference(names[name]) for name in names}})
        prepared = self._add_steps(bound_call, self._propagator.compute_exit_states(binding, state)[0] or state)
        return call if prepared is bound_call else build_sequence([binding, prepared])

    def _needs_binding(self, call: Call, argument: Template) -> bool:
        """Return whether `argument` reads what a step may change, or is a ramp's target that may change meanwhile."""
        is_setpoint = call.target in self._manifest.capabilities
        return any(
            isinstance(term, BuiltinVariable)
            or (isinstance(term, Variable) and (is_setpoint or term.name in self._affected_variables))
            for term in find_terms(argument)
        )

    def _add_steps(self, call: Call, state: ConstantState) -> Node:
        if skill := self._manifest.skills.get(call.target):
            return self._prepare_skill_call(call, skill, state)
        # A library tree runs unmodified, so only its first step can get prerequisites.
        first_step = self._propagator.inline_call(self._propagator.fold_call(call, state))
        while isinstance(first_step, nodes.Sequence | nodes.Retry | nodes.Timeout):
            first_step = first_step.get_branches()[0][1]
        skill = self._manifest.skills.get(first_step.key) if first_step else None
        if not (isinstance(first_step, Call) and skill and (args := canonicalise_args(first_step, skill)) is not None):
            return call
        if not get_read_names(first_step) <= get_read_names(call):  # It reads a name in the library tree's scope.
            return call
        return build_sequence(
            [*self._find_prerequisites(skill, args, compute_requirements(self._manifest, skill, args), state), call]
        )

    def guard_alternative(self, alternative: Node, state: ConstantState) -> Node:
        """Check the location that a fallback's `alternative` needs, so that an occupied one is skipped, not cleared."""
        skill = self._manifest.skills.get(alternative.key)
        if not (isinstance(alternative, Call) and skill and (args := canonicalise_args(alternative, skill))):
            return alternative
        effects = ground_effects(skill, args)
        checks = [
            nodes.Check(condition=requirement, why="Otherwise the next way is tried.")
            for requirement in compute_requirements(self._manifest, skill, args)
            if regress_condition(requirement, effects) == FALSE
            and not state.evaluate_condition(requirement)
            and is_expressible(requirement)
            if any(isinstance(term, Variable) and term.member for term in walk_expression(requirement))
        ]
        return build_sequence([*checks, alternative]) if not self._get_sole_postcondition(skill, args) else alternative

    def _prepare_skill_call(self, call: Call, skill: Skill, state: ConstantState) -> Node:
        args = canonicalise_args(self._propagator.fold_call(call, state), skill)
        if args is None:
            return call
        requirements = compute_requirements(self._manifest, skill, args)
        is_skippable = skill.name not in self._repeated_skills  # A skipped repetition would change the count.
        skip_conditions = self._find_skip_condition(skill, args, requirements, state) if is_skippable else None
        steps = self._find_prerequisites(
            skill, args, requirements, state.assume_condition(skip_conditions[1]) if skip_conditions else state
        )
        for step in steps:
            state = self._propagator.compute_exit_states(step, state)[0] or state
        is_blocked = is_skippable and False in map(state.evaluate_condition, requirements)
        if (
            is_blocked
            and (postcondition := self._get_sole_postcondition(skill, args))
            and state.evaluate_condition(postcondition)
        ):
            return nodes.Fallback(children=[nodes.Check(condition=postcondition, why="It is so already."), call])
        with suppress(ValueError):
            steps += self._build_ramp(skill, args, state)
        self.assigned_variables |= {variable.name for variable in skill.effects}
        prepared = build_sequence([*steps, call])
        if not skip_conditions:
            return prepared
        return nodes.Fallback(
            children=[nodes.Check(condition=skip_conditions[0], why="Nothing to do if it is so."), prepared]
        )

    def _get_sole_postcondition(self, skill: Skill, args: Mapping[str, Template]) -> Expression | None:
        """Return the effect of a call such as `open(door)`, which only sets its argument's state for other skills."""
        match ground_effects(skill, args):
            case [(Variable(name, Constant()) as variable, value)] if len(args) == 1:
                is_required = any(name in get_precondition_variables(other) for other in self._manifest.skills.values())
                return simplify_expression(Compare(variable, "==", value)) if is_required else None
        return None

    def _find_skip_condition(
        self, skill: Skill, args: Mapping[str, Template], requirements: Mapping[Expression, str], state: ConstantState
    ) -> tuple[Expression, Expression] | None:
        """Return the postcondition of a call such as `open(door)`, and the one requirement that it negates."""
        effects = ground_effects(skill, args)
        referenced_inputs = {
            term.name
            for variable, value in skill.effects.items()
            for term in (*walk_expression(variable), value)
            if isinstance(term, Reference)
        }
        negated = [
            requirement
            for requirement in requirements
            if regress_condition(requirement, effects) == FALSE and state.evaluate_condition(requirement) is not True
        ]
        postcondition = simplify_expression(And(tuple(Compare(variable, "==", value) for variable, value in effects)))
        if (
            args
            and referenced_inputs == args.keys()
            and len(negated) == 1
            and is_expressible(postcondition)
            and state.evaluate_condition(postcondition) is not False
        ):
            return postcondition, negated[0]
        return None

    def _find_prerequisites(
        self, skill: Skill, args: Mapping[str, Template], requirements: Mapping[Expression, str], state: ConstantState
    ) -> list[Node]:
        state = state.assume_expected()  # The gate tests the reading; no call is added to repeat an earlier one.
        if all(state.evaluate_condition(requirement) for requirement in requirements):
            return []
        self.search_count += 1
        backchainer, call = Backchainer(self._manifest), Call(target=skill.name, args=dict(args))
        try:
            subplans = {
                requirement: backchainer.build_subplan(requirement, why, (call,))
                for requirement, why in requirements.items()
            }
        except ValueError:
            return []
        is_excluded = self._build_exclusion_predicate(skill, args, state)
        subplans = {
            requirement: subplan
            for requirement, subplan in subplans.items()
            if subplan.effects and (state.evaluate_condition(requirement) or not is_excluded(requirement))
        }
        steps = bool(subplans) and Pruner(self._propagator).prune_node(combine_subplans(subplans).node, state)
        if isinstance(steps, bool):
            pruner = Pruner(self._propagator)
            unreachable = [
                requirement
                for requirement, subplan in subplans.items()
                if pruner.prune_node(subplan.node, state) is False
            ]
            self.unmet_requirements += [
                nodes.Achieve(condition=requirement, why=requirements[requirement]) for requirement in unreachable
            ]
            return []
        called = {node.target for node in steps.walk_subtree() if isinstance(node, Call)}
        overrides_setpoint = called & self._manifest.capabilities.keys() & self.assigned_variables
        return [steps] if called and not overrides_setpoint else []

    def _build_exclusion_predicate(
        self, skill: Skill, args: Mapping[str, Template], state: ConstantState
    ) -> Callable[[Expression], bool]:
        """Build a predicate for the requirements that no added step may meet, because it would change the goal."""
        effects = ground_effects(skill, args)
        preconditions = [
            part
            for condition in skill.preconditions
            for part in get_conjuncts(substitute_arguments(condition, skill, args))
        ]

        def is_excluded(requirement: Expression) -> bool:
            # A rule's requirement, excluded if it conflicts with the plan's own assignments.
            if requirement not in preconditions:
                parts = requirement.operands if isinstance(requirement, Or) else (requirement,)
                return all(
                    get_variable_names(part) & self.assigned_variables
                    for part in parts
                    if state.evaluate_condition(part) is not True
                )
            if regress_condition(requirement, effects) != FALSE:
                return False
            if any(isinstance(term, Variable) and term.member for term in walk_expression(requirement)):
                return True  # An occupied location is not cleared, nor an empty one filled.
            # Dropping what is held in order to pick, or taking off in order to land.
            is_round_trip = all(state.evaluate_condition(Compare(variable, "==", value)) for variable, value in effects)
            has_other_effect = any(variable.name not in get_variable_names(requirement) for variable, _ in effects)
            return is_round_trip or bool(
                self._initial.evaluate_condition(requirement)
                and not (has_other_effect and self._has_fixed_location(requirement))
            )

        return is_excluded

    def _has_fixed_location(self, requirement: Expression) -> bool:
        """Return whether every achiever of `requirement` has a fixed location, as for a basket emptied in the shed."""
        return all(
            any(
                isinstance(part, Compare) and part.operator == "==" and isinstance(to_template(part.right), str)
                for part in compute_requirements(self._manifest, achiever.skill, achiever.args)
            )
            for achiever in find_achievers(self._manifest, requirement, [])
        )

    def _build_ramp(self, skill: Skill, args: Mapping[str, Template], state: ConstantState) -> list[Node]:
        capability = self._manifest.capabilities.get(skill.name)
        if capability is None or capability.max_delta is None:
            return []
        (variable, _), target = ground_effects(skill, args)[0], args["value"]
        start = to_template(state.values.get(variable, variable))
        if is_number(start) and is_number(target):
            return [
                build_ramp_call(capability, value) for value in compute_intermediate_values(capability, start, target)
            ]
        # A ramp is monotonic, so a step whose first test (of the setpoint) is false at the start never runs.
        return [
            step
            for step in Backchainer(self._manifest).build_ramp(skill, args)
            if not (isinstance(step, nodes.If) and state.evaluate_condition(get_conjuncts(step.condition)[0]) is False)
        ]


def _find_repeated_skills(root: Node, manifest: Manifest) -> set[str]:
    """Return the skills that the plan may call more than once with the same arguments."""
    calls = [
        (node.target, canonicalise_args(node, manifest.skills[node.target]))
        for node in root.walk_subtree()
        if isinstance(node, Call) and node.target in manifest.skills
    ]
    repeated = {call[0] for call in calls if calls.count(call) > 1}
    for node in root.walk_subtree():
        items = node.items if isinstance(node, nodes.ForEach) and isinstance(node.items, list) else []
        is_loop = isinstance(node, nodes.Repeat | nodes.While | nodes.StateMachine)
        if is_loop or (isinstance(node, Call) and node.bodies) or any(items.count(item) > 1 for item in items):
            repeated |= {part.key for part in node.walk_subtree()}
    return repeated
