"""Convert BehaviorTree.CPP XML to a tree with the same semantics, and reject each node that has no equivalent."""

import logging
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from pydantic import ValidationError

from bt_agent.diagnostics import MAX_DIAGNOSTICS, Diagnostic, InvalidError, format_list, suggest_name
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import Template
from bt_agent.manifest.manifest import Manifest
from bt_agent.tree.common import load_common_trees
from bt_agent.tree.formats.parser import MAX_DEPTH, MAX_NODES, format_exceeded_limit
from bt_agent.tree.linker import link_tree
from bt_agent.tree.nodes import Let, Node, Sequence
from bt_agent.tree.tree import Tree
from bt_agent.tree.xml.assignments import AssignmentConverter
from bt_agent.tree.xml.blackboard import Blackboard
from bt_agent.tree.xml.builtins import BUILTINS, UNSUPPORTED_BUILTINS
from bt_agent.tree.xml.conditions import apply_preconditions
from bt_agent.tree.xml.context import ConversionContext
from bt_agent.tree.xml.custom_nodes import convert_call
from bt_agent.tree.xml.document import XmlDocument, parse_xml_document
from bt_agent.tree.xml.header import parse_header
from bt_agent.tree.xml.inliner import inline_tree
from bt_agent.tree.xml.inlining import (
    CALL_ATTRIBUTES,
    COMMON_ATTRIBUTES,
    SUBTREE,
    BlackboardKey,
    InlinedNode,
)
from bt_agent.tree.xml.leaves import LeafConverter, get_ports
from bt_agent.tree.xml.lowering import ALWAYS_SUCCESS
from bt_agent.tree.xml.script_operators import to_script_type

logger = logging.getLogger(__name__)

MAX_PASSES = 12


@dataclass(frozen=True)
class XmlReader:
    """Converts XML to trees.

    Attributes:
        manifest: Declares the port types of skills, and the state variables.
        library: The trees that may be called, besides the common ones.
        open_inputs: Whether the keys that nothing writes become inputs of the tree.
        warn: Called with each warning. If None, the tree is meant to run: a custom control or decorator that no
            library tree implements is then an error, and other warnings are logged.
    """

    manifest: Manifest | None = None
    library: Mapping[str, Tree] = field(default_factory=dict)
    open_inputs: bool = False
    warn: Callable[[Diagnostic], None] | None = None

    def read_tree(self, content: bytes | str, file: str | None = None) -> Tree:
        """Return the main tree of `content`."""
        document = parse_xml_document(content, file)
        if not document.trees:
            document.root.raise_error("The file has no <BehaviorTree>. A node model alone cannot be run.")
        if (main_id := document.find_main_tree() or document.infer_main_tree()) is None:
            document.root.raise_error(f"Set main_tree_to_execute to one of: {format_list(document.trees)}.")
        return _TreeConverter(self, document, main_id).convert_tree()

    def read_library_trees(self, content: bytes | str, file: str | None = None) -> list[Tree]:
        """Return the main tree of `content` if it has one, or else each tree that is not from an include."""
        document = parse_xml_document(content, file)
        return [_TreeConverter(self, document, tree_id).convert_tree() for tree_id in document.list_library_trees()]


