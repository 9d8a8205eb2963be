"""Write a tree as BehaviorTree.CPP format 4, with the node model that Groot2 needs to edit it."""

import json
import re
from collections.abc import Iterator
from typing import Any

from lxml import etree

from bt_agent.documents.writer import to_yaml_line
from bt_agent.expressions.syntax import Constant, Expression, Variable, walk_expression
from bt_agent.expressions.templates import find_references, serialise_template
from bt_agent.expressions.values import Reference, Template, is_number
from bt_agent.tree import nodes
from bt_agent.tree.formats.serialiser import serialise_header
from bt_agent.tree.nodes import Call, Node, get_condition_fields, get_template_fields, is_condition_only
from bt_agent.tree.tree import Tree, find_node_inputs
from bt_agent.tree.visitor import NodeVisitor
from bt_agent.tree.xml.builtins import BUILTINS, UNSUPPORTED_BUILTINS
from bt_agent.tree.xml.header import DEFAULT_TREE_IDS
from bt_agent.tree.xml.inlining import GENERIC_TAGS, KIND_ALIASES
from bt_agent.tree.xml.script_formatter import format_script_condition
from bt_agent.tree.xml.values import CPP_TYPES, format_attribute

type Element = Any  # lxml has no type stubs.

_IDENTIFIER = re.compile(r"[A-Za-z]\w*", re.ASCII)
_INVALID_CHARACTERS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_RESERVED_TAGS = {*BUILTINS, *KIND_ALIASES, *UNSUPPORTED_BUILTINS, *GENERIC_TAGS, "BehaviorTree"}
_PYTHON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number"}


def to_xml(tree: Tree) -> str:
    root = _XmlWriter(tree).build_document()
    etree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{etree.tostring(root, encoding="unicode")}\n'


