"""Convert XML actions and conditions to calls, inferring the direction and type of each port."""

from collections.abc import Mapping
from typing import NamedTuple

from bt_agent.expressions import syntax, templates
from bt_agent.expressions.syntax import Constant, Expression, Variable
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import Reference, Template
from bt_agent.manifest.consistency import RESERVED
from bt_agent.manifest.manifest import Manifest
from bt_agent.tree.nodes import Call, Check, Node
from bt_agent.tree.tree import Tree, find_node_inputs
from bt_agent.tree.xml.blackboard import Blackboard
from bt_agent.tree.xml.document import XmlDocument
from bt_agent.tree.xml.inlining import CALL_ATTRIBUTES, COMMON_ATTRIBUTES, BlackboardKey, InlinedNode
from bt_agent.tree.xml.script_operators import to_script_type
from bt_agent.tree.xml.values import parse_attribute, parse_cpp_type, parse_json_attribute

_NON_PORT_ATTRIBUTES = {*COMMON_ATTRIBUTES, *CALL_ATTRIBUTES}


class PortSignature(NamedTuple):
    inputs: Mapping[str, ValueType | None]
    outputs: Mapping[str, ValueType | None]


class LeafConverter:
    """Resolves ports from the manifest and the library, else from the file's node model, else from data flow."""

    def __init__(
        self, document: XmlDocument, blackboard: Blackboard, manifest: Manifest | None, library: Mapping[str, Tree]
    ) -> None:
        self.manifest = manifest
        self.condition_ids = document.condition_ids
        # The main tree's keys that nothing writes, each with the type of a port that reads it.
        self.free_keys: dict[str, ValueType | None] = {}
        self._document = document
        self._blackboard = blackboard
        self.library = library
        self._signatures: dict[str, PortSignature] = {}
        self._outputs: dict[InlinedNode, dict[str, BlackboardKey]] = {}

    def record_outputs(
        self, node: InlinedNode, last_uses: Mapping[BlackboardKey, InlinedNode], seen_keys: set[BlackboardKey]
    ) -> None:
        """Record the writes of the output ports of `node`, and add its keys to `seen_keys`.

        An undeclared port is an output if it is the first use of a key whose last use is by another kind of node.
        """
        signature, outputs = self._get_signature(node.kind), {}
        for port, text in get_ports(node).items():
            key = node.resolve_pointer(text, port)
            if isinstance(key, BlackboardKey):
                is_first_use = key not in seen_keys and self._blackboard.is_free(key)
                is_producer = is_first_use and last_uses[key].kind != node.kind
                if port in signature.outputs or (
                    port not in signature.inputs and is_producer and not self._is_declared(node)
                ):
                    outputs[port] = key
                seen_keys.add(key)
            elif port in signature.outputs and port not in signature.inputs and text:
                # In format 3, an output may name its key without braces.
                outputs[port] = resolve_output(node, text if node.source.format == 3 and key == text else None, port)
        self._outputs[node] = outputs
        result_key = self._find_result_key(node)
        writes: dict[str, BlackboardKey | str] = {"": result_key} if result_key else {**outputs}
        writes |= {port: node.scope.resolve_key(name) for port, name in _parse_output_bindings(node).items()}
        for port, key in writes.items():
            self._blackboard.record_write(node, key, None, to_script_type(signature.outputs.get(port)))

    def convert_leaf(self, node: InlinedNode) -> Node:
        """Return a call, or a check if `node` has no ports and is named after a boolean state variable."""
        if node.kind in RESERVED or node.kind.startswith("{"):
            node.raise_error("cannot be a skill: the name is reserved. Rename it.")
        variable = self.manifest.state.get(node.kind) if self.manifest and not self._is_declared(node) else None
        if variable and variable.type == "boolean" and node.attributes.keys() <= {*COMMON_ATTRIBUTES}:
            return Check(condition=Variable(node.kind))
        signature, outputs = self._get_signature(node.kind), self._outputs[node]
        args = self.read_json_object(node, "_args") if "_args" in node.attributes else {}
        for port, text in get_ports(node).items():
            key = node.resolve_pointer(text, port)
            if port in node.optional_ports and isinstance(key, BlackboardKey) and self._blackboard.is_free(key):
                continue
            if port in signature.inputs or (port not in outputs and port not in signature.outputs):
                value = self.read_port(node, port, signature.inputs.get(port))
                args |= {} if value is None and not text else {port: value}
        outputs = outputs | {
            port: resolve_output(node, name, port) for port, name in _parse_output_bindings(node).items()
        }
        names = {port: self._blackboard.get_identifier(key) for port, key in outputs.items()}
        result_key = self._find_result_key(node)
        bind = self._blackboard.get_identifier(result_key) if result_key else names or None
        return Call(target=node.kind, args=args, bind=bind)

    def read_port(self, node: InlinedNode, port: str, value_type: ValueType | None = None) -> Template:
        """Return the value of `port`, or a reference if it is not constant."""
        key = node.resolve_pointer(node.attributes[port], port)
        value = self._blackboard.read_key(node, key, value_type)
        if isinstance(value, str):
            return self._resolve_references(node, parse_attribute(value, value_type))
        if isinstance(key, BlackboardKey) and self._blackboard.is_free(key) and key.scope.parent is None:
            self.free_keys[value.name] = self.free_keys.get(value.name) or (None if value.fields else value_type)
        return value

    def resolve_expression(self, node: InlinedNode, expression: Expression) -> Expression:
        """Resolve each bound name in `expression`, a bt_agent expression, as a key in the scope of `node`."""
        if isinstance(expression, syntax.IsKnown):
            return expression if expression.variable.member is None else self._resolve_operands(node, expression)
        expression = self._resolve_operands(node, expression)
        if not isinstance(expression, Reference | Variable):
            return expression
        key, is_bare = node.scope.resolve_key(expression.name), isinstance(expression, Variable)
        is_free = isinstance(key, BlackboardKey) and self._blackboard.is_free(key)
        if is_bare and (is_free or (self.manifest and expression.name in self.manifest.state)):
            return expression
        value = parse_attribute(key, None) if isinstance(key, str) else self._blackboard.read_variable(key)
        if value == Reference(expression.name):
            return expression
        if isinstance(expression, Variable):
            return syntax.replace_variable(expression, templates.to_expression(value))
        return syntax.select_fields(templates.to_expression(value), expression.fields)

    def _resolve_operands(self, node: InlinedNode, expression: Expression) -> Expression:
        return syntax.map_operands(expression, lambda operand: self.resolve_expression(node, operand))

    def can_have_memory(self, call: Call) -> bool:
        return bool(call.bodies) or call.target in self.library

    def read_json_object(self, node: InlinedNode, attribute: str) -> Template:
        return self._resolve_references(node, templates.parse_template(parse_json_object(node, attribute)))

    def _resolve_references(self, node: InlinedNode, template: Template) -> Template:
        """Resolve each bound name in `template` as a key in the scope of `node`."""

        def resolve_placeholder(placeholder: Reference | templates.Formula) -> Template:
            expression = self.resolve_expression(node, templates.to_expression(placeholder))
            is_literal = isinstance(placeholder, Reference) and isinstance(expression, Constant)
            return expression.value if is_literal else templates.to_template(expression)  # type: ignore[union-attr]

        return templates.map_placeholders(template, resolve_placeholder)

    def _find_result_key(self, node: InlinedNode) -> BlackboardKey | None:
        """Return the key that binds all outputs, from `_as` or from ports such as pose="{cup.pose}"."""
        if (name := node.attributes.get("_as", "")).isidentifier():
            return resolve_output(node, name, "_as")
        outputs = self._outputs[node]
        heads = {BlackboardKey(key.scope, key.name.removesuffix(f".{port}")) for port, key in outputs.items()}
        return heads.pop() if len(heads) == 1 and not heads & set(outputs.values()) else None

    def _is_declared(self, node: InlinedNode) -> bool:
        """Return whether `node` calls a skill of the manifest or a tree of its library."""
        return node.kind in self.library or self.is_skill(node.kind)

    def is_skill(self, kind: str) -> bool:
        return self.manifest is not None and kind in self.manifest.skills

    def _get_signature(self, kind: str) -> PortSignature:
        if kind not in self._signatures:
            model = self._document.ports.get(kind, {})
            inputs = {name: parse_cpp_type(port.cpp_type) for name, port in model.items() if port.direction != "out"}
            outputs = {name: parse_cpp_type(port.cpp_type) for name, port in model.items() if port.direction != "in"}
            if self.manifest and (skill := self.manifest.skills.get(kind)):
                schema = skill.input_schema
                inputs = {name: schema[name] for name in schema if name in inputs or name not in model}
                schema = skill.output_schema
                outputs = {name: schema[name] for name in schema if name in outputs or name not in inputs}
            elif tree := self.library.get(kind):
                named_sets = self.manifest.types if self.manifest else {}
                node_inputs = find_node_inputs(tree, self.manifest)
                for name, declared in tree.inputs.items():
                    inputs[name] = None if name in node_inputs else declared.resolve_named_sets(named_sets)
                outputs |= {name: output.declared_type for name, output in tree.outputs.items() if name not in inputs}
            self._signatures[kind] = PortSignature(inputs, outputs)
        return self._signatures[kind]


def get_ports(node: InlinedNode) -> dict[str, str]:
    return {port: text for port, text in node.attributes.items() if port not in _NON_PORT_ATTRIBUTES}


def parse_json_object(node: InlinedNode, attribute: str) -> dict[str, Template]:
    value = parse_json_attribute(node.attributes.get(attribute, ""))
    if not isinstance(value, dict):
        node.raise_error(f"needs a JSON object in {attribute}.")
    return value


def resolve_output(node: InlinedNode, name: str | None, port: str) -> BlackboardKey:
    """Return the key `name` that the output `port` writes. Raises InvalidError if the port is set to a literal."""
    key = node.scope.resolve_key(name) if name else None
    if not isinstance(key, BlackboardKey):
        node.raise_error(f'sets its output {port} to a literal. Name a key, as in {port}="{{{port}}}".')
    return key


def _parse_output_bindings(node: InlinedNode) -> dict[str, str]:
    """Return the name of each output, if `_as` is a JSON object."""
    text = node.attributes.get("_as", "")
    names = parse_json_object(node, "_as") if text and not text.isidentifier() else {}
    return {output: str(name) for output, name in names.items()}
