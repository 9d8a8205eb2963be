"""Render a manifest as a Markdown reference page, and summarise a skill for tool descriptions."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence

from bt_agent.expressions.types import Member, ValueType
from bt_agent.expressions.validation import describe_type
from bt_agent.expressions.values import format_value
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import UNCHANGED, Effects, Skill
from bt_agent.manifest.state import Capability
from bt_agent.manifest.zones import Zone
from bt_agent.text import to_printable


def describe_skill(manifest: Manifest, skill: Skill) -> dict[str, str]:
    """Return the properties of `skill` other than its arguments, by heading."""
    limits, setpoint = skill.safety_limits, manifest.capabilities.get(skill.name)
    properties = {
        "Needs": "; ".join(map(str, skill.preconditions)),
        "Needs throughout": "; ".join(map(str, skill.invariants)),
        "On success": _format_effects(skill.effects),
        "On failure": _format_effects(dict.fromkeys(skill.effects, "unknown") | skill.on_failure, unquoted={"unknown"}),
        "Holds": ", ".join(skill.resources),
        "Workspace": limits.workspace,
        "Timeout": _format_quantity(skill.timeout, "s"),
        "Longest silence": _format_quantity(skill.feedback_timeout, "s"),
        "Least time between calls": _format_quantity(limits.min_interval, "s"),
        "Retries by the robot itself": _format_quantity(limits.max_retry_inside_skill, ""),
    }
    if setpoint:
        on_stop = describe_stop_value(setpoint)
        properties |= {
            "On success": "",
            "On failure": "",
            "Largest step": _format_quantity(setpoint.max_delta, setpoint.units),
            "On a stop": on_stop,
        }
    return {heading: text for heading, text in properties.items() if text}


def describe_stop_value(setpoint: Capability) -> str:
    return "keeps its value" if setpoint.stop_value is None else f"goes to {format_value(setpoint.stop_value)}"


def summarise_skill(manifest: Manifest, skill: Skill) -> str:
    """Return the description and the properties of `skill` as one paragraph."""
    properties = [f"{heading}: {text}." for heading, text in describe_skill(manifest, skill).items()]
    return " ".join([skill.description or f"Run {skill.name}.", *properties])


def render_reference_page(manifest: Manifest) -> str:
    blocks = [f"# {_escape_markdown(manifest.robot)}", _escape_markdown(manifest.description), "## Skills"]
    for skill in manifest.skills.values():
        interface = f"{skill.interface.type} {skill.interface.name}"
        properties = {"Interface": interface + (f" ({skill.interface.ros_type})" if skill.interface.ros_type else "")}
        blocks += [f"### {_escape_markdown(skill.name)}", _escape_markdown(skill.description)]
        blocks += [_render_schema("input", skill.input_schema), _render_schema("output", skill.output_schema)]
        blocks += [
            "\n".join(
                f"- {key}: {_escape_markdown(text)}"
                for key, text in (properties | describe_skill(manifest, skill)).items()
            )
        ]
    variables = [
        (
            f"{name}[{variable.per}]" if variable.per else name,
            describe_type(variable),
            "unknown" if variable.initial is None else format_value(variable.initial),
            variable.source or "believed",
            "never" if variable.max_age == math.inf else _format_quantity(variable.max_age, "s"),
            variable.description,
        )
        for name, variable in manifest.state.items()
    ]
    sections = {
        "State": _render_table(("variable", "type", "initial", "source", "stale after", "description"), variables),
        "Types": _render_table(
            ("type", "values"),
            [(name, "; ".join(map(_format_member, members))) for name, members in manifest.types.items()],
        ),
        "Zones": _render_table(
            ("zone", "frame", "extent", "forbidden", "skills"),
            [_build_zone_row(*item) for item in manifest.zones.items()],
        ),
        "Rules": _render_table(("always", "why"), [(str(rule.always), rule.message) for rule in manifest.rules]),
        "Limits for a whole tree": _render_table(
            ("limit", "value"), manifest.limits.model_dump(exclude_none=True).items()
        ),
    }
    blocks += [f"## {title}\n\n{table}" for title, table in sections.items() if table]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _format_effects(effects: Effects, unquoted: Iterable[str] = ()) -> str:
    keywords = [UNCHANGED, *unquoted]
    return ", ".join(
        f"{name} is {value if value in keywords else format_value(value)}" for name, value in effects.items()
    )


def _format_quantity(value: float | None, units: str) -> str:
    return "" if value is None else f"{format_value(value)} {units}".rstrip()


def _render_schema(role: str, schema: Mapping[str, ValueType]) -> str:
    rows = []
    for name, declared in schema.items():
        default = "" if declared.default is None else f"; default {format_value(declared.default)}"
        rows.append(
            (
                name,
                describe_type(declared) + default + ("; optional" if declared.optional else ""),
                declared.description,
            )
        )
    return _render_table((role, "type", "description"), rows)


def _format_member(member: Member) -> str:
    aliases = f" (also {', '.join(member.aliases)})" if member.aliases else ""
    pose = f" at {format_value(member.pose)}" if member.pose else ""
    return f"{member.name}{aliases}{pose}" + (f": {member.description}" if member.description else "")


def _build_zone_row(name: str, zone: Zone) -> tuple[str, ...]:
    extent = zone.model_dump(include={"x", "y", "z", "polygon"}, exclude_none=True)
    return name, zone.frame, format_value(extent)[1:-1], "yes" if zone.forbidden else "no", ", ".join(zone.skills or ())


def _render_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    body = list(rows)
    used_columns = [column for column in range(len(headings)) if any(row[column] != "" for row in body)]
    lines = [headings, ["---"] * len(headings), *body] if body else []
    return "\n".join(
        "| " + " | ".join(_escape_markdown(line[column]) for column in used_columns) + " |" for line in lines
    )


def _escape_markdown(text: object) -> str:
    """Escape Markdown syntax. A `<` before a space and a `_` inside a word need no escape."""
    return re.sub(
        r"[\\`*|#]|<(?![ =])|(?<=\])\(|\b_|_\b", lambda match: "\\" + match[0], to_printable(str(text).strip())
    )
