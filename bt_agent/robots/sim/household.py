"""The household world: pyrobosim's ROSCon 2024 workshop home, with its own path planning and rules."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from random import Random
from typing import Any, ClassVar

import yaml
from pyrobosim.core import Location, ObjectSpawn, Room, WorldYamlLoader
from pyrobosim.navigation.world_graph import WorldGraphPlanner
from pyrobosim.utils.general import get_data_folder

from bt_agent.expressions.values import State, Value, format_state_key
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import Skill
from bt_agent.robots.protocol import Failure
from bt_agent.robots.sim.svg import SvgShape
from bt_agent.robots.sim.world import CallResult, World

# Battery percentage used per metre driven, and per other action.
BATTERY_USE = {"navigate": 0.25, "detect": 0.1, "pick": 0.5, "place": 0.5, "open": 0.5, "close": 0.5}


class Household(World):
    """Models navigate, detect, pick, place, open, close and charge. Any other skill only applies its effects."""

    STAGES: ClassVar[Mapping[str, Sequence[str]]] = {
        "navigate": ("planning", "driving", "arriving"),
        "detect": ("looking",),
        "pick": ("reaching", "grasping", "lifting"),
        "place": ("reaching", "releasing"),
        "open": ("reaching", "opening"),
        "close": ("reaching", "closing"),
        "charge": ("docking", "charging"),
    }

    def __init__(self, manifest: Manifest, state: State, random: Random) -> None:
        super().__init__(manifest, state, random)
        self._pyrobosim_world = _load_pyrobosim_world()
        self._robot = self._pyrobosim_world.robots[0]
        self._pick_initial_object()
        self._apply_state({"at": None, "battery": 100.0} | self.state)
        self._robot.set_path_planner(WorldGraphPlanner())

    def get_ground_truth(self) -> Mapping[str, Value]:
        robot, held = self._robot, self._robot.manipulated_object
        room = next(
            (room.name for room in self._pyrobosim_world.rooms if room.is_collision_free(robot.get_pose())), None
        )
        objects = [
            {"category": item.category, "location": None if item is held else _get_location_name(item.parent)}
            for item in self._pyrobosim_world.objects
        ]
        return {"room": room, "location": self._current_location, "holding": held and held.category, "objects": objects}

    def get_shapes(self) -> Iterator[SvgShape]:
        for area in (*self._pyrobosim_world.hallways, *self._pyrobosim_world.rooms):
            yield SvgShape(area.polygon, "#f4f1ea" if area.is_open else "#c0392b")
        for room in self._pyrobosim_world.rooms:
            waypoint = room.graph_nodes[-1].pose
            yield SvgShape(None, "", room.name.upper(), (waypoint.x, waypoint.y))
        for location in self._pyrobosim_world.locations:
            label = location.name if location.is_open else f"{location.name} (shut)"
            yield SvgShape(location.polygon, "#c9b99a", label, (location.pose.x, location.polygon.bounds[3] + 0.05))
        yield SvgShape(self._robot.polygon, "#2266cc")
        for item in self._pyrobosim_world.objects:
            yield SvgShape(item.polygon, "#d2691e", item.category, (item.pose.x, item.pose.y + 0.06))

    def simulate_call(self, skill: Skill, args: Mapping[str, Value]) -> CallResult:
        if skill.name not in self.STAGES:
            return {}
        if skill.name == "navigate":
            return self._navigate_to(skill, str(args.get("location")))
        if (location_name := args.get("location")) and _get_location_name(
            self._pyrobosim_world.get_entity_by_name(location_name)
        ) != self._current_location:
            return self._build_failure(
                skill, "precondition_failure", f"The robot is at {self._current_location}, not at {location_name}."
            )
        robot, object_name = self._robot, args.get("object")
        match skill.name:
            case "detect":
                return self._to_result(skill, robot.detect_objects(object_name))
            case "pick":
                matches = [item.name for item in self._reachable_objects if object_name in (item.category, item.name)]
                return self._to_result(skill, robot.pick_object(matches[0] if matches else str(object_name)))
            case "place":
                return self._to_result(skill, robot.place_object())
            case "open":
                return self._to_result(skill, robot.open_location())
            case "close":
                return self._to_result(skill, robot.close_location())
        if not (robot.at_object_spawn() and robot.location.parent.is_charger):
            return self._build_failure(skill, "precondition_failure", "There is no charger here.")
        robot.battery_level = 100.0
        return {}

    def set_state(self, values: State) -> None:
        super().set_state(values)
        self._apply_state(values)

    def update_state(self) -> None:
        ground_truth = self.get_ground_truth()
        values = {
            "at": ground_truth["location"],
            "holding": ground_truth["holding"],
            "battery": round(self._robot.battery_level, 1),
        }
        self.state |= {key: value for key, value in values.items() if key in self.manifest.state}
        if self.manifest.uses_tf:
            pose = self._robot.get_pose()
            self.set_frames({"base_link": {"x": pose.x, "y": pose.y, "yaw": pose.get_yaw(), "frame": "map"}})

    @property
    def _current_location(self) -> str | None:
        return _get_location_name(self._robot.location)

    @property
    def _reachable_objects(self) -> list[Any]:
        surface = self._robot.location
        return list(surface.children) if isinstance(surface, ObjectSpawn) and surface.is_open else []

    def _apply_state(self, values: State) -> None:
        """Copy the variables `at`, `open` and `battery` from `values` to pyrobosim."""
        world, robot = self._pyrobosim_world, self._robot
        if "at" in values:
            self._move_robot_to(world.name_to_entity.get(values["at"], world.rooms[0]))
        for location in (*world.locations, *world.hallways):
            is_open = values.get(format_state_key("open", location.name))
            if is_open is False:
                world.close_location(location, ignore_robots=[robot])
            elif is_open and not location.is_open:
                world.open_location(location)
        robot.battery_level = values.get("battery", robot.battery_level)

    def _pick_initial_object(self) -> None:
        objects = self._pyrobosim_world.objects
        if item := next((item for item in objects if item.category == self.state.get("holding")), None):
            self._move_robot_to(item.parent)
            self._robot.pick_object(item.name)

    def _move_robot_to(self, location: Any) -> None:
        surface = location.children[0] if isinstance(location, Location) else location
        pose = surface.graph_nodes[0].pose
        self._robot.set_pose(pose)
        self._robot.location = surface
        if self._robot.manipulated_object:
            self._robot.manipulated_object.set_pose(pose)

    def _navigate_to(self, skill: Skill, name: str) -> CallResult:
        goal = self._pyrobosim_world.name_to_entity.get(name)
        if goal is None:
            return self._build_failure(skill, "invalid_action", f"There is no place named {name}.")
        if _get_location_name(goal) == self._current_location:
            return {}
        result = self._robot.navigate(goal=goal, realtime_factor=-1)
        if result.is_success() and isinstance(goal, Room):
            self._robot.location = goal  # A room's waypoint may also be a position in front of its furniture.
        return self._to_result(skill, result)

    def _to_result(self, skill: Skill, result: Any) -> CallResult:
        return {} if result.is_success() else self._build_failure(skill, result.status.name.lower(), result.message)

    def _build_failure(self, skill: Skill, code: str, message: str) -> Failure:
        robot_state = {"at": self._current_location, "battery": round(self._robot.battery_level, 1)}
        visible = ", ".join(item.category for item in self._reachable_objects) or "nothing"
        observations = (f"In view at {self._current_location}: {visible}.",) if skill.name in {"detect", "pick"} else ()
        recoveries = ("look somewhere else",) if skill.name == "detect" else ()
        return Failure(message, code, self.get_stages(skill)[0], robot_state, observations, recoveries)


def _get_location_name(location: Any) -> str | None:
    """Return the name of `location`, or of its furniture if it is a surface."""
    return getattr(location.parent if isinstance(location, ObjectSpawn) else location, "name", None)


def _load_pyrobosim_world() -> Any:
    """Load pyrobosim's bundled world, without its unused lidar and its randomised path planner."""
    directory = get_data_folder()
    data = yaml.safe_load((directory / "roscon_2024_workshop_world.yaml").read_text(encoding="utf-8"))
    robot = data["robots"][0]
    del robot["sensors"], robot["path_planner"]
    robot["action_execution_options"] = {action: {"battery_usage": usage} for action, usage in BATTERY_USE.items()}
    for name in ("pyrobosim", data["params"]["name"], robot["name"]):
        logging.getLogger(name).disabled = True  # Each result already has the log message.
    return WorldYamlLoader().from_yaml(data, directory)