class _TreeConverter:
    """Converts one tree of a document, and collects the errors of all its nodes."""

    def __init__(self, reader: XmlReader, document: XmlDocument, tree_id: str) -> None:
        self._reader = reader
        self._header = parse_header(document, tree_id)
        library = {**load_common_trees(reader.manifest), **reader.library}
        declared_types = self._header.inputs | self._header.memory
        initial_keys = {*declared_types, *(reader.manifest.state if reader.manifest else ())}
        self._nodes = inline_tree(document, tree_id, library, initial_keys)
        for node in self._nodes:
            node.is_call = _is_call(node)
        logger.debug("Converting XML tree %s, with %d nodes after inlining", tree_id, len(self._nodes))
        words = re.findall(r"\w+", " ".join(text for node in self._nodes for text in node.attributes.values()))
        self._blackboard = Blackboard(declared_types, {*declared_types, *words})
        self._leaves = LeafConverter(document, self._blackboard, reader.manifest, library)
        self._assignments = AssignmentConverter(self._blackboard, self._leaves)
        for name, declared in declared_types.items():
            self._blackboard.add_type(BlackboardKey(self._nodes[0].scope, name), to_script_type(declared))
        self._initial_values: dict[str, Template] = {}
        self._warnings: list[Diagnostic] = []
        self._errors: dict[Diagnostic, None] = {}
        # The node, its size and its depth, by id(). The entry keeps the node alive, so its id is not reused.
        self._size_cache: dict[int, tuple[Node, int, int]] = {}

    def convert_tree(self) -> Tree:
        self._record_writes()
        root = ALWAYS_SUCCESS if self._errors else self._convert_root()
        if self._errors:
            raise InvalidError(*sorted(self._errors, key=lambda error: (error.file or "", error.line or 0)))
        for warning in dict.fromkeys(self._warnings):
            (self._reader.warn or logger.warning)(warning)
        tree = replace(self._header, root=root)
        return replace(tree, inputs=self._find_open_inputs(tree) | tree.inputs) if self._reader.open_inputs else tree

    def _find_open_inputs(self, tree: Tree) -> dict[str, ValueType]:
        """Return the keys that nothing writes. Only linking shows what a subtree in a JSON argument binds."""
        port_types, script_types, manifest = self._leaves.free_keys, self._assignments.free_keys, self._reader.manifest
        root = link_tree(tree, manifest, self._leaves.library).root if manifest else tree.root
        bound_names = {name for node in root.walk_subtree() for name in node.bound_names}
        return {
            name: _to_input_type(port_types.get(name) or script_types.get(name))
            for name in port_types | script_types
            if name not in bound_names
        }

    def _convert_root(self) -> Node:
        """Convert to a fixed point: a read may show that an assignment, already converted, must bind a variable."""
        source, variables, types = self._nodes[0], self._blackboard.variables, self._blackboard.types
        reserved_names = set(self._blackboard.reserved_names)
        for output in self._header.outputs.values():
            variables[BlackboardKey(source.scope, output.source.name)] = output.declared_type
        variables |= {BlackboardKey(source.scope, name): declared for name, declared in self._header.memory.items()}
        for _ in range(MAX_PASSES):
            previous, self._initial_values, self._size_cache = (dict(variables), dict(types)), {}, {}
            self._blackboard.reset_identifiers(reserved_names)
            root = self._convert_node(source)
            if (variables, types) == previous or self._errors:
                return Sequence(children=[Let(values=self._initial_values), root]) if self._initial_values else root
        message = f"has a chain of over {MAX_PASSES} key copies. Read the first key directly."
        return source.raise_error(message, "too_large")

    @contextmanager
    def _collect_errors(self, source: InlinedNode) -> Iterator[None]:
        """Record and suppress an error in `source`, unless it is `too_large` or reaches `MAX_DIAGNOSTICS`."""
        try:
            try:
                yield
            except ValidationError as error:
                source.raise_error(f"is invalid: {error.errors()[0]['msg'].removeprefix('Value error, ')}.")
            except ValueError as error:
                source.raise_error(f"is invalid: {str(error).removesuffix('.')}.")
        except InvalidError as error:
            self._errors |= dict.fromkeys(error.diagnostics)
            if len(self._errors) >= MAX_DIAGNOSTICS or error.diagnostics[0].code == "too_large":
                raise InvalidError(*self._errors) from None

    def _record_writes(self) -> None:
        """Check the structure of every node, and record its writes in the blackboard."""
        uses = (
            (node.resolve_pointer(text, port), node) for node in self._nodes for port, text in get_ports(node).items()
        )
        last_uses = {key: node for key, node in uses if isinstance(key, BlackboardKey)}
        seen_keys: set[BlackboardKey] = set()
        for node in self._nodes:
            with self._collect_errors(node):
                _check_children(node)
                _check_attributes(node)
                if node.is_call:
                    self._leaves.record_outputs(node, last_uses, seen_keys)
                else:
                    self._assignments.record_writes(node)

    def _convert_node(self, node: InlinedNode) -> Node:
        children = [self._convert_node(child) for child in node.children]
        context = ConversionContext(
            node, children, self._leaves, self._assignments, self._blackboard, self._initial_values, self._warnings
        )
        with self._collect_errors(node):
            converted = (
                convert_call(context, self._reader.warn is None)
                if node.is_call
                else BUILTINS[node.kind].convert(context)
            )
            element = node.source.element
            subtree_id = element.get("ID") if node.kind == SUBTREE and children else None
            metadata = {
                "name": node.attributes.get("name") or subtree_id or converted.name,
                "why": node.attributes.get("_description") or converted.why,
                "line": converted.line or (element.sourceline if node.source.file == self._header.file else None),
                "every_tick": converted.every_tick or "_every_tick" in node.attributes,
            }
            converted = apply_preconditions(context, converted.model_copy(update=metadata))
            size, depth = self._measure_subtree(converted)
            if size > MAX_NODES or depth > MAX_DEPTH:
                node.raise_error(f"converts to a tree that {format_exceeded_limit(depth)}", "too_large")
            return converted
        return ALWAYS_SUCCESS

    def _measure_subtree(self, node: Node) -> tuple[int, int]:
        """Return the size and depth of `node`. A shared subtree counts at each occurrence but is visited once."""
        if id(node) not in self._size_cache:
            measures = [self._measure_subtree(child) for child in node.get_children()]
            max_depth = max((depth for _, depth in measures), default=0)
            self._size_cache[id(node)] = node, 1 + sum(size for size, _ in measures), 1 + max_depth
        return self._size_cache[id(node)][1:]


