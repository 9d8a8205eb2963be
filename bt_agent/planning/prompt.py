"""The text of the planner's prompt. Its prefix is the same for every goal, so the model evaluates it once."""

from collections.abc import Iterable, Mapping

from bt_agent.diagnostics import format_list
from bt_agent.expressions.types import Member, ValueType
from bt_agent.expressions.values import UNKNOWN, State, Value
from bt_agent.manifest.manifest import Manifest
from bt_agent.planning.functions import Function, FunctionRegistry, Functions, find_producers, to_identifier
from bt_agent.planning.history import PastGoal
from bt_agent.planning.notation.literals import format_literal
from bt_agent.planning.plan import PlanRequest
from bt_agent.planning.retrieval import MAX_MEMBERS, Selection

MAX_RULES = 10
_MAX_VALUE_LENGTH = 80
MAX_PAST_VALUES = 6
_WAYPOINT_SIGNATURE = "remember_place(name: str)  # Alone. Save the spot where the robot stands, under a new name."

PROGRAM_RULES = """\
You turn each request into a short Python program, with only the functions and names of the robot described last, and:
wait(seconds)
wait_until(condition)
clarify(question)  # When the request does not say what, where or how much.
refuse(reason)  # When any part of the request is something that no function does, or could hurt someone.
answer()  # Alone, for a question about the robot, its software or its past that needs no function.
schedule_every(period)  # First, when the request is to recur.
schedule_at(time)  # First, when the request gives a clock time to start at.

Do all that is asked, in order, and nothing more. \
Write only `pass` if nothing is asked. \
Copy numbers, units and names from the request, even those that are not allowed. \
Never put something else in their place. A call in a condition is true if it succeeds. \
You may use if, else, for, while, break, variables and arithmetic, `with timeout(seconds):`, `with parallel():` \
and achieve(condition)."""

ANSWER_RULES = """

Also available: `with retry(times):`, `with guard(condition):`, `with race():`, try, except, finally, f-strings, \
list comprehensions, len, min, max, sum, abs, round, known(variable), last_failure.code and time.hour. \
A period is such as "2 h", "weekday 7:30 am" or a cron expression; a time is such as "6 pm" or "tomorrow 8:15". \
An amount may be text with any units, such as "40 cm". The variables hold the robot's state when the program reads them.

Answer with one JSON object and nothing else. `status` is EXECUTE; NEED_MORE_INFO in place of clarify or pass; \
REFUSE in place of refuse; \
or ANSWER in place of answer. Each of `steps` has the `code` of one statement, with its whole block, \
and a short `why`. `ignored` quotes the parts of the request that no step serves. \
`spoken_response` is what you will do, your question or your reason, in the language of the request."""


