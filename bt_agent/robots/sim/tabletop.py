"""The tabletop world: an arm and a camera on a base, among objects on a table and a shelf."""

from collections.abc import Iterator, Mapping, Sequence
from random import Random
from typing import ClassVar

from bt_agent.expressions.values import State, Value
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import Skill
from bt_agent.robots.protocol import Failure
from bt_agent.robots.sim.objects import (
    CLEARANCE,
    DIRECTIONS,
    HEIGHT,
    SURFACE,
    SimObject,
    create_objects,
    is_on_surface,
    split_words,
)
from bt_agent.robots.sim.svg import SvgShape
from bt_agent.robots.sim.world import CallResult, World

MAX_DISPLACEMENT = 0.01  # Metres by which a missed grasp can move an object along each axis.
SURFACES = {"table", "shelf"}
# Candidate positions beside an object, as distances along the relation's direction and across it.
PLACEMENT_OFFSETS = [(along, across) for across in (0, 0.04, -0.04, 0.07, -0.07) for along in (0.085, 0.11, 0.14)]
REDETECT_HINT = "detect_object again, since it may have moved"


class Tabletop(World):
    """Models the skills of the bundled manifest by name. Any other skill only applies its effects."""

    STAGES: ClassVar[Mapping[str, Sequence[str]]] = {
        "pick": ("approaching", "grasping", "lifting"),
        "place": ("approaching", "releasing", "retreating"),
        "move_to": ("planning", "moving"),
        "navigate_to": ("planning", "driving", "parking"),
    }

    def __init__(self, manifest: Manifest, state: State, random: Random) -> None:
        super().__init__(manifest, state, random)
        self._objects = {sim_object.id: sim_object for sim_object in create_objects()}
        self._location = "table"
        self._battery = 87.0
        self._gripper: Mapping[str, Value] | None = None
        if self.state.get("holding_object"):
            self._objects["red_cup"].location = None

    @property
    def _held_object(self) -> SimObject | None:
        return next((sim_object for sim_object in self._objects.values() if sim_object.location is None), None)

    @property
    def _visible_objects(self) -> list[SimObject]:
        return [sim_object for sim_object in self._objects.values() if sim_object.location == self._location]

    def get_ground_truth(self) -> Mapping[str, Value]:
        objects = self._objects.values()
        entries = [
            {"id": sim_object.id, "label": sim_object.label, "color": sim_object.color, "location": sim_object.location}
            | {"pose": sim_object.pose if sim_object.location else None}
            | {"relations": {other.id: relation for other in objects if (relation := sim_object.find_relation(other))}}
            for sim_object in objects
        ]
        held = self._held_object
        return {"location": self._location, "holding": held and held.id, "gripper": self._gripper, "objects": entries}

    def get_shapes(self) -> Iterator[SvgShape]:
        """Yield the robot's current surface and its objects. Forward is up."""
        from shapely import Point, box

        (near, max_x), (right, left) = SURFACE
        held = f"; holding {self._held_object.id}" if self._held_object else ""
        yield SvgShape(box(-left, near, -right, max_x), "#e8dcc4", f"{self._location}{held}", (0, near - 0.02))
        for sim_object in sorted(self._visible_objects, key=lambda sim_object: sim_object.z):
            label_position = (-sim_object.y, sim_object.x + CLEARANCE / 2 + (sim_object.z - HEIGHT) / 3)
            yield SvgShape(
                Point(-sim_object.y, sim_object.x).buffer(CLEARANCE / 2.4),
                sim_object.color,
                sim_object.label,
                label_position,
            )

    def can_halt_others(self, skill: Skill) -> bool:
        return skill.name == "stop"

    def simulate_call(self, skill: Skill, args: Mapping[str, Value]) -> CallResult:
        match skill.name, args:
            case "check_status", _:
                return {"battery": self._battery, "gripper_state": "closed" if self._held_object else "open"}
            case "detect_object", {"label": label}:
                return self._detect_object(f"{args.get('color') or ''} {label}".strip(), args.get("region") or "")
            case "pick", {"object_id": object_id}:
                return self._pick_object(object_id, args.get("grasp_hint") or "top")
            case "place", _:
                return self._place_object(args)
            case "move_to", {"target_pose": pose}:
                self._gripper = pose
            case "navigate_to", {"location": location}:
                self._battery = max(0.0, self._battery - (location != self._location))
                self._location = location
        return {"stage": "done"}

    def inject_failure(self, skill: Skill, args: Mapping[str, Value]) -> Failure:
        if (
            skill.name == "pick"
            and (sim_object := self._objects.get(args.get("object_id", ""))) in self._visible_objects
        ):
            return self._miss_grasp(sim_object, "The gripper closed on nothing.")
        if skill.name == "navigate_to":
            return self._build_failure("path_blocked", "driving", "Something crossed the path.", "try again")
        return super().inject_failure(skill, args)

    def _detect_object(self, description: str, region: str) -> CallResult:
        """Find an object. The words left, right, front, back, table and shelf in `region` filter the search."""
        hints = split_words(region)
        for sim_object in filter(None, [*self._visible_objects, self._held_object]):
            sides = {
                "left": sim_object.y >= 0,
                "right": sim_object.y <= 0,
                "front": sim_object.x <= 0.5,
                "back": sim_object.x >= 0.5,
            }
            sides |= {surface: surface == self._location for surface in SURFACES}
            if sim_object.matches_description(description) and all(sides.get(hint, True) for hint in hints):
                return {"object_id": sim_object.id, "pose": sim_object.pose, "confidence": 0.95}
        message = f"No {description} is in view at the {self._location}" + (f", in {region}." if region else ".")
        return self._build_failure("not_found", "searching", message, "look at another location", "ask where it is")

    def _pick_object(self, object_id: str, grasp: str) -> CallResult:
        sim_object = self._objects.get(object_id)
        if self._held_object:
            return self._build_failure(
                "gripper_full", "approaching", f"The gripper holds {self._held_object.id}.", "place it first"
            )
        if sim_object is None or sim_object not in self._visible_objects:
            return self._build_not_found_failure(object_id)
        if above := next((other for other in self._visible_objects if other.find_relation(sim_object) == "on"), None):
            return self._build_failure(
                "covered", "approaching", f"{above.id} is on {sim_object.id}.", f"move {above.id} first"
            )
        if sim_object.is_tall and grasp == "top":
            return self._miss_grasp(sim_object, f"The {sim_object.label} is too tall to grasp from above.")
        sim_object.location = None
        return {"stage": "done"}

    def _miss_grasp(self, sim_object: SimObject, message: str) -> Failure:
        x, y = (
            value + self.random.uniform(-MAX_DISPLACEMENT, MAX_DISPLACEMENT) for value in (sim_object.x, sim_object.y)
        )
        if sim_object.z == HEIGHT and is_on_surface(x, y):
            sim_object.x, sim_object.y = x, y
        return self._build_failure("grasp_missed", "grasping", message, REDETECT_HINT, "pick with grasp_hint side")

    def _place_object(self, args: Mapping[str, Value]) -> CallResult:
        held, relation = self._held_object, args.get("relation")
        reference = self._objects.get(args.get("reference_object_id", ""))
        if held is None:
            return self._build_failure(
                "gripper_empty", "approaching", "The gripper holds nothing.", "pick something first"
            )
        if self._location not in SURFACES:
            return self._build_failure(
                "no_surface", "approaching", f"The {self._location} has no surface.", "go elsewhere"
            )
        if pose := args.get("target_pose"):
            positions = [(pose["x"], pose["y"])]
        elif reference is None or reference not in self._visible_objects:
            return self._build_not_found_failure(args.get("reference_object_id", "The reference object"))
        elif relation in DIRECTIONS:
            dx, dy = DIRECTIONS[relation]
            candidates = [
                (reference.x + dx * along + dy * across, reference.y + dy * along + dx * across)
                for along, across in PLACEMENT_OFFSETS
            ]
            positions = [
                position
                for position in candidates
                if all(other.compute_distance(*position) >= CLEARANCE for other in self._visible_objects)
            ]
        elif relation == "on":
            positions = [(reference.x, reference.y)]
        else:
            return self._build_failure("unknown_relation", "approaching", f"The arm cannot place {relation} an object.")
        position = next((position for position in positions if is_on_surface(*position)), None)
        if position is None:
            return self._build_failure("no_room", "approaching", "There is no free spot there.", "choose another spot")
        below = [other.z for other in self._visible_objects if other.compute_distance(*position) < CLEARANCE / 2]
        held.x, held.y, held.z, held.location = *position, max(below, default=0) + HEIGHT, self._location
        return {"stage": "done"}

    def _build_not_found_failure(self, name: str) -> Failure:
        return self._build_failure("not_found", "approaching", f"{name} is not on the {self._location}.", REDETECT_HINT)

    def _build_failure(self, code: str, stage: str, message: str, *recoveries: str) -> Failure:
        robot_state = {"location": self._location, "gripper_state": "closed" if self._held_object else "open"}
        visible = (
            ", ".join(f"{sim_object.color} {sim_object.label}" for sim_object in self._visible_objects) or "nothing"
        )
        observations = (f"In view: {visible}.",) if code == "not_found" else ()
        return Failure(message, code, stage, robot_state, observations, recoveries)
