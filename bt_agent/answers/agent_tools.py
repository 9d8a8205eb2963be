"""The tools that read the agent's state, its queue and the manifest."""

from collections import defaultdict
from collections.abc import Iterator

from bt_agent.answers.context import ReadContext
from bt_agent.answers.formatting import MAX_INLINE_ITEMS, format_count, format_data, format_pose
from bt_agent.answers.redaction import WITHHELD, is_secret
from bt_agent.diagnostics import format_list
from bt_agent.expressions.types import Member
from bt_agent.expressions.validation import describe_type
from bt_agent.expressions.values import State
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.reference_page import describe_skill
from bt_agent.manifest.skills import Skill
from bt_agent.manifest.state import StateVariable

MAX_MISSIONS = 200


def read_state(context: ReadContext) -> Iterator[str]:
    """Yield a line for each variable, which groups its members by value. Too many for one line get a line each."""
    state, manifest = context.get_state(), context.manifest
    yield context.describe_activity()
    for name, variable in manifest.state.items():
        note = variable.description.rstrip(".") or (variable.set_name and f"the present {variable.set_name}")
        suffix, members = f" ({note})." if note else ".", dict(manifest.iter_members(name))
        texts = {key: _format_state_value(state, key, variable) for key in members}
        if not variable.per or len(members) > MAX_INLINE_ITEMS:
            yield from (f"{key} is {text}{suffix}" for key, text in texts.items())
            continue
        members_by_text = defaultdict[str, list[str]](list)
        for key, text in texts.items():
            members_by_text[text].append(str(members[key]))
        groups = sorted(members_by_text.items(), key=lambda group: len(group[1]))
        phrases = (f"{text} for {', '.join(group)}" for text, group in groups)
        yield f"{name} is {'; '.join(phrases)}{suffix}"


def _format_state_value(state: State, key: str, variable: StateVariable) -> str:
    if key not in state:
        return f"unknown: no valid, fresh reading from {variable.source}" if variable.is_sensed else "unknown"
    if is_secret(key, value := state[key]) or is_secret(variable.parameter or "", value):
        return WITHHELD
    if variable.type == "pose" and value:
        return f"{format_pose(value)} in {value.get('frame') or 'the default frame'}"
    return f"{format_data(value)} {variable.units}".rstrip()


def read_queue(context: ReadContext) -> Iterator[str]:
    """Yield the missions in order. If the question is a task, the running mission is the question, and is omitted."""
    missions = context.list_missions(MAX_MISSIONS)
    missions = [each for each in missions if not (context.own_trace and each["status"] == "running")]
    yield f"The queue has {'at least ' * (len(missions) >= MAX_MISSIONS - 1)}{format_count(len(missions), 'mission')}."
    for number, mission in enumerate(missions, 1):
        details = [
            mission["status"],
            mission["schedule"],
            f"priority {mission['priority']}",
            f"from {mission['who']!r}",
        ]
        reason = f" {mission['reason']!r}" if mission["reason"] else ""
        yield f"{number}. {mission['title']!r} is {', '.join(filter(None, details))}.{reason}"


def read_manifest(context: ReadContext, name: str) -> Iterator[str]:
    """Yield the entry `name`, or every entry if it is empty."""
    manifest = context.manifest
    entries = _build_entries(manifest)
    yield from entries.get(name) or [
        f"The robot is {manifest.robot}. {manifest.description}".strip(),
        *(line for lines in entries.values() for line in lines),
    ]


def list_manifest_entries(context: ReadContext) -> dict[str, str]:
    return dict.fromkeys(_build_entries(context.manifest), "")


def _build_entries(manifest: Manifest) -> dict[str, list[str]]:
    zones = [
        f"The zone {name} is {'forbidden' if zone.forbidden else 'allowed'}: {zone.format_extent()}. {zone.description}"
        for name, zone in manifest.zones.items()
    ]
    rules = [f"Always {rule.always}. {rule.message}" for rule in manifest.rules]
    rules += [f"A tree's {name} is {value}." for name, value in manifest.limits if value]
    entries = {
        "skills": [f"Skills: {format_list(manifest.skills, 100)}."],
        **{name: _describe_members(name, members) for name, members in manifest.types.items()},
        "zones": [f"The manifest has {format_count(len(zones), 'zone')}.", *zones],
        "rules": [f"The manifest has {format_count(len(rules), 'rule')}.", *rules],
    }
    for name, skill in manifest.skills.items():
        entries.setdefault(name, []).extend(_describe_skill(manifest, skill))
    return entries


def _describe_members(type_name: str, members: list[Member]) -> list[str]:
    lines = [f"The {len(members)} {type_name} names are {format_list((each.name for each in members), 100)}."]
    for member in members:
        details = [f"at {format_pose(member.pose)}"] if member.pose else []
        details += [f"also called {alias}" for alias in member.aliases]
        if text := ", ".join(filter(None, [*details, member.description])):
            lines.append(f"{member.name} is {text}.")
    return lines


def _describe_skill(manifest: Manifest, skill: Skill) -> Iterator[str]:
    yield f"The skill {skill.name}: {skill.description or 'no description.'}"
    for name, declared in skill.input_schema.items():
        yield f"{skill.name} takes {name}, {describe_type(declared)}."
    for heading, text in describe_skill(manifest, skill).items():
        yield f"{skill.name} {heading.lower()}: {text}."
