"""The context in which one built-in XML node is converted: its converted children and its typed attributes."""

from dataclasses import dataclass

from bt_agent.diagnostics import Diagnostic, DiagnosticCode
from bt_agent.expressions.parser import parse_expression
from bt_agent.expressions.quantities import parse_quantity
from bt_agent.expressions.syntax import Arithmetic, Constant, Expression, Variable
from bt_agent.expressions.templates import Formula, to_expression
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import Reference, Template, is_number
from bt_agent.tree.fields import Times
from bt_agent.tree.nodes import Node
from bt_agent.tree.xml.assignments import AssignmentConverter
from bt_agent.tree.xml.blackboard import Blackboard
from bt_agent.tree.xml.control_flow import can_interleave_children, has_steps_after
from bt_agent.tree.xml.inlining import BlackboardKey, BlackboardScope, InlinedNode
from bt_agent.tree.xml.leaves import LeafConverter


@dataclass(frozen=True)
class ConversionContext:
    """The `read_` methods raise InvalidError if a required attribute is missing or invalid."""

    node: InlinedNode
    children: list[Node]
    leaves: LeafConverter
    assignments: AssignmentConverter
    blackboard: Blackboard
    initial_values: dict[str, Template]  # Of the persistent variables, which are bound once before the root starts.
    warnings: list[Diagnostic]

    def read_text(self, attribute: str) -> str:
        if attribute not in self.node.attributes:
            self.node.raise_error(f"needs the attribute {attribute}.")
        return self.node.attributes[attribute]

    def read_value(self, attribute: str, value_type: ValueType | None = None) -> Template:
        self.read_text(attribute)
        return self.leaves.read_port(self.node, attribute, value_type)

    def read_flag(self, attribute: str, default: bool) -> bool:
        value = self.read_value(attribute, ValueType(type="boolean")) if attribute in self.node.attributes else None
        if not isinstance(value, bool | None):
            self.node.raise_error(f"needs a constant true or false for {attribute}, not {self.read_text(attribute)!r}.")
        return default if value is None else value

    def read_integer(self, attribute: str) -> int | Reference | Formula:
        value = self.read_value(attribute, ValueType(type="integer"))
        if isinstance(value, Reference | Formula):
            return value
        if not (is_number(value) and abs(value) < 2**63 and value == int(value)):
            self.node.raise_error(f"needs an integer for {attribute}, not {self.read_text(attribute)!r}.")
        return int(value)

    def read_constant_integer(self, attribute: str) -> int:
        value = self.read_integer(attribute)
        if not isinstance(value, int):
            self.node.raise_error(f"needs a constant for {attribute}, but {value} is known only at run time.")
        return value

    def read_count(self, attribute: str) -> int | Reference | Formula:
        """Read the count of a loop, which BehaviorTree.CPP reads again after each iteration."""
        node, count = self.node, self.read_integer(attribute)
        key = node.resolve_pointer(self.read_text(attribute), attribute)
        if isinstance(key, BlackboardKey) and (writes := self.blackboard.get_writes_between(key, node.start, node.end)):
            line = writes[0].node.source.element.sourceline
            node.raise_error(f"has its {attribute} changed by line {line} while it runs. Copy the key before the loop.")
        return count

    def read_limit(self, attribute: str) -> Times:
        """Read a number of repetitions, which is unlimited if `attribute` is -1 or absent."""
        limit = self.read_integer(attribute) if attribute in self.node.attributes else -1
        return "forever" if limit == -1 else limit

    def read_duration(self, attribute: str) -> float | Formula:
        """Read an attribute in milliseconds, and return it in seconds, or as a formula that has units."""
        milliseconds = self.read_integer(attribute)
        if not isinstance(milliseconds, int):
            return Formula(Arithmetic(Constant(parse_quantity("0 ms")), "+", to_expression(milliseconds)))
        return milliseconds / 1000 if milliseconds % 1000 else milliseconds // 1000

    def read_threshold(self, aliases: tuple[str, ...], default: int) -> int:
        """Read a number of children from one of the attributes in `aliases`. -1 means all children."""
        child_count = len(self.children)
        values = [self.read_constant_integer(name) for name in aliases if name in self.node.attributes] or [default]
        threshold = values[0] if values[0] >= 0 else child_count + 1 + values[0]
        if len(values) > 1 or not 1 <= threshold <= child_count:
            self.node.raise_error(f"needs one {aliases[0]}, from 1 to its {child_count} children, or -1 for all.")
        return threshold

    def read_status(self, attribute: str, default: bool) -> bool:
        """Return True for SUCCESS and False for FAILURE."""
        text = self.node.attributes.get(attribute)
        if text not in {None, "SUCCESS", "FAILURE"}:
            self.node.raise_error(f"needs SUCCESS or FAILURE for {attribute}, not {text}.")
        return text == "SUCCESS" if text else default

    def read_script(self, attribute: str) -> Expression:
        self.read_text(attribute)
        return self.assignments.read_condition(self.node, attribute)

    def read_expression(self, attribute: str) -> Expression:
        """Read a bt_agent expression, rather than a script."""
        return self.leaves.resolve_expression(self.node, parse_expression(self.read_text(attribute)))

    def read_operand(self, attribute: str, value_type: ValueType | None = None) -> Expression:
        key = self.node.resolve_pointer(self.read_text(attribute), attribute)
        return self.assignments.read_operand(self.node, key, value_type)

    def get_operand_type(self, attribute: str) -> ValueType | None:
        """Return the type of the state variable or the variable that `attribute` reads. A literal has none."""
        operand, manifest = self.read_operand(attribute), self.leaves.manifest
        if isinstance(operand, Variable):
            return manifest.state[operand.name] if manifest else None
        key = self.node.resolve_pointer(self.read_text(attribute), attribute)
        is_variable = isinstance(operand, Reference) and isinstance(key, BlackboardKey)
        return self.blackboard.get_storage_type(key) if is_variable else None  # type: ignore[arg-type]

    def get_output_name(self, attribute: str) -> str:
        """Return the identifier of the key that the output port `attribute` writes, or a new one if it has no key."""
        key = self.node.resolve_pointer(self.node.attributes.get(attribute, ""), attribute)
        if isinstance(key, BlackboardKey):
            return self.blackboard.get_identifier(key)
        return self.create_variable("item").name

    def create_variable(self, stem: str) -> Reference:
        """Return a reference to a new, unique name that starts with `stem`."""
        return Reference(self.blackboard.get_identifier(BlackboardKey(BlackboardScope(parent=self.node.scope), stem)))

    def create_persistent_variable(self, stem: str, initial_value: Template) -> Reference:
        """Return a new variable that keeps its value from one start of this node to the next."""
        variable = self.create_variable(stem)
        self.initial_values[variable.name] = initial_value
        return variable

    def check_keys_invariant(self, *attributes: str) -> None:
        """Reject a write to a key in `attributes` while this node has steps left to run.

        In BehaviorTree.CPP, whether those steps still run depends on which of them are asynchronous.
        """
        for attribute in attributes:
            key = self.node.resolve_pointer(self.read_text(attribute), attribute)
            if isinstance(key, str):
                continue
            inner_writes = self.blackboard.get_writes_between(key, self.node.start, self.node.end)
            conflicts = [write for write in inner_writes if has_steps_after(self.node, write.node)]
            for parent, child in self.node.walk_ancestors():
                if can_interleave_children(parent):
                    conflicts += self.blackboard.get_sibling_writes(key, parent, child)
            if conflicts:
                line = conflicts[0].node.source.element.sourceline
                self.node.raise_error(
                    f"may be halted when line {line} changes its {attribute}. Make that its last step."
                )

    def add_warning(self, code: DiagnosticCode, message: str) -> None:
        self.warnings.append(self.node.build_diagnostic(message, code, "warning"))
