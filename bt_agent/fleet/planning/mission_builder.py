"""Build a mission from an outline: a validated tree for each part, and its standby robots."""

import secrets
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from bt_agent.diagnostics import AgentError, Diagnostic, InvalidError, suggest_name
from bt_agent.expressions.values import State
from bt_agent.fleet.mission import FleetMission, Outline, Part, PartSpec
from bt_agent.fleet.prediction import is_valid_from_initial_state, predict_state
from bt_agent.fleet.registry import RobotInstance, RobotType
from bt_agent.planning.plan import Plan, PlanRequest
from bt_agent.safety.validator import validate
from bt_agent.tasks.approval import Job
from bt_agent.tree.files import load_tree
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.formats.serialiser import serialise_tree
from bt_agent.tree.tree import Tree

PlanFunction = Callable[[RobotType, PlanRequest], Plan]


class UnplannedPartError(AgentError):
    """A robot's planner returned no tree for a part, so the whole mission is rejected."""

    exit_code = 4

    def __init__(self, spec: PartSpec, robot: str, plan: Plan) -> None:
        super().__init__(f'{robot} cannot do "{spec.goal}": {plan.spoken_response}')
        self.plan = plan


def build_mission(
    outline: Outline, robots: Mapping[str, RobotInstance], plan_function: PlanFunction, lease: float, reassign: bool
) -> FleetMission:
    """Plan and validate each part of `outline`. With `reassign`, also choose its standbys.

    Raises:
        InvalidError: A tree is invalid.
        UnplannedPartError: `plan_function` returned no tree for a goal.
    """
    builder = _PartBuilder(outline, robots, plan_function)
    parts = [builder.build_part(spec) for spec in outline.parts]
    if reassign:
        parts = [builder.add_standbys(part, spec) for part, spec in zip(parts, outline.parts, strict=True)]
    digests = {name: robots[name].report.digest for part in parts for name in part.robots}
    return FleetMission(
        id=f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{int(time.time() % 1 * 1000):03}{secrets.token_hex(2)}",
        goal=outline.goal,
        parts=parts,
        digests=digests,
        profiles={digest: robots[name].robot_type.profile for name, digest in digests.items()},
        lease=lease,
        left_out=outline.left_out,
        ignored=list(dict.fromkeys([*outline.ignored, *builder.ignored])),
    )