def _is_call(node: InlinedNode) -> bool:
    """Return whether `node` is not a built-in. Sleep is built into format 4 only; in format 3 it may be a skill."""
    is_custom_sleep = node.kind == "Sleep" and node.source.format == 3 and "msec" not in node.attributes
    return node.kind not in BUILTINS or "_skill" in node.attributes or is_custom_sleep


def _check_children(node: InlinedNode) -> None:
    """Reject a built-in that has no equivalent, and a node with the wrong number of children."""
    if node.is_call:
        if node.kind in UNSUPPORTED_BUILTINS and "_skill" not in node.attributes:
            node.raise_error("has no equivalent in bt_agent, where a key cannot be unset or watched for writes.")
        if not node.children and node.source.element.tag in {"Control", "Decorator"}:
            node.raise_error("has 0 children, but takes 1 or more.")
    elif len(node.children) not in (child_counts := BUILTINS[node.kind].child_counts):
        minimum, maximum = child_counts[0], child_counts[-1]
        expected = minimum if minimum == maximum else f"{minimum} or {maximum if maximum < MAX_NODES else 'more'}"
        node.raise_error(f"has {len(node.children)} children, but takes {expected}.")


def _check_attributes(node: InlinedNode) -> None:
    """Reject every attribute that the reader would otherwise ignore. The validator checks the ports of a call."""
    is_call, element = node.is_call, node.source.element
    allowed = (*(CALL_ATTRIBUTES if is_call else BUILTINS[node.kind].attributes), *COMMON_ATTRIBUTES)
    for attribute in node.attributes:
        if attribute not in allowed and (attribute.startswith("_") or not is_call):
            node.raise_error(f"has the unknown attribute {attribute}; {suggest_name(attribute, allowed)}")
    if is_call and element.tag == node.kind and element.get("ID", node.kind) != node.kind:
        fix_hint = "Use name for a label, or _args for an input named ID."
        node.raise_error(f"has the attribute ID, which is not a port. {fix_hint}")


def _to_input_type(port_type: ValueType | None) -> ValueType:
    """Return the resolved `port_type` in the unresolved form that `Tree.inputs` holds."""
    if port_type is None:
        return ValueType(type="string")
    return port_type.model_copy(update={"type": port_type.set_name or port_type.type})
