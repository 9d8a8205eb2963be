"""The MCP tool definitions. The agent's tools have a hyphen in their names, which a skill name cannot have."""

from collections.abc import Iterable
from typing import Any

from mcp.types import Tool, ToolAnnotations

from bt_agent.expressions.values import Value
from bt_agent.frontends.remote.access import MAX_TEXT_LENGTH
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.reference_page import summarise_skill
from bt_agent.manifest.skills import Skill
from bt_agent.manifest.tool_schema import build_arguments_schema, to_tool_name
from bt_agent.planning.completion.ports import get_ports
from bt_agent.tree.library import Library
from bt_agent.tree.tree import find_node_inputs

STATE, LIBRARY, VALIDATE = "agent-state", "agent-library", "agent-validate"
RUN_TREE, RUN_GOAL, STOP, RESET = "agent-run-tree", "agent-run-goal", "agent-stop", "agent-reset"

_TREE_DESCRIPTION = (
    'A behaviour tree, as JSON or YAML text. A node has one key, and may add "why" (shown to the operator). '
    '{"SKILL": {"ARG": 1}, "as": "x"} calls a skill or a library tree; later, "$x.OUTPUT" reads its result. '
    "sequence, fallback, reactive_sequence, reactive_fallback, parallel and race take a list of nodes. Also: "
    "retry {times, do}, repeat {times, do}, timeout {seconds, do}, guard {while, do}, if {condition, then, else}, "
    "for_each {item, in, do, until}, while {condition, do, max_iterations}, ensure {do, finally}, optional NODE, "
    "invert NODE, check CONDITION, achieve CONDITION, wait SECONDS, wait_until {condition, timeout}, "
    "let {NAME: VALUE}, state_machine {initial, max_transitions, states: {NAME: {do, on_success, on_failure}}}, "
    "where a transition names a state, succeeded or failed. Give every loop and wait_until its limit. "
    "A condition reads the state and bound names, as in: battery > 20 and at != 'dock' and count < 3. "
    'Any value may be a formula, as in "${count + 1}" or "I see ${len(x.boxes)} boxes", with + - * / // %, '
    "A if C else B, LIST[INDEX], [x for x in LIST if C], len, min, max, sum, abs, round, int, float, str, lower, "
    "join(LIST, SEPARATOR), last_failure.code and time.hour. "
    'A number may have units, as in "40 cm". A library tree takes a node for each of its subtree_inputs.'
)
TREE_FIELDS = {
    "tree": {"anyOf": [{"type": "object"}, {"type": "string"}], "description": _TREE_DESCRIPTION},
    "inputs": {"type": "object", "description": "Values for the inputs that the tree declares, if any."},
}
GOAL_FIELDS = {"goal": {"type": "string", "minLength": 1, "maxLength": MAX_TEXT_LENGTH}}
READ_HINTS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
MOTION_HINTS = ToolAnnotations(read_only_hint=False, destructive_hint=True, idempotent_hint=False)
_STOP_HINTS = ToolAnnotations(read_only_hint=False, destructive_hint=False, idempotent_hint=True)


def build_tools(manifest: Manifest, extra_tools: Iterable[Tool] = (), *, can_reset: bool) -> dict[str, Tool]:
    """Return the tools by name. `STOP` is first, for clients that truncate a long list."""
    tools = [
        build_agent_tool(
            STOP, "Stop the robot now, whatever is running. No work is taken until the stop is reset.", _STOP_HINTS
        ),
        build_agent_tool(
            STATE,
            "Read the state (null is unknown), and whether it is busy, paused, stopped or unconfirmed.",
            READ_HINTS,
        ),
        build_agent_tool(
            LIBRARY, "List the authored trees, which a tree can call like skills. Prefer them.", READ_HINTS
        ),
        build_agent_tool(
            VALIDATE, "Check a tree against the robot's limits, from its present state.", READ_HINTS, TREE_FIELDS
        ),
        build_agent_tool(RUN_TREE, "Validate a tree, run it, and wait for its end.", MOTION_HINTS, TREE_FIELDS),
        build_agent_tool(
            RUN_GOAL, "Have the robot's own planner carry out a goal in plain words.", MOTION_HINTS, GOAL_FIELDS
        ),
        *(
            [build_agent_tool(RESET, "Take work again after a stop. Ask the user first.", MOTION_HINTS)]
            if can_reset
            else []
        ),
        *extra_tools,
        *(_build_skill_tool(manifest, skill) for skill in manifest.skills.values()),
    ]
    return {tool.name: tool for tool in tools}


def build_instructions(manifest: Manifest, *, is_real: bool, needs_approval: bool) -> str:
    sentences = [
        f"These tools drive {manifest.robot}, {'a real robot' if is_real else 'in a simulator'}.",
        manifest.description,
        f"One call runs at a time. Put several steps in one tree, which is checked as a whole. {STOP} always works.",
        "A call that acts waits for the operator's approval." if needs_approval else "",
        *(f"Always: {rule.always}. {rule.message}".rstrip() for rule in manifest.rules),
    ]
    return " ".join(filter(None, sentences))


def describe_library(manifest: Manifest, library: Library) -> list[Value]:
    """Describe each tree, except one with a type that `manifest` lacks. `inputs` has the inputs that take a value."""
    return [
        {
            "name": name,
            "description": tree.description,
            "inputs": build_arguments_schema(ports.inputs),
            "subtree_inputs": {
                key: "a list of nodes" if is_list else "a node"
                for key, is_list in find_node_inputs(tree, manifest).items()
            },
            "outputs": list(tree.outputs),
            "examples": [example.model_dump() for example in tree.examples],
        }
        for name, tree in library.items()
        if (ports := get_ports(name, manifest, library))
    ]


def build_agent_tool(
    name: str, description: str, hints: ToolAnnotations, fields: dict[str, Any] | None = None, required_count: int = 1
) -> Tool:
    """Return one of the agent's tools. The first `required_count` of `fields` are required."""
    schema = build_arguments_schema({}) | {"properties": fields or {}, "required": list(fields or ())[:required_count]}
    return Tool(name=name, description=description, input_schema=schema, annotations=hints)


def _build_skill_tool(manifest: Manifest, skill: Skill) -> Tool:
    notes = [summarise_skill(manifest, skill)]
    if to_tool_name(skill.name) != skill.name:
        notes.append(f"In a tree it is {skill.name}.")
    if skill.output_schema:
        notes.append(f"Outputs: {', '.join(skill.output_schema)}.")
    if zone := manifest.zones.get(skill.safety_limits.workspace or ""):
        notes.append(f"The workspace is {zone.model_dump_json(exclude_none=True, exclude={'forbidden'})}.")
    if skill.name == "stop":
        notes.append(f"Whenever it cannot start at once, or fails, this acts as {STOP}.")
    schema = build_arguments_schema(skill.input_schema)
    return Tool(
        name=to_tool_name(skill.name), description=" ".join(notes), input_schema=schema, annotations=MOTION_HINTS
    )