class _PartBuilder:
    def __init__(self, outline: Outline, robots: Mapping[str, RobotInstance], plan_function: PlanFunction) -> None:
        self._outline, self._robots, self._plan_function = outline, robots, plan_function
        self._states: dict[str, State] = {name: instance.report.state for name, instance in robots.items()}
        self._part_counts = Counter(spec.robot for spec in outline.parts)
        self._trees: dict[str, Tree] = {}
        self._primaries: dict[str, str] = {}
        self.ignored: list[str] = []
        self._last_part: dict[str, str] = {}
        # By task. A decomposition repeats a task once for each robot that must do it.
        self._assignees: dict[tuple[str, ...], list[str]] = defaultdict(list)
        # The robots with a part that is invalid from the manifest's initial state.
        self._state_dependent_robots: set[str] = set()
        for spec in outline.parts:
            for name in filter(None, [spec.robot, *(spec.standby or ())]):
                if name not in robots:
                    raise AgentError(f"The robot {name} is not among the ready robots; {suggest_name(name, robots)}")

    def build_part(self, spec: PartSpec) -> Part:
        """Build the part for the first candidate robot on which it is valid. A robot's parts run in outline order."""
        errors: list[AgentError] = []
        for robot in self._rank_candidates(spec):
            robot_type, state = self._robots[robot].robot_type, self._states[robot]
            try:
                tree, ignored = self._build_tree(spec, robot)
                if not (report := validate(tree, robot_type.manifest, robot_type.library, state, {})).ok:
                    raise _create_part_error(report.diagnostics, spec, robot)
            except (InvalidError, UnplannedPartError) as error:
                errors.append(error)
                continue
            after = dict.fromkeys(filter(None, [*spec.after, self._last_part.get(robot)]))
            self._states[robot], self._last_part[robot] = predict_state(tree, robot_type, state), spec.name
            self._part_counts[robot] += robot != spec.robot
            self._trees[spec.name], self._primaries[spec.name] = tree, robot
            self.ignored += ignored
            self._get_assignees(spec).append(robot)
            if not is_valid_from_initial_state(tree, robot_type):
                self._state_dependent_robots.add(robot)
            return Part(
                name=spec.name,
                goal=spec.goal,
                tree_data=serialise_tree(tree),
                robots=[robot],
                after=list(after),
                repeatable=spec.repeatable,
                bounds=report.bounds,
            )
        raise errors[0] if errors else AgentError(f'The mission needs more robots for "{spec.goal}" than there are.')

    def add_standbys(self, part: Part, spec: PartSpec) -> Part:
        """Add the standbys of `spec`: by default the robots of the same type, if any of them could run `part`."""
        primary = part.robots[0]
        robot_type = self._robots[primary].robot_type
        if spec.standby is not None:
            standby = [name for name in dict.fromkeys(spec.standby) if name != primary]
            for name in standby:
                self._check_standby(part, spec, robot_type, name)
        elif self._has_named_robot(spec) or primary in self._state_dependent_robots or self._needs_distinct_robot(spec):
            standby = []
        else:
            standby = [
                name for name, instance in self._robots.items() if name != primary and instance.robot_type is robot_type
            ]
        return part.model_copy(update={"robots": [primary, *sorted(standby, key=self._part_counts.__getitem__)]})

    def _rank_candidates(self, spec: PartSpec) -> list[str]:
        """Return the named robot, or else the model's choice and then the others by load: for a goal, one per type."""
        if spec.robot and self._has_named_robot(spec):
            return [spec.robot]
        excluded = [
            *self._get_assignees(spec),
            *map(self._primaries.get, self._outline.distinct_from.get(spec.name, ())),
        ]
        unassigned = [name for name in self._robots if name not in excluded]
        first_choice = self._find_preceding_robot(spec) or spec.robot
        ranked = sorted(unassigned, key=lambda name: (name != first_choice, self._part_counts[name]))
        best_by_type = {self._robots[name].robot_type: name for name in reversed(ranked)}
        return [name for name in ranked if spec.tree is not None or name in best_by_type.values()]

    def _has_named_robot(self, spec: PartSpec) -> bool:
        """Return whether the mission itself names the robot of `spec`. A model's allocation is only a preference."""
        return spec.robot is not None and (spec.standby is not None or not self._outline.is_model_generated)

    def _find_preceding_robot(self, spec: PartSpec) -> str | None:
        """Return the robot of the only preceding task, as "pick up the crate, then go to the barn" implies."""
        predecessors = [other for other in self._outline.parts if [other.name] == spec.after and other.standby is None]
        return self._primaries[predecessors[0].name] if predecessors and self._outline.is_model_generated else None

    def _needs_distinct_robot(self, spec: PartSpec) -> bool:
        """Return whether the mission requires different robots for `spec` and another part."""
        groups = ([name, *others] for name, others in self._outline.distinct_from.items() if others)
        return len(self._get_assignees(spec)) > 1 or any(spec.name in group for group in groups)

    def _get_assignees(self, spec: PartSpec) -> list[str]:
        return self._assignees[spec.goal if self._outline.is_model_generated else spec.name, *spec.after]

    def _check_standby(self, part: Part, spec: PartSpec, primary_type: RobotType, name: str) -> None:
        robot_type = self._robots[name].robot_type
        report = validate(self._trees[part.name], robot_type.manifest, robot_type.library, None, {})
        if not report.ok:
            raise _create_part_error(report.diagnostics, spec, f"its standby {name}")
        primary_job = Job(part.tree, {}, primary_type.manifest, primary_type.library)
        if Job(part.tree, {}, robot_type.manifest, robot_type.library).data() != primary_job.data():
            raise AgentError(f"{name} cannot stand by for the part {part.name}: its library trees differ.")

    def _build_tree(self, spec: PartSpec, robot: str) -> tuple[Tree, tuple[str, ...]]:
        """Return the tree, and the parts of `spec.goal` that it ignores."""
        robot_type = self._robots[robot].robot_type
        if isinstance(spec.tree, str):
            path = Path(self._outline.file or "").parent / spec.tree
            return load_tree(path, robot_type.manifest, robot_type.library), ()
        if spec.tree is not None:
            return parse_tree(spec.tree, self._outline.file), ()
        plan = self._plan_function(robot_type, PlanRequest(spec.goal, self._states[robot]))
        if plan.tree is None:
            raise UnplannedPartError(spec, robot, plan)
        return plan.tree, plan.ignored


def _create_part_error(diagnostics: tuple[Diagnostic, ...], spec: PartSpec, robot: str) -> InvalidError:
    prefix = f"Part {spec.name}, on {robot}: "
    return InvalidError(*(replace(diagnostic, message=prefix + diagnostic.message) for diagnostic in diagnostics))
