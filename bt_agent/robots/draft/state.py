"""Draft state variables from topics, joint names, tf and parameters."""

import json
import re
from collections.abc import Iterator, Mapping

from bt_agent.diagnostics import format_list
from bt_agent.expressions.values import Value
from bt_agent.robots.draft.snapshot import GraphInterface, GraphSnapshot
from bt_agent.robots.draft.text import allocate_name, format_flow_yaml
from bt_agent.robots.draft.types import POSE_TYPES, draft_item_mapping, draft_type, is_scalar

MAX_PARAMETER_COUNT = 20  # For each node.

_BASE_FRAME = re.compile(r"(.*/)?base_(link|footprint)")
_TOOL_FRAME = re.compile(r"(.*[_/])?(tool\d*|tcp|eef?|grasp)(_link|_frame)?")
_STANDARD_PARAMETER = re.compile(r"use_sim_time|start_type_description_service|robot_description.*|qos_overrides\..*")
_PARAMETER_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string"}


def draft_state(snapshot: GraphSnapshot, used_names: set[str]) -> Iterator[str]:
    """Yield the lines of the `state` section."""
    for entry in snapshot.interfaces:
        if entry.has_joints:
            yield from _draft_joints(entry, snapshot.joints_by_topic[entry.name], used_names)
        elif entry.kind == "state" and entry.schemas and not entry.is_tf:
            yield from _draft_topic(entry, used_names)
    yield from _draft_frames(snapshot.parents_by_frame, used_names)
    for node, values in sorted(snapshot.parameters_by_node.items()):
        yield from _draft_parameters(node, values, used_names)


def _draft_topic(entry: GraphInterface, used_names: set[str]) -> Iterator[str]:
    schema = entry.schemas[0]
    declared: dict[str, Value]
    if schema.type == "sensor_msgs/BatteryState":
        declared = {"type": "number", "field": "percentage"}
    elif is_scalar(schema) or POSE_TYPES.fullmatch(schema.type):
        declared = draft_type(schema.fields["data"] if is_scalar(schema) else schema, with_limits=False)
    elif mapping := draft_item_mapping(schema, ()):
        declared = mapping[0] | {"field": mapping[1]}
    else:
        return
    source = {"topic": entry.name, "ros_type": entry.ros_type, "max_age": None}
    yield _format_variable(entry.name.split("/")[-2:], declared | source, used_names)


def _draft_joints(entry: GraphInterface, joints: set[str], used_names: set[str]) -> Iterator[str]:
    if not joints:
        yield f"# Read each joint by name: {{type: number, topic: {entry.name}, field: \"position['NAME']\"}}."
    for joint in sorted(joints):
        source = {"topic": entry.name, "ros_type": entry.ros_type, "field": json.dumps(f"position[{joint!r}]")}
        yield _format_variable([joint], {"type": "number", **source, "max_age": None}, used_names)


def _draft_frames(parents: Mapping[str, str], used_names: set[str]) -> Iterator[str]:
    """Draft the pose of each base in the root of its tree, and of each tool in its base."""
    if parents:
        yield f"# The tf frames are {format_list(sorted({*parents, *parents.values()}), max_items=60)}."
    for frame in sorted(parents):
        ancestors = [parents[frame]]
        while ancestors[-1] in parents and len(ancestors) < len(parents):  # The bound ends a cycle.
            ancestors.append(parents[ancestors[-1]])
        bases = [name for name in ancestors if _BASE_FRAME.fullmatch(name)] if _TOOL_FRAME.fullmatch(frame) else []
        if _BASE_FRAME.fullmatch(frame) or _TOOL_FRAME.fullmatch(frame):
            source = {"frame": bases[0] if bases else ancestors[-1], "child_frame": frame}
            yield _format_variable([frame, "pose"], {"type": "pose", "tf": source}, used_names)


def _draft_parameters(node: str, values: Mapping[str, Value], used_names: set[str]) -> Iterator[str]:
    names = [
        name
        for name in sorted(values, key=lambda name: (name.count("."), name))
        if type(values[name]) in _PARAMETER_TYPES and re.fullmatch(r"[\w./-]+", name)
        if not _STANDARD_PARAMETER.fullmatch(name)
    ]
    for name in names[:MAX_PARAMETER_COUNT]:
        declared = {"type": _PARAMETER_TYPES[type(values[name])], "parameter": json.dumps(f"{node}:{name}")}
        yield _format_variable([node.rpartition("/")[2], name], declared, used_names)
    if len(names) > MAX_PARAMETER_COUNT:
        yield f"# {node} has {len(names) - MAX_PARAMETER_COUNT} more parameters: see ros2 param list {node}."


def _format_variable(name_parts: list[str], declared: Mapping[str, Value], used_names: set[str]) -> str:
    return f"{allocate_name(name_parts, used_names, use_full_name=True)}: {format_flow_yaml(declared)}"