class _XmlWriter(NodeVisitor[Element, [Element]]):
    """Each handler appends the element of `node` to `parent` and returns it. `_add_subtree` adds the children."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._models: dict[str, tuple[str, dict[str, str]]] = {}  # By custom node ID: its tag, and its ports' tags.
        self._port_types: dict[tuple[str, str], set[str]] = {}  # By node ID and port: the C++ types of its literals.
        self._referenced_fields: dict[str, dict[str, None]] = {}  # By name. "" stands for the whole value.
        self._bound_names = {*tree.inputs, *tree.memory}
        for reference in (*_walk_references(tree.root), *(output.source for output in tree.outputs.values())):
            self._referenced_fields.setdefault(reference.name, {})[next(iter(reference.fields), "")] = None
        for node in tree.root.walk_subtree():
            self._bound_names |= node.bound_names
            for port, value in node.args.items() if isinstance(node, Call) else ():
                cpp_types = self._port_types.setdefault((node.key, port), set())
                if not isinstance(value, Reference):
                    cpp_types.add(CPP_TYPES.get(_PYTHON_TYPES.get(type(value), ""), ""))

    def build_document(self) -> Element:
        tree = self._tree
        is_valid_id = _IDENTIFIER.fullmatch(tree.name) and all(
            node.key != tree.name for node in tree.root.walk_subtree()
        )
        tree_id = tree.name if is_valid_id else DEFAULT_TREE_IDS[0]
        root = etree.Element("root", BTCPP_format="4", main_tree_to_execute=tree_id)
        header = serialise_header(tree)
        body = _add_element(root, "BehaviorTree", ID=tree_id, _header=to_yaml_line(header) if header else None)
        self._add_subtree(tree.root, body)
        model = _add_element(root, "TreeNodesModel")
        for node_id, (node_tag, port_tags) in sorted(self._models.items()):
            entry = _add_element(model, node_tag, ID=node_id, editable="true")
            for port, tag in port_tags.items():
                cpp_type = self._infer_port_type(node_id, port) if tag == "input_port" else None
                _add_element(entry, tag, name=port, type=cpp_type)
        if tree.inputs or tree.outputs:
            _add_tree_ports(_add_element(model, "SubTree", ID=tree_id, editable="true"), tree)
        return root

    def visit_call(self, node: Call, parent: Element) -> Element:
        is_reserved, child_inputs = node.target in _RESERVED_TAGS, _list_child_inputs(node)
        is_control = len(child_inputs) > 1 or any(name.endswith("[]") for name in child_inputs)
        model_tag = "Control" if is_control else "Decorator" if child_inputs else "Action"
        if is_reserved or not _IDENTIFIER.fullmatch(node.target):
            element = _add_element(parent, model_tag, ID=node.target, _skill="true" if is_reserved else None)
        else:
            element = _add_element(parent, node.target)
        if child_inputs:
            element.set("_children", " ".join(child_inputs))
        _, port_tags = self._models.setdefault(node.target, (model_tag, {}))
        args = node.args | {name: body for name, body in node.bodies.items() if body == []}
        port_args = {port: value for port, value in args.items() if _is_port_name(port)}
        for port, value in port_args.items():
            element.set(port, _format_port(value, self._infer_port_type(node.target, port) or ""))
            port_tags[port] = "input_port"
        if other_args := {name: value for name, value in args.items() if name not in port_args}:
            element.set("_args", json.dumps(serialise_template(other_args)))
        outputs = node.bind or {}
        if isinstance(outputs, str):
            outputs = {field: f"{outputs}.{field}" for field in self._referenced_fields.get(outputs, [""])}
        if all(_is_port_name(port) and (node.target, port) not in self._port_types for port in outputs):
            for port, key in outputs.items():
                element.set(port, f"{{{key}}}")
                port_tags[port] = "output_port"
        else:
            element.set("_as", node.bind if isinstance(node.bind, str) else json.dumps(node.bind))
        return element

    def visit_sequence(self, node: nodes.Sequence, parent: Element) -> Element:
        return _add_element(parent, "Sequence")

    def visit_fallback(self, node: nodes.Fallback, parent: Element) -> Element:
        return _add_element(parent, "Fallback")

    def visit_reactive_sequence(self, node: nodes.Composite, parent: Element) -> Element:
        recheck = None if all(map(is_condition_only, node.children[:-1])) else "on_change"
        return _add_element(parent, type(node).__name__, _recheck=recheck)

    visit_reactive_fallback = visit_reactive_sequence

    def visit_parallel(self, node: nodes.Parallel, parent: Element) -> Element:
        return _add_element(parent, "Parallel", success_count="-1", failure_count="1")

    def visit_race(self, node: nodes.Race, parent: Element) -> Element:
        return _add_element(parent, "Parallel", success_count="1", failure_count="-1")

    def visit_retry(self, node: nodes.Retry, parent: Element) -> Element:
        return _add_element(parent, "RetryUntilSuccessful", num_attempts=_format_count(node))

    def visit_repeat(self, node: nodes.Repeat, parent: Element) -> Element:
        return _add_element(parent, "Repeat", num_cycles=_format_count(node))

    def visit_timeout(self, node: nodes.Timeout, parent: Element) -> Element:
        return self._add_timer(parent, node.seconds, "Timeout", "BtAgentTimeout")

    def visit_wait(self, node: nodes.Wait, parent: Element) -> Element:
        return self._add_timer(parent, node.seconds, "Sleep", "BtAgentWait")

    def visit_guard(self, node: nodes.Guard, parent: Element) -> Element:
        self._add_condition(element := _add_element(parent, "WhileDoElse"), node.condition)
        return element

    def visit_if(self, node: nodes.If, parent: Element) -> Element:
        self._add_condition(element := _add_element(parent, "IfThenElse"), node.condition)
        return element

    def visit_for_each(self, node: nodes.ForEach, parent: Element) -> Element:
        queue, until = _format_port(node.items), None if node.until is None else str(node.until)
        return self._add_extension(parent, "BtAgentForEach", queue=queue, value=f"{{{node.item}}}", until=until)

    def visit_while(self, node: nodes.While, parent: Element) -> Element:
        limit = _format_times(node.max_iterations)
        return self._add_extension(parent, "BtAgentWhile", condition=str(node.condition), max_iterations=limit)

    def visit_wait_until(self, node: nodes.WaitUntil, parent: Element) -> Element:
        timeout = None if node.timeout is None else _format_port(node.timeout)
        return self._add_extension(parent, "BtAgentWaitUntil", condition=str(node.condition), timeout=timeout)

    def visit_state_machine(self, node: nodes.StateMachine, parent: Element) -> Element:
        states = json.dumps({name: [state.on_success, state.on_failure] for name, state in node.states.items()})
        limit = _format_times(node.max_transitions)
        return self._add_extension(
            parent, "BtAgentStateMachine", initial=node.initial, states=states, max_transitions=limit
        )

    def visit_run(self, node: nodes.Run, parent: Element) -> Element:
        return self._add_extension(parent, "BtAgentRun", body=_format_port(node.body))

    def visit_ensure(self, node: nodes.Ensure, parent: Element) -> Element:
        return self._add_extension(parent, "BtAgentEnsure")

    def visit_optional(self, node: nodes.Optional, parent: Element) -> Element:
        return _add_element(parent, "ForceSuccess")

    def visit_invert(self, node: nodes.Invert, parent: Element) -> Element:
        return _add_element(parent, "Inverter")

    def visit_check(self, node: nodes.Check, parent: Element) -> Element:
        return self._add_condition(parent, node.condition)

    def visit_achieve(self, node: nodes.Achieve, parent: Element) -> Element:
        return self._add_extension(parent, "BtAgentAchieve", condition=str(node.condition))

    def visit_let(self, node: nodes.Let, parent: Element) -> Element:
        return self._add_extension(parent, "BtAgentLet", values=json.dumps(serialise_template(node.values)))

    def _add_subtree(self, node: Node, parent: Element) -> None:
        element = self.visit(node, parent)
        metadata = {"name": node.name, "_description": node.why, "_every_tick": "true" if node.every_tick else None}
        element.attrib.update({name: _sanitise_text(text) for name, text in metadata.items() if text})
        for child in node.get_children():
            self._add_subtree(child, element)
        if isinstance(node, nodes.If) and node.otherwise is None:
            _add_element(element, "AlwaysSuccess")  # IfThenElse without a third child would fail.

    def _add_timer(self, parent: Element, seconds: Template, builtin_tag: str, extension_tag: str) -> Element:
        """Add `builtin_tag` if `seconds` is a positive 32-bit number of milliseconds, and `extension_tag` otherwise."""
        if is_number(seconds) and 0 < (msec := round(seconds * 1000)) < 2**32 and msec / 1000 == seconds:
            return _add_element(parent, builtin_tag, msec=str(msec))
        return self._add_extension(parent, extension_tag, seconds=_format_port(seconds))

    def _add_condition(self, parent: Element, condition: Expression) -> Element:
        if isinstance(condition, Constant) and isinstance(condition.value, bool):
            return _add_element(parent, "AlwaysSuccess" if condition.value else "AlwaysFailure")
        terms = walk_expression(condition)
        is_shadowed = any(isinstance(term, Variable) and term.name in self._bound_names for term in terms)
        if not is_shadowed and (code := format_script_condition(condition)):
            has_equality = "==" in code or "!=" in code
            return _add_element(parent, "ScriptCondition", code=code, _exact="true" if has_equality else None)
        return self._add_extension(parent, "BtAgentCheck", condition=str(condition))

    def _add_extension(self, parent: Element, tag: str, **ports: str | None) -> Element:
        """Add a `BtAgent` extension node, and declare it in the node model."""
        model_tags = ("Condition" if tag == "BtAgentCheck" else "Action", "Decorator", "Control")
        port_tags = {port: "output_port" if port == "value" else "input_port" for port in ports}
        self._models[tag] = model_tags[min(BUILTINS[tag].child_counts[-1], 2)], port_tags
        return _add_element(parent, tag, **ports)

    def _infer_port_type(self, node_id: str, port: str) -> str | None:
        """Return the C++ type that is common to all literals passed to `port`, if there is one."""
        cpp_types = self._port_types.get((node_id, port), set())
        if cpp_types == {"int", "double"}:
            return "double"
        return (next(iter(cpp_types)) or None) if len(cpp_types) == 1 else None


def _add_element(parent: Element, tag: str, /, **attributes: str | None) -> Element:
    """Append an element to `parent`, omitting the attributes that are None."""
    texts = {name: _sanitise_text(text) for name, text in attributes.items() if text is not None}
    return etree.SubElement(parent, tag, texts)


def _add_tree_ports(entry: Element, tree: Tree) -> None:
    node_inputs = find_node_inputs(tree, None)
    for port, input_type in tree.inputs.items():
        if port in node_inputs:
            continue
        cpp_type = CPP_TYPES.get(input_type.type)
        default = None if input_type.default is None else format_attribute(input_type.default, cpp_type or "")
        element = _add_element(entry, "input_port", name=port, type=cpp_type, default=default)
        element.text = _sanitise_text(input_type.description) or None
    for port in tree.outputs:
        if port not in tree.inputs:
            _add_element(entry, "output_port", name=port)


def _list_child_inputs(call: Call) -> list[str]:
    """Return the input that takes each child, with `[]` after a list. A final list is named only once."""
    names = [
        name + "[]" * isinstance(body, list)
        for name, body in call.bodies.items()
        for _ in (body if isinstance(body, list) else [body])
    ]
    return names[: names.index(names[-1]) + 1] if names else []


def _sanitise_text(text: str) -> str:
    return _INVALID_CHARACTERS.sub(" ", text)


def _is_port_name(name: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(name)) and name not in {"name", "ID", "xmlns"}


def _format_port(value: Template, cpp_type: str = "") -> str:
    return f"{{{str(value)[1:]}}}" if isinstance(value, Reference) else format_attribute(value, cpp_type)


def _format_times(times: Template) -> str:
    return _format_port(-1 if times == "forever" else times)


def _format_count(loop: nodes.Retry | nodes.Repeat) -> str:
    """Format `loop.times`. A name that the loop rebinds is written as JSON, since a `{key}` would be read again."""
    times = loop.times
    is_rebound = isinstance(times, Reference) and any(times.name in node.bound_names for node in loop.walk_subtree())
    return format_attribute(times) if is_rebound else _format_times(times)


def _walk_references(root: Node) -> Iterator[Reference]:
    for node in root.walk_subtree():
        yield from find_references([getattr(node, field) for field in get_template_fields(type(node))])
        for field in get_condition_fields(type(node)):
            if (condition := getattr(node, field)) is not None:
                yield from (term for term in walk_expression(condition) if isinstance(term, Reference))