def to_turns(pairs: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    """Return the messages for `pairs` of a user's text and the model's response."""
    return [turn for text, response in pairs for turn in (("user", text), ("assistant", response))]


def format_robot(manifest: Manifest, selection: Selection) -> str:
    """Format the robot's description and rules, and the names, variables and functions of `selection`."""
    sections = {
        "Robot": [to_single_line(manifest.description, 1000)],
        "Names": _format_named_sets(manifest, selection),
        "Variables": [_format_variable(name, manifest) for name in selection.variables],
        "Rules": [to_single_line(rule.message or str(rule.always)) for rule in manifest.rules[:MAX_RULES]],
        "Functions": [
            *(_format_signature(function, selection.functions) for function in selection.functions.values()),
            *([_WAYPOINT_SIGNATURE] if manifest.waypoint_files else []),
        ],
    }
    return "\n\n".join("\n".join([f"{title}:", *lines]) for title, lines in sections.items() if any(lines))


def format_request(request: PlanRequest, manifest: Manifest, retrieved: Selection) -> str:
    """Format the user message: what was retrieved, history, state, observations, the goal, dialogue and failures."""
    lines = [
        *(_format_signature(function, retrieved.functions) for function in retrieved.functions.values()),
        *(_format_variable(name, manifest) for name in retrieved.variables),
        *_format_named_sets(manifest, retrieved),
        *(f"{name}: {', '.join(map(format_literal, values))}, ..." for name, values in retrieved.enum_values.items()),
    ]
    lines = ["(Also available:", *lines, ")"] if lines else []
    lines += map(_format_past_goal, request.history)
    if request.shows_state and (changes := format_state_changes(request.state, manifest)):
        lines.append(f"(Now {format_list(changes, MAX_MEMBERS)})")
    lines += [f"(Observed: {to_single_line(observation)})" for observation in request.observations[-3:]]
    lines.append(request.resolved_goal)
    lines += [f"(Asked: {to_single_line(question)}) {answer}" for question, answer in request.dialogue]
    for attempt in request.attempts:
        lines += [f"(Done already: {', '.join(attempt.succeeded_calls[-20:])})"] if attempt.succeeded_calls else []
        lines.append(f"(Failed: {to_single_line(attempt.failure)})")
    if request.attempts:
        lines.append("Write only what is left to do, in a way that avoids this failure. Refuse if there is none.")
    return "\n".join(lines)


def format_mentions(goal: str, registry: FunctionRegistry) -> str:
    """Format a line with the members that `goal` names. A small model often confuses the members of one set."""
    members = dict.fromkeys(registry.members[name] for name in registry.name_index.find_names(goal))
    # A kind that is also a function's name would be read as a call.
    mentions = [f"{kind} " * (kind not in registry.functions) + format_literal(value) for kind, value in members]
    return f"\n({format_list(mentions, MAX_MEMBERS)})" if mentions else ""


def format_repair_request(fix_hints: Iterable[str], request: PlanRequest) -> str:
    hints = " ".join(to_single_line(fix_hint) for fix_hint in list(dict.fromkeys(fix_hints))[:4])
    return f"(Fix this: {hints})\n{request.goal_text}"


def format_state_changes(state: State, manifest: Manifest) -> list[str]:
    """Format each value of `state` that differs from the initial one."""
    initial = manifest.get_initial_state()
    return [
        f"{key} = {format_short_value(state[key]) if key in state else 'unknown'}"
        for key in manifest.variables_by_key
        if state.get(key, UNKNOWN) != initial.get(key, UNKNOWN)
    ]


def _format_past_goal(past: PastGoal) -> str:
    def format_values(values: Mapping[str, Value]) -> str:
        pairs = (f"{name}={format_short_value(value)}" for name, value in values.items())
        return format_list(pairs, MAX_PAST_VALUES)

    calls = (
        f"{call.skill}({format_values(call.args)})" + (f" -> {format_values(call.outputs)}" if call.outputs else "")
        for call in past.calls
    )
    parts = [f"Earlier request, {past.status}: {format_literal(to_single_line(past.goal))}"]
    parts += [f"Ran {'; '.join(calls)}"] if past.calls else []
    parts += [f"Before it, {format_values(past.previous_state)}"] if past.previous_state else []
    return f"({'. '.join(parts)})"


def format_short_value(value: Value) -> str:
    text = format_literal(float(f"{value:.4g}") if isinstance(value, float) else value)
    return text if len(text) <= _MAX_VALUE_LENGTH else "..."


def _format_variable(name: str, manifest: Manifest) -> str:
    variable = manifest.state[name]
    index = f"[{variable.per}]" if variable.per else ""
    description = "" if name in manifest.capabilities else to_single_line(variable.description)
    return f"{to_identifier(name)}{index}: {_format_type(variable)}" + (f"  # {description}" if description else "")


def _format_named_sets(manifest: Manifest, selection: Selection) -> list[str]:
    return [
        f"{name}: {', '.join(map(_format_member, members))}{', ...' * (len(members) < len(manifest.types[name]))}"
        for name, members in selection.members.items()
    ]


def _format_member(member: Member) -> str:
    # An alias with a digit or an underscore is another program's identifier, which no user says.
    aliases = ", ".join([alias for alias in member.aliases if alias.replace(" ", "").isalpha()][:5])
    notes = "; ".join(filter(None, [aliases, to_single_line(member.description, 100).rstrip(".")]))
    return format_literal(member.name) + (f" ({notes})" if notes else "")


def _format_signature(function: Function, functions: Functions) -> str:
    inputs = []
    for name in (*function.required, *function.optional):
        declared = function.inputs[name]
        producer = next(find_producers(function, name, functions), None) if declared.type != "pose" else None
        value_type = (
            f"{producer.name}(...)" if producer and name not in function.lookup_inputs else _format_type(declared)
        )
        default = "" if declared.is_required else f" = {format_literal(declared.default)}"
        inputs.append(f"{to_identifier(name)}: {value_type}{default}")
    notes = [f"{name}: {declared.description}" for name, declared in function.inputs.items() if declared.description]
    comment = to_single_line(" ".join([function.description, *notes]))
    results = ", ".join(f"{name}: {_format_type(declared)}" for name, declared in function.results.items())
    signature = f"{function.name}({', '.join(inputs)})" + (f" -> {results}" if results else "")
    return signature + (f"  # {comment}" if comment else "")


def _format_type(declared: ValueType) -> str:
    if declared.set_name and len(declared.enum or ()) >= min(
        len({member.name for member in declared.members.values()}), MAX_MEMBERS
    ):
        return declared.set_name
    if declared.enum:
        max_count = MAX_MEMBERS if len(declared.enum) <= MAX_MEMBERS else 3  # The others are retrieved.
        return format_list(map(format_literal, declared.enum), max_count).replace('", "', '"|"')
    if declared.items:
        return f"list[{_format_type(declared.items)}]"
    if declared.type == "pose":
        return '{"x", "y"}'
    if declared.field_types:
        return "{" + ", ".join(map(format_literal, declared.field_types)) + "}"
    value_type = {"string": "str", "boolean": "bool", "integer": "int", "number": "float"}.get(declared.type, "dict")
    if declared.min is not None or declared.max is not None:
        value_type = "..".join("" if bound is None else format_literal(bound) for bound in (declared.min, declared.max))
    return f"{value_type} {declared.units}".strip()


def to_single_line(text: str, max_length: int = 300) -> str:
    return " ".join(text.split())[:max_length]
