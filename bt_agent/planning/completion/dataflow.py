"""Connect outputs to the later inputs that a plan leaves out, by type and name."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import cast

from bt_agent.expressions.syntax import walk_expression
from bt_agent.expressions.templates import find_references
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import Reference, Template
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import Skill
from bt_agent.planning.completion.names import generate_name, get_read_names, get_reserved_names
from bt_agent.planning.completion.ports import STATUS_OUTPUTS, Ports, find_matching_output, get_ports, is_id
from bt_agent.tree import nodes
from bt_agent.tree.backchaining.backchainer import build_sequence
from bt_agent.tree.library import Library
from bt_agent.tree.nodes import Call, Node
from bt_agent.tree.semantics.repeatability import get_precondition_variables
from bt_agent.tree.semantics.symbolic import FALSE, substitute_arguments
from bt_agent.tree.visitor import NodeVisitor

_COLOUR = re.compile("black|blue|brown|gold|gray|green|grey|orange|pink|purple|red|silver|white|yellow")


@dataclass(eq=False)
class BoundResult:
    """A result that an earlier call is certain to have bound. `readers` are the skills that have read it since."""

    call: Call
    name: str
    outputs: Mapping[str, ValueType]
    readers: set[str] = field(default_factory=set)


def connect_results(root: Node, manifest: Manifest, library: Library) -> Node:
    """Return `root` with missing arguments read from earlier results, and a lookup before each described object."""
    connector = _ResultConnector(root, manifest, library)
    root = connector.visit(root, [])
    return _rename_bindings(root, dict.fromkeys(connector.generated_names - get_read_names(root)))


def is_query(skill: Skill) -> bool:
    """Return whether `skill` only returns information: it has a result and no effects, and may be repeated."""
    return not skill.effects and bool(skill.output_schema.keys() - STATUS_OUTPUTS) and skill.repeatable is not False


def find_lookup_skill(
    consumer: str, name: str, declared: ValueType, manifest: Manifest
) -> tuple[Skill, str, str] | None:
    """Return the only query that maps one string to the id or pose `name`, with its input and output names."""
    matches = []
    for skill in manifest.skills.values() if (is_id(name) and not declared.enum) or declared.type == "pose" else ():
        inputs = skill.input_schema
        required = [key for key in inputs if inputs[key].is_required]
        takes_text = len(required) == 1 and inputs[required[0]].type == "string" and not is_id(required[0])
        if takes_text and is_query(skill) and (output := find_matching_output(name, declared, skill.output_schema)):
            matches.append((skill, required[0], output))
    return matches[0] if len(matches) == 1 and matches[0][0].name != consumer else None


def _build_lookup_args(lookup_skill: Skill, text_input: str, text: str) -> dict[str, Template]:
    """Build the arguments for `text`. A leading colour, or enum value of an optional input, goes to that input."""
    first, _, rest = text.replace("_", " ").partition(" ")
    for name, declared in lookup_skill.input_schema.items() if rest else ():
        is_colour = name in {"color", "colour"} and _COLOUR.fullmatch(first.lower())
        if name != text_input and (first.lower() in declared.enum if declared.enum else is_colour):
            return {text_input: rest, name: first.lower()}
    return {text_input: text}


class _ResultConnector(NodeVisitor[Node, [list[BoundResult]]]):
    """Each handler appends to `results` the bindings that are certain once its node has succeeded."""

    def __init__(self, root: Node, manifest: Manifest, library: Library) -> None:
        self._manifest = manifest
        self._library = library
        self._used_names = get_reserved_names(root)
        self.generated_names: set[str] = set()
        self._added_lookups: list[Node] = []

    def visit_call(self, node: Call, results: list[BoundResult]) -> Node:
        return build_sequence(self._connect_call(node, results))

    def visit_sequence(self, node: nodes.Sequence, results: list[BoundResult]) -> Node:
        steps: list[Node] = []
        for child in node.children:
            steps += self._connect_call(child, results) if isinstance(child, Call) else [self.visit(child, results)]
            self._hoist_lookup(steps)
        return node.model_copy(update={"children": steps})

    def visit_if(self, node: nodes.If, results: list[BoundResult]) -> Node:
        return self._connect_alternatives(node, results) if node.otherwise else self._connect_scoped(node, results)

    def visit_let(self, node: nodes.Let, results: list[BoundResult]) -> Node:
        for result in results:
            if result.name in node.values:
                result.outputs = {}  # The name no longer holds them.
        return node

    def _connect_children(self, node: Node, results: list[BoundResult]) -> Node:
        return node.map_children(lambda child: self.visit(child, results))

    def _connect_scoped(self, node: Node, results: list[BoundResult]) -> Node:
        """Handle a node that can succeed without its children's success, so that no binding leaves a child."""
        return node.map_children(lambda child: self.visit(child, list(results)))

    def _connect_alternatives(self, node: Node, results: list[BoundResult]) -> Node:
        """Bind the last results of one skill to the same name in every branch, as in a search."""
        branches: list[list[BoundResult]] = []

        def connect_branch(child: Node) -> Node:
            visible = list(results)
            child = self.visit(child, visible)
            branches.append(added := visible[len(results) :])
            for first in branches[0]:
                peer = next((result for result in reversed(added) if result.call.target == first.call.target), first)
                is_last = first is [result for result in branches[0] if result.call.target == first.call.target][-1]
                if is_last and peer.name != first.name and peer.name in self.generated_names:
                    child, peer.name = _rename_bindings(child, {peer.name: first.name}), first.name
            return child

        node = node.map_children(connect_branch)
        common_names = set.intersection(*({result.name for result in added} for added in branches))
        results += [first for first in branches[0] if first.name in common_names]
        return node

    visit_fallback = visit_reactive_fallback = visit_race = _connect_alternatives
    visit_optional = visit_invert = visit_while = visit_state_machine = _connect_scoped
    visit_reactive_sequence = visit_parallel = visit_retry = visit_repeat = visit_for_each = _connect_children
    visit_timeout = visit_guard = visit_ensure = _connect_children
    visit_check = visit_achieve = visit_wait = visit_wait_until = visit_run = _connect_children

    def _connect_call(self, call: Call, results: list[BoundResult]) -> list[Node]:
        ports = get_ports(call.target, self._manifest, self._library)
        if ports is None:
            return [call]
        steps: list[Node] = []
        args = dict(call.args)
        for name, declared in ports.inputs.items():
            value = args.get(name)
            if isinstance(value, str) and not declared.enum and (is_id(name) or declared.type == "pose"):
                args[name] = self._resolve_description(call, name, declared, results, steps)
            elif (
                value is None
                and declared.is_required
                and (source := _find_unique_source(name, declared, results, True))
            ):
                args[name] = source
        args |= self._infer_optional_args(call.target, args, results)
        for reference in find_references(args):
            for result in results:
                result.readers |= {call.target} if result.name == reference.name else set()
        call = call.model_copy(update={"args": args}).map_children(lambda body: self.visit(body, list(results)))
        return [*steps, self._bind_result(call, ports, results)]

    def _bind_result(self, call: Call, ports: Ports, results: list[BoundResult]) -> Call:
        if not ports.outputs or isinstance(call.bind, dict):
            return call
        name = call.bind
        if name is None:
            stem = "_".join(_extract_words(call.args)[:3])
            name = generate_name(stem if stem.isidentifier() else call.target, self._used_names)
            self._used_names.add(name)
            self.generated_names.add(name)
        results.append(BoundResult(call, name, ports.outputs))
        return call.model_copy(update={"bind": name})

    def _resolve_description(
        self, call: Call, name: str, declared: ValueType, results: list[BoundResult], steps: list[Node]
    ) -> Template:
        """Return a reference to the lookup of a description such as "red cup". Text with a digit is a literal id."""
        text = call.args[name]
        words = set(_extract_words({name: text}))
        for result in reversed(results):
            output, argument_words = (
                find_matching_output(name, declared, result.outputs),
                set(_extract_words(result.call.args)),
            )
            is_consumed = call.target in result.readers
            if output and words and words <= argument_words and not is_consumed:
                return Reference(result.name, (output,))
        lookup_skill = find_lookup_skill(call.target, name, declared, self._manifest)
        if lookup_skill is None or re.search(r"\d", text):
            return text
        skill, text_input, output = lookup_skill
        why = f"{call.target} needs the {output} of {text}."
        steps += self._connect_call(
            Call(target=skill.name, args=_build_lookup_args(skill, text_input, text), why=why, line=call.line), results
        )
        self._added_lookups.append(steps[-1])
        return Reference(results[-1].name, (output,))

    def _infer_optional_args(
        self, target: str, args: dict[str, Template], results: list[BoundResult]
    ) -> dict[str, Template]:
        """Infer the optional input without which a precondition is false, such as the reference of a relation."""
        skill = self._manifest.skills.get(target)
        if skill is None:
            return {}
        for condition in skill.preconditions:
            if substitute_arguments(condition, skill, args) != FALSE:
                continue
            missing = [
                term.name
                for term in walk_expression(condition)
                if isinstance(term, Reference) and args.get(term.name) is None
            ]
            options = [
                {name: source}
                for name in dict.fromkeys(missing)
                if (source := _find_unique_source(name, skill.input_schema[name], results, False))
                if substitute_arguments(condition, skill, args | {name: Reference("any")}) != FALSE
            ]
            # An option that satisfies the precondition alone would leave the given arguments unused.
            dependent_options = [
                option for option in options if substitute_arguments(condition, skill, option) == FALSE
            ]
            has_given_input = any(
                isinstance(term, Reference) and args.get(term.name) is not None for term in walk_expression(condition)
            )
            if len(chosen := dependent_options if has_given_input else options) == 1:
                return chosen[0]
        return {}

    def _hoist_lookup(self, steps: list[Node]) -> None:
        """Move an added lookup before the pick in pick, lookup, place, so that a missing object causes no motion."""
        if len(steps) < 3 or not all(isinstance(step, Call) for step in steps[-3:]):
            return
        earlier, lookup, last = cast("list[Call]", steps[-3:])
        skills = self._manifest.skills
        if earlier.bodies or last.target not in skills or not any(lookup is added for added in self._added_lookups):
            return
        body = self._library[earlier.target].root if earlier.target in self._library else earlier
        calls = [(node, skills.get(node.target)) for node in body.walk_subtree() if isinstance(node, Call)]
        actions = [(call, skill) for call, skill in calls if not (skill and is_query(skill) and not skill.resources)]
        required_variables, lookup_variables = (
            get_precondition_variables(skills[step.target]) for step in (last, lookup)
        )
        # A step that reads a result and enables the last one is a manipulation; any other may bring the object in view.
        changed = [{variable.name for variable in skill.effects} if skill else set() for _, skill in actions]
        is_manipulation = all(names & required_variables and not names & lookup_variables for names in changed) and all(
            map(get_read_names, [action for action, _ in actions])
        )
        is_independent = not get_read_names(lookup) and lookup.bind not in {
            *get_read_names(earlier),
            *earlier.bound_names,
        }
        if actions and is_manipulation and is_independent and lookup.bind in get_read_names(last):
            steps[-3:-1] = lookup, earlier


