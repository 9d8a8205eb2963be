"""Draft a manifest from a robot's ROS graph, with every entry commented out and every limit blank."""

import json
import re
from collections.abc import Iterator

from bt_agent.expressions.parser import KEYWORDS
from bt_agent.expressions.values import Value
from bt_agent.manifest.consistency import RESERVED
from bt_agent.robots.draft.snapshot import GraphInterface, GraphSnapshot
from bt_agent.robots.draft.state import draft_state
from bt_agent.robots.draft.text import allocate_name, format_flow_yaml
from bt_agent.robots.draft.types import POSE_TYPES, draft_fields, draft_item_mapping, draft_type, is_scalar
from bt_agent.robots.mapping.conventions import EACH_ITEM, find_indicators
from bt_agent.robots.mapping.schema import MessageSchema

HEADER = """\
# Drafted from the live ROS graph. It allows nothing yet.
# To allow an entry, delete the # at the start of its lines. Then:
# * fill in each blank limit, or delete it. The manifest does not load while one is blank;
# * write its description, which is all that the model knows of it;
# * delete the inputs that a plan should not set, and mark those that it may leave out as optional_TYPE.
# Check the result with: bt-agent manifest check FILE --backend ros
"""

_RAW_TYPES = re.compile(r"/(Twist|Accel|Wrench|Ackermann|Joint|MultiDOF|Float\d+MultiArray)\w*$")
_RAW_NAMES = re.compile(r"cmd_vel|joint|velocity|effort|torque")
_RAW = "raw velocity or joint commands need a control loop. Offer the motion as an action that ends by itself"
_ARM_TYPES = re.compile(r"/(MoveGroup|ExecuteTrajectory|FollowJointTrajectory)$")
_ARM = "its goal needs limits that the graph does not show. Start from the bundled moveit manifest"
_NOT_INSTALLED = "its type is not installed here. Source the workspace that has it"
# The agent reads these fields of a result by itself.
_STATUS_FIELDS = {
    "success",
    "stage",
    "reason",
    "message",
    "observations",
    "suggested_recoveries",
    "error_code",
    "error_msg",
}
# Flags of control_msgs and nav2_msgs that are no convention, but that a skill usually requires.
_COMPLETION_FLAGS = {("reached_goal", "stalled"): "(reached_goal or stalled)", ("was_completed",): "was_completed"}


def draft_manifest(snapshot: GraphSnapshot) -> str:
    """Return the YAML text of the draft."""
    sections: dict[str, list[str]] = {"state": [], "capabilities": [], "skills": []}
    omitted = []
    used_names = {*RESERVED, *KEYWORDS}
    for entry in snapshot.interfaces:
        is_raw = _RAW_TYPES.search(entry.ros_type) or (entry.kind == "topic" and _RAW_NAMES.search(entry.name))
        if entry.kind == "state":
            omitted += [_format_omission(entry, _NOT_INSTALLED)] if entry.is_tf and not entry.schemas else []
        elif _ARM_TYPES.search(entry.ros_type):
            omitted.append(_format_omission(entry, _ARM))
        elif is_raw or not entry.schemas:
            omitted.append(_format_omission(entry, _RAW if is_raw else _NOT_INSTALLED))
        elif entry.kind == "topic" and is_scalar(entry.schemas[0]):
            sections["capabilities"] += _draft_capability(entry, used_names)
        else:
            sections["skills"] += _draft_skill(entry, used_names)
    sections["state"] += draft_state(snapshot, used_names)
    parts = [HEADER, "robot: my_robot\n", "zones:\n#  work_area: {frame: , x: , y: }\n"]
    parts += ["\n".join([f"{key}:", *(line and f"#  {line}" for line in text), ""]) for key, text in sections.items()]
    parts += ["\n".join(["# Left out:", *omitted, ""])] if omitted else []
    return re.sub(r"\n{3,}", "\n\n", "\n".join(parts)).rstrip() + "\n"


def _format_omission(entry: GraphInterface, reason: str) -> str:
    return f"# {entry.name} ({entry.ros_type}): {reason}."


def _draft_capability(entry: GraphInterface, used_names: set[str]) -> Iterator[str]:
    declared = draft_type(entry.schemas[0].fields["data"], with_limits=True)
    declared |= {"max_delta": None, "initial": None, "on_stop": None} if "max" in declared else {}
    yield f"- id: {allocate_name([*entry.name.split('/')[:-1], 'set_' + entry.name.split('/')[-1]], used_names)}"
    yield '  description: ""'
    for key, value in (declared | {"topic": entry.name, "ros_type": entry.ros_type}).items():
        yield f"  {key}: {format_flow_yaml(value)}".rstrip()
    yield ""


def _draft_skill(entry: GraphInterface, used_names: set[str]) -> Iterator[str]:
    request, *replies = entry.schemas
    interface: dict[str, Value] = {
        "type": entry.kind,
        "name": entry.name,
        "ros_type": entry.ros_type,
    }
    inputs: dict[str, Value] = (
        {"target": {"type": "pose"}} if POSE_TYPES.fullmatch(request.type) else draft_fields(request, with_limits=True)
    )
    results = draft_fields(replies[0], with_limits=False) if replies else {}
    outputs = {key: part for key, part in results.items() if key not in _STATUS_FIELDS}
    for name in outputs:
        if mapping := draft_item_mapping(replies[0].fields[name], (name,)):
            outputs[name], paths = mapping
            interface.setdefault("response", {}).update({f"{name}.{part}": path for part, path in paths.items()})
    if inputs.keys() == {"skill_name", "args_json"}:
        inputs, outputs, interface["encoding"] = {}, {}, "json"
        yield "# Any skill that this server knows: copy the entry for each, under that skill's name, with its inputs."
    elif replies:
        interface |= _draft_success(replies[0])
    yield f"- name: {allocate_name(entry.name.split('/'), used_names)}"
    yield '  description: ""'
    for key, schema in (("input_schema", inputs), ("output_schema", outputs)):
        yield from [f"  {key}:"] if schema else ()
        yield from (f"    {name}: {format_flow_yaml(declared)}" for name, declared in schema.items())
    yield f"  interface: {format_flow_yaml(interface)}"
    if entry.kind == "action":
        yield "  resources: [robot]"
    if entry.kind != "topic":
        yield "  timeout:"
    if any(declared.get("items", declared)["type"].endswith("pose") for declared in inputs.values()):
        yield "  safety_limits: {workspace: }"
    yield ""


def _draft_success(result: MessageSchema) -> dict[str, str | None]:
    """Return the conventions as a `success` key: blank if ambiguous, omitted if no condition expresses them."""
    indicators = list(find_indicators(result))
    if not all(indicator.expected for indicator in indicators):
        return {"success": None}
    if any(EACH_ITEM in indicator.path for indicator in indicators):
        return {}
    conditions = [indicator.to_condition() for indicator in indicators]
    conditions += [text for names, text in _COMPLETION_FLAGS.items() if result.fields.keys() >= set(names)]
    return {"success": json.dumps(" and ".join(conditions))} if conditions else {}
