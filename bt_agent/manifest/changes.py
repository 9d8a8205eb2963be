"""Compare two versions of a manifest, to find the state that does not carry over."""

from collections.abc import Mapping
from operator import attrgetter

from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import State, Value
from bt_agent.manifest.manifest import Manifest

# What determines the value that a message gives a sensed variable.
_get_source = attrgetter("topic", "ros_type", "field", "parameter", "tf", "type", "units", "frame", "items", "fields")


def find_changed_sensors(old: Manifest, new: Manifest) -> set[str]:
    """Return the sensed keys that only one manifest has, or that they read differently."""
    before, after = (
        {key: _get_source(variable) for key, variable in manifest.variables_by_key.items() if variable.is_sensed}
        for manifest in (old, new)
    )
    return {key for key in before | after if before.get(key) != after.get(key)}


def has_same_interface(old: Manifest, new: Manifest, name: str) -> bool:
    """Return whether both manifests send the skill `name` to the same ROS interface, with the same fields."""
    return name in old.skills and name in new.skills and old.skills[name].interface == new.skills[name].interface


def get_member_poses(manifest: Manifest) -> dict[str, Value]:
    """Return the pose of each member that has one, by `SET/NAME`."""
    named_sets = manifest.types.items()
    return {f"{name}/{member.name}": member.pose for name, members in named_sets for member in members if member.pose}


def find_moved_keys(manifest: Manifest, state: State, previous_poses: Mapping[str, Value]) -> list[str]:
    """Return the keys that a skill set to a member whose pose differs from that in `previous_poses`.

    A robot that drove to `kitchen` is no longer at `kitchen` once that waypoint has moved.
    """
    moved = {name for name, pose in get_member_poses(manifest).items() if previous_poses.get(name, pose) != pose}

    def has_moved_member(value: Value, declared: ValueType) -> bool:
        if declared.items and isinstance(value, list):
            return any(has_moved_member(item, declared.items) for item in value)
        if declared.fields and isinstance(value, dict):
            return any(has_moved_member(value.get(name), field) for name, field in declared.fields.items())
        return f"{declared.set_name}/{value}" in moved

    targets = {target.name for skill in manifest.skills.values() for target in skill.effects} if moved else ()
    return [
        key
        for name in targets
        for key, _ in manifest.iter_members(name)
        if key in state and has_moved_member(state[key], manifest.state[name])
    ]