def _find_unique_source(
    name: str, declared: ValueType, results: list[BoundResult], can_reuse: bool
) -> Reference | None:
    """Return the matching unread result, else with `can_reuse` the latest. None if the unread ones differ."""
    matches = [
        (result, output) for result in results if (output := find_matching_output(name, declared, result.outputs))
    ]
    unread = [(result, output) for result, output in matches if not result.readers]
    if any(result.call.args != unread[-1][0].call.args for result, _ in unread):
        return None
    chosen = unread or (matches if can_reuse else [])
    return Reference(chosen[-1][0].name, (chosen[-1][1],)) if chosen else None


def _extract_words(args: Mapping[str, Template]) -> list[str]:
    return [word for value in args.values() if isinstance(value, str) for word in re.findall(r"[^\W_]+", value.lower())]


def _rename_bindings(node: Node, names: Mapping[str, str | None]) -> Node:
    """Return `node` with its bindings renamed by `names`. A new name of None removes the binding."""
    node = node.map_children(lambda child: _rename_bindings(child, names))
    if not isinstance(node, Call):
        return node
    args = {
        key: Reference(names.get(value.name) or value.name, value.fields) if isinstance(value, Reference) else value
        for key, value in node.args.items()
    }
    bind = names.get(node.bind, node.bind) if isinstance(node.bind, str) else node.bind
    return node.model_copy(update={"args": args, "bind": bind})
