"""Convert what reads and assigns blackboard keys outside a call: scripts, SetBlackboard and BtAgentLet."""

import json
import re
from collections.abc import Iterator

from bt_agent.expressions.parser import KEYWORDS, parse_expression
from bt_agent.expressions.syntax import Constant, Expression, Variable
from bt_agent.expressions.templates import to_template
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import Reference, Template, Value
from bt_agent.manifest.manifest import Manifest
from bt_agent.tree.xml.blackboard import Blackboard
from bt_agent.tree.xml.inlining import BlackboardKey, InlinedNode
from bt_agent.tree.xml.leaves import LeafConverter, parse_json_object, resolve_output
from bt_agent.tree.xml.script_lowering import ScriptLowering
from bt_agent.tree.xml.script_operators import (
    INTEGER,
    UNKNOWN_TYPE,
    ScriptOperand,
    ScriptType,
    build_constant,
    to_script_type,
)
from bt_agent.tree.xml.values import TYPE_SUFFIXES, is_pointer, parse_attribute, parse_untyped

# Of all scripts of a tree and all passes over it. Statements that reuse a value multiply its terms.
MAX_SCRIPT_WORK = 1_000_000


class AssignmentConverter:
    def __init__(self, blackboard: Blackboard, leaves: LeafConverter) -> None:
        # The main tree's free keys that scripts and comparisons read, each with the type that its use suggests.
        self.free_keys: dict[str, ValueType | None] = {}
        self._blackboard, self._leaves, self._manifest = blackboard, leaves, leaves.manifest
        self._enums = dict(_find_enum_values(leaves.manifest)) if leaves.manifest else {}
        self._work = 0

    def record_writes(self, node: InlinedNode) -> None:
        """Record the writes of the built-in `node`."""
        attributes, blackboard = node.attributes, self._blackboard
        if node.kind == "SetBlackboard":
            if not attributes.get("output_key") or "value" not in attributes:
                node.raise_error("needs the attributes output_key and value.")
            name = attributes["output_key"]
            if is_pointer(name) and node.source.format == 4:
                node.raise_error("reads the name of its key from another key. Write output_key without braces.")
            key = node.resolve_pointer(name, "output_key") if is_pointer(name) else node.scope.resolve_key(name)
            value = node.resolve_pointer(attributes["value"], "value")
            text_type = build_constant(parse_untyped(value)).type if isinstance(value, str) else UNKNOWN_TYPE
            blackboard.record_write(node, key, value, text_type._replace(is_text=isinstance(value, str)))
        elif node.kind in {"Script", "ScriptCondition"}:
            self._record_script_writes(node)
        elif node.kind == "BtAgentLet":
            for name in parse_json_object(node, "values"):
                blackboard.record_write(node, node.scope.resolve_key(name))
        elif "queue" in attributes and "value" in attributes:
            item_type = ScriptType(TYPE_SUFFIXES.get(node.kind.removeprefix("Loop")))
            blackboard.record_write(node, node.resolve_pointer(attributes["value"], "value"), None, item_type)

    def build_bindings(self, node: InlinedNode) -> dict[str, Template]:
        """Return the values that the assignment `node` must bind at run time: those that were not propagated."""
        blackboard = self._blackboard
        if node.kind == "BtAgentLet":
            values = self._leaves.read_json_object(node, "values")
            return {blackboard.get_identifier(resolve_output(node, name, name)): values[name] for name in values}
        if node.kind == "SetBlackboard":
            return self._bind_literals(node)
        lowering = self._create_lowering(node)
        lowering.lower_statements(node.attributes.get("code", ""))
        return self._bind_literals(node) | self._bind_computed_values(node, lowering)

    def read_condition(self, node: InlinedNode, attribute: str) -> Expression:
        """Return the result of the script in `attribute`, in terms of the values from before its assignments."""
        lowering = self._create_lowering(node)
        condition = lowering.lower_condition(node.attributes[attribute])
        if lowering.assignments and attribute != "code":
            node.raise_error("assigns a key in a precondition. Move the assignment to _onStart or to a <Script>.")
        return self._check_limits(node, condition, lowering)

    def read_operand(self, node: InlinedNode, key: BlackboardKey | str, value_type: ValueType | None) -> Expression:
        """Return `key` as an operand of a comparison, with a literal parsed as `value_type`."""
        if (variable := self._find_state_variable(key)) is not None:
            return variable
        if isinstance(key, BlackboardKey):
            self._record_free_key(key, value_type)
        value = self._blackboard.read_key(node, key, value_type)
        return Constant(parse_attribute(value, value_type)) if isinstance(value, str) else value

    def _record_script_writes(self, node: InlinedNode) -> None:
        """Record each assignment. One whose value reads no key is a literal, which can be propagated."""
        lowering = ScriptLowering(node.scope.resolve_key, lambda *_: ScriptOperand(Reference("key")), self._enums)
        lowering.lower_statements(node.attributes.get("code", ""))
        for key, (expression, script_type) in lowering.assignments.items():
            value = expression.value if isinstance(expression, Constant) else None
            text = value if value is None or isinstance(value, str) else json.dumps(value)
            self._blackboard.record_write(node, key, text, script_type)
            if text is None and isinstance(key, BlackboardKey):
                self._blackboard.computed_keys.add(key)
        self._charge_work(node, len(node.attributes.get("code", "")))

    def _bind_literals(self, node: InlinedNode) -> dict[str, Template]:
        blackboard, bindings = self._blackboard, {}
        for key, source in blackboard.assignments.get(node, {}).items():
            if isinstance(source, BlackboardKey):
                blackboard.add_type(key, blackboard.types.get(source, UNKNOWN_TYPE))
            if key in blackboard.variables:
                value_type = blackboard.get_storage_type(key)
                value = blackboard.read_key(node, source, value_type)
                if isinstance(value, str):
                    is_numeric = value_type and value_type.type in {"integer", "number"}
                    text = {"true": "1", "false": "0"}.get(value, value) if is_numeric else value
                    value = parse_attribute(text, value_type)
                bindings[blackboard.get_identifier(key)] = value
        return bindings

    def _bind_computed_values(
        self, node: InlinedNode, lowering: ScriptLowering[BlackboardKey | str]
    ) -> dict[str, Template]:
        blackboard, bindings = self._blackboard, {}
        for key, operand in lowering.assignments.items():
            if isinstance(key, BlackboardKey) and key not in blackboard.assignments.get(node, {}):
                blackboard.add_type(key, operand.type)
                expression = lowering.convert_operand(operand, blackboard.types[key].name).expression
                self._check_limits(node, expression, lowering)
                value = expression.value if isinstance(expression, Constant) else to_template(expression)
                bindings[blackboard.get_identifier(key)] = value
        return bindings

    def _create_lowering(self, node: InlinedNode) -> ScriptLowering[BlackboardKey | str]:
        is_exact = "_exact" in node.attributes

        def read_key(key: BlackboardKey | str, type_hint: str | None) -> ScriptOperand:
            operand = self._read_script_operand(node, key, type_hint)
            return (
                ScriptOperand(operand.expression) if is_exact and isinstance(operand.expression, Variable) else operand
            )

        return ScriptLowering(node.scope.resolve_key, read_key, self._enums, is_exact)

    def _read_script_operand(self, node: InlinedNode, key: BlackboardKey | str, type_hint: str | None) -> ScriptOperand:
        blackboard = self._blackboard
        if isinstance(key, str):
            return ScriptOperand(Constant(key), ScriptType("string", is_text=True))
        if (variable := self._find_state_variable(key)) is not None:
            declared = self._manifest.state[variable.name] if self._manifest else None
            # A believed number is not rounded by a sensor. An exact comparison lets the validator prove its value.
            is_exact = declared and declared.type == "number" and not declared.is_sensed
            return ScriptOperand(variable, INTEGER if is_exact else to_script_type(declared))
        if blackboard.is_free(key) and key.name in self._enums:
            return build_constant(self._enums[key.name])
        self._record_free_key(key, ValueType(type=type_hint) if type_hint else None)
        value, key_type = blackboard.read_key(node, key), blackboard.types.get(key, UNKNOWN_TYPE)
        if isinstance(value, Reference):
            storage_type = to_script_type(blackboard.get_storage_type(key))
            return ScriptOperand(value, key_type if storage_type.name == key_type.name else storage_type)
        if key_type.is_string:
            return ScriptOperand(Constant(value), ScriptType("string", key_type.is_text))
        return build_constant(parse_untyped(value))

    def _record_free_key(self, key: BlackboardKey, value_type: ValueType | None) -> None:
        if self._blackboard.is_free(key) and key.scope.parent is None and "." not in key.name:
            name = self._blackboard.get_identifier(key)
            self.free_keys[name] = self.free_keys.get(name) or value_type

    def _find_state_variable(self, key: BlackboardKey | str) -> Variable | None:
        """Return the state variable that `key` names, if it is free. With no manifest, any free key may be one."""
        if isinstance(key, str) or not self._blackboard.is_free(key) or key.name in KEYWORDS:
            return None
        is_state = key.name in self._manifest.state if self._manifest else re.fullmatch(r"[^\W\d]\w*", key.name)
        return Variable(key.name) if is_state else None

    def _check_limits(
        self, node: InlinedNode, expression: Expression, lowering: ScriptLowering[BlackboardKey | str]
    ) -> Expression:
        """Return `expression` if a YAML file could hold it."""
        self._charge_work(node, lowering.count_terms(expression))
        parse_expression(str(expression))
        return expression

    def _charge_work(self, node: InlinedNode, amount: int) -> None:
        self._work += amount
        if self._work > MAX_SCRIPT_WORK:
            limit = f"{MAX_SCRIPT_WORK:,} characters and computed terms"
            node.raise_error(f"takes the scripts of the tree above the maximum of {limit}. Split it.", "too_large")


def _find_enum_values(manifest: Manifest) -> Iterator[tuple[str, Value]]:
    """Yield the names that stand for a constant: the values of each `enum`, and the members and aliases of each set."""
    schemas = (schema for skill in manifest.skills.values() for schema in (skill.input_schema, skill.output_schema))
    for declared in (*manifest.state.values(), *(declared for schema in schemas for declared in schema.values())):
        yield from ((value, value) for value in declared.enum or () if isinstance(value, str))
    for member in (member for members in manifest.types.values() for member in members):
        yield from ((name, member.name) for name in (member.name, *member.aliases) if isinstance(name, str))
