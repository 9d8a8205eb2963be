"""The map: zones, waypoints and the poses in the state, projected onto the xy plane of one frame."""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import product

from bt_agent.agent import Agent
from bt_agent.expressions.poses import Pose, TransformError, express_pose
from bt_agent.geometry.transform import TransformLookup
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.waypoint_files import find_pose_variable
from bt_agent.manifest.zones import Zone
from bt_agent.text import to_printable


@dataclass
class MapPoint:
    """A position in metres, with a heading in radians if the pose has one."""

    x: float
    y: float
    yaw: float | None = None


@dataclass
class MapZone:
    name: str
    forbidden: bool
    corners: list[MapPoint]


@dataclass
class MapMarker:
    """A waypoint or a state variable. `point` is null if the value is unknown or stale."""

    name: str
    point: MapPoint | None
    sensed: bool = False


@dataclass
class SiteMap:
    """`poses` starts with the robot's own. `omitted` names the items that have no fresh transform to `frame`."""

    frame: str
    zones: list[MapZone] = field(default_factory=list)
    waypoints: list[MapMarker] = field(default_factory=list)
    poses: list[MapMarker] = field(default_factory=list)
    omitted: list[str] = field(default_factory=list)


def build_site_map(agent: Agent) -> SiteMap | None:
    """Return the map, or None if the manifest has neither a waypoint nor a state variable of type `pose`."""
    manifest = agent.manifest
    waypoints = _list_waypoints(manifest)
    variables = {key: variable for key, variable in manifest.variables_by_key.items() if variable.type == "pose"}
    if not (waypoints or variables):
        return None
    state = agent.state()
    poses = {key: state[key] for key in variables if state.get(key)}
    frames = [
        *(pose["frame"] for _, pose in waypoints),
        *manifest.frames,
        *(each.get("frame") for each in poses.values()),
    ]
    site_map = SiteMap("map" if "map" in frames else str(next(filter(None, frames), "map")))
    projector = _Projector(site_map, cache(agent.look_up_transform))
    for name, zone in manifest.zones.items():
        if corners := projector.project_poses(name, _list_corners(zone)):
            site_map.zones.append(MapZone(to_printable(name), zone.forbidden, corners))
    for name, pose in waypoints:
        site_map.waypoints += [MapMarker(to_printable(name), point) for point in projector.project_poses(name, [pose])]
    robot_key = find_pose_variable(manifest)
    for key, variable in sorted(variables.items(), key=lambda item: item[0] != robot_key):
        points = projector.project_poses(key, [poses[key]]) if key in poses else []
        site_map.poses.append(MapMarker(to_printable(key), next(iter(points), None), variable.is_sensed))
    return site_map


@dataclass
class _Projector:
    site_map: SiteMap
    look_up: TransformLookup

    def project_poses(self, name: str, poses: list[Pose]) -> list[MapPoint]:
        """Return `poses` in the map's frame. If one cannot be located, add `name` to `omitted` and return none."""
        with suppress(TransformError):
            if all(math.isfinite(pose["x"] + pose["y"] + (pose.get("yaw") or 0)) for pose in poses):
                return list(map(self._project_pose, poses))
        self.site_map.omitted.append(to_printable(name))
        return []

    def _project_pose(self, pose: Pose) -> MapPoint:
        target = self.site_map.frame
        result = express_pose(pose, pose.get("frame") or target, target, self.look_up)
        return MapPoint(
            float(result["x"]), float(result["y"]), None if pose.get("yaw") is None else float(result["yaw"])
        )


def _list_waypoints(manifest: Manifest) -> list[tuple[str, Pose]]:
    """Return each member that has a pose. As at the gate, its frame defaults to that of its skill's first zone."""
    default_frames = {
        (declared.items or declared).set_name: zone.frame
        for skill in reversed(list(manifest.skills.values()))
        for declared in skill.pose_inputs.values()
        for zone in reversed(manifest.get_zones(skill).values())
    }
    default_frame = next((zone.frame for zone in manifest.zones.values()), "map")
    return [
        (str(member.name), member.pose | {"frame": member.pose.get("frame") or default_frames.get(name, default_frame)})
        for name, members in manifest.types.items()
        for member in members
        if member.pose
    ]


def _list_corners(zone: Zone) -> list[Pose]:
    x_range, y_range = zone.x or [], zone.y or []
    box = [*product(x_range, y_range[:1]), *product(reversed(x_range), y_range[1:])]
    return [{"x": x, "y": y, "frame": zone.frame} for x, y in zone.polygon or box]
