"""Inline the subtrees of an XML tree, and move the scripts in its attributes to nodes of their own."""

import json
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from bt_agent.documents.reader import read_bytes
from bt_agent.tree.formats.parser import MAX_DEPTH, MAX_NODES, format_exceeded_limit
from bt_agent.tree.tree import Tree
from bt_agent.tree.xml.document import EDITOR_ATTRIBUTES, XmlDocument, XmlPort, XmlSource, parse_xml_document
from bt_agent.tree.xml.header import parse_header
from bt_agent.tree.xml.inlining import (
    GENERIC_TAGS,
    KIND_ALIASES,
    POSTCONDITION_WRAPPER,
    POSTCONDITIONS,
    PRECONDITIONS,
    SUBTREE,
    BlackboardKey,
    BlackboardScope,
    InlinedNode,
)
from bt_agent.tree.xml.suffixes import XML_SUFFIXES
from bt_agent.tree.xml.values import is_pointer, parse_boolean

MAX_ATTRIBUTES = 200
MAX_ATTRIBUTE_CHARACTERS = 10_000_000
_SHARING_ATTRIBUTES = ("_autoremap", "__autoremap", "__shared_blackboard")


class _Frame(NamedTuple):
    """One instance of a tree. `document` defines the IDs that it calls."""

    document: XmlDocument
    scope: BlackboardScope
    call_stack: tuple[str, ...]


def inline_tree(
    document: XmlDocument, tree_id: str, library: Mapping[str, Tree], initial_keys: Collection[str]
) -> list[InlinedNode]:
    """Return the nodes of `tree_id` and its subtrees in pre-order. `initial_keys` exist before the tree starts."""
    scope = BlackboardScope()
    inliner = _XmlInliner(document, library, {BlackboardKey(scope, name) for name in initial_keys})
    inliner.add_tree(tree_id, _Frame(document, scope, (tree_id,)), None, 1)
    return inliner.nodes


class _XmlInliner:
    def __init__(self, document: XmlDocument, library: Mapping[str, Tree], initial_keys: set[BlackboardKey]) -> None:
        self.nodes: list[InlinedNode] = []
        self._document, self._library = document, library
        self._library_documents: dict[str, XmlDocument] = {}  # By file.
        self._existing_keys = initial_keys  # Also the keys in the ports of the nodes so far, as a port creates its key.
        self._character_count = 0

    def add_tree(self, tree_id: str, frame: _Frame, parent: InlinedNode | None, depth: int) -> InlinedNode:
        tree = frame.document.trees[tree_id]
        if len(tree.element) != 1:
            tree.raise_error(f"The tree {tree_id} has {len(tree.element)} root nodes. Give it one, such as <Sequence>.")
        return self._add_element(tree._replace(element=tree.element[0]), frame, parent, depth)

    def _add_element(self, source: XmlSource, frame: _Frame, parent: InlinedNode | None, depth: int) -> InlinedNode:
        if len(self.nodes) >= MAX_NODES or depth > MAX_DEPTH:
            source.raise_error(f"With its subtrees inlined, the tree {format_exceeded_limit(depth)}", "too_large")
        element = source.element
        if len(element.attrib) > MAX_ATTRIBUTES:
            cause = f"<{element.tag}> has {len(element.attrib):,} attributes; the maximum is {MAX_ATTRIBUTES}."
            source.raise_error(f"{cause} Remove some.", "too_large")
        kind = element.get("ID", "") if element.tag in GENERIC_TAGS else element.tag
        attributes = {name: text for name, text in element.attrib.items() if name not in EDITOR_ATTRIBUTES}
        self._character_count += sum(map(len, attributes.values()))
        if self._character_count > MAX_ATTRIBUTE_CHARACTERS:
            limit = f"{MAX_ATTRIBUTE_CHARACTERS:,} characters in attributes"
            source.raise_error(f"With its subtrees inlined, the tree exceeds the maximum of {limit}.", "too_large")
        node = InlinedNode(source, kind, attributes, frame.scope, parent, len(self.nodes))
        return self._add_wrapped_node(node, frame, depth)

    def _add_wrapped_node(self, node: InlinedNode, frame: _Frame, depth: int) -> InlinedNode:
        """Append `node`, in wrappers that hold its postconditions and `_onStart`. The outer takes the preconditions."""
        on_success, on_failure, on_halted, post = (node.attributes.pop(name, "").strip() for name in POSTCONDITIONS)
        # `_post` joins the script before it, so that nothing can pre-empt the node between the two.
        codes = [";".join(filter(None, parts)) for parts in ((on_success, post), (on_failure, post), (on_halted,))]
        postconditions = codes if any(codes) else []
        start_code = "" if postconditions else node.attributes.pop("_onStart", "").strip()
        if not (postconditions or start_code):
            return self._add_node(node, frame, depth)
        attributes = {name: node.attributes.pop(name) for name in PRECONDITIONS if name in node.attributes}
        kind = POSTCONDITION_WRAPPER if postconditions else "Sequence"
        wrapper = InlinedNode(node.source, kind, attributes, node.scope, node.parent, node.start)
        self.nodes.append(wrapper)
        wrapper.children += [self._add_script(wrapper, start_code)] if start_code else []
        node.parent, node.start = wrapper, len(self.nodes)
        wrapper.children.append(self._add_wrapped_node(node, frame, depth + 1))
        wrapper.children += [self._add_script(wrapper, code) for code in postconditions]
        wrapper.end = len(self.nodes)
        return wrapper

    def _add_script(self, parent: InlinedNode, code: str) -> InlinedNode:
        index = len(self.nodes)
        self.nodes.append(InlinedNode(parent.source, "Script", {"code": code}, parent.scope, parent, index, index + 1))
        return self.nodes[-1]

    def _add_node(self, node: InlinedNode, frame: _Frame, depth: int) -> InlinedNode:
        """Append `node` and its descendants."""
        source, kind, is_call = node.source, node.kind, "_skill" in node.attributes
        self.nodes.append(node)
        node.kind = kind if is_call else KIND_ALIASES.get(kind, kind)
        callee = source.element.get("ID", "") if node.kind == SUBTREE and not is_call else kind
        if not callee:
            node.raise_error("needs an ID.")
        is_tree_tag = source.format == 3 and kind in frame.document.trees and kind not in frame.call_stack
        if (node.kind == SUBTREE or is_tree_tag) and not is_call:
            self._add_subtree(node, callee, frame, depth)
        else:
            keys = (node.resolve_pointer(text, port) for port, text in node.attributes.items())
            self._existing_keys.update(key for key in keys if isinstance(key, BlackboardKey))
            node.children = [
                self._add_element(source._replace(element=child), frame, node, depth + 1) for child in source.element
            ]
        node.end = len(self.nodes)
        return node

    def _add_subtree(self, node: InlinedNode, callee: str, frame: _Frame, depth: int) -> None:
        """Inline `callee` under `node`, or else make `node` a call of that library tree."""
        if callee in frame.call_stack:
            node.raise_error(f"calls itself: {' > '.join((*frame.call_stack, callee))}.", "recursive_tree")
        if len(node.source.element):
            node.raise_error("cannot have children. Put them in its own <BehaviorTree>.")
        sharing, ports = _read_remappings(node)
        if callee in frame.document.trees:
            document, tree_id = frame.document, callee
        elif definition := self._find_library_definition(callee, any(sharing.values()), ports):
            document, tree_id = definition
        else:
            node.kind = callee
            if any(sharing.values()):
                _autoremap_call(node, self._library.get(callee))
            return
        if "_header" in document.trees[tree_id].element.attrib and parse_header(document, tree_id).memory:
            node.raise_error("has memory, which only the call of a library tree keeps. Call it so, by its inputs.")
        node.kind = SUBTREE
        scope = self._create_scope(node, callee, sharing, ports, document.ports.get(tree_id, {}))
        node.children = [self.add_tree(tree_id, _Frame(document, scope, (*frame.call_stack, callee)), node, depth + 1)]

    def _find_library_definition(self, name: str, is_shared: bool, ports: list[str]) -> tuple[XmlDocument, str] | None:
        """Return the document and ID of an XML library tree that shares more keys than its inputs and outputs."""
        tree = self._library.get(name)
        if not (tree and tree.file and tree.file.lower().endswith(XML_SUFFIXES)):
            return None
        if not is_shared and {*ports} <= {*tree.inputs, *tree.outputs}:
            return None
        if tree.file not in self._library_documents:
            document = self._library_documents[tree.file] = parse_xml_document(read_bytes(Path(tree.file)), tree.file)
            self._document.ports = document.ports | self._document.ports
            self._document.condition_ids.update(document.condition_ids)
        document = self._library_documents[tree.file]
        tree_ids = [each for each in document.trees if each == name] or document.list_library_trees()
        return (document, tree_ids[0]) if tree_ids else None

    def _create_scope(
        self, node: InlinedNode, name: str, sharing: Mapping[str, bool], ports: list[str], model: Mapping[str, XmlPort]
    ) -> BlackboardScope:
        """Move the remappings from `node.attributes` to a new scope, and add the defaults of the node model."""
        scope = BlackboardScope(name, node.scope, is_autoremapped=any(sharing.values()))
        scope.remappings = {port: node.resolve_pointer(node.attributes.pop(port), port) for port in ports}
        if sharing.get("__shared_blackboard"):
            for port in (port for port in ports if scope.remappings[port] != node.scope.resolve_key(port)):
                node.raise_error(f"remaps {port}, which has no effect with __shared_blackboard. Remove one of the two.")
            return node.scope
        for port in (port for port in ports if port not in model):
            if matches := get_close_matches(port[:100], model.keys() - ports, n=1, cutoff=0.8):
                cause = f"has the port {port}, which its node model does not declare"
                node.raise_error(f"{cause}; did you mean {matches[0]}?")
        for port in (port for port in model if port not in ports and node.source.format == 4):
            direction, _, default, _ = model[port]
            if not scope.is_autoremapped:
                if default is None:
                    node.raise_error(f"is missing the port {port}, which has no default.", "missing_argument")
                scope.remappings[port] = node.resolve_pointer(default, port)
            elif default and direction == "in" and not is_pointer(default):
                key = scope.resolve_key(port)
                if isinstance(key, BlackboardKey) and key not in self._existing_keys:
                    scope.remappings[port] = default
        return scope


def _read_remappings(node: InlinedNode) -> tuple[dict[str, bool], list[str]]:
    """Remove and return the flags by which the subtree `node` shares keys, and return the ports that it remaps."""
    sharing: dict[str, bool] = {}
    for name in (name for name in _SHARING_ATTRIBUTES if name in node.attributes):
        if (flag := parse_boolean(node.attributes.pop(name))) is None:
            node.raise_error(f"needs true or false for {name}.")
        sharing[name] = flag
    ports = [name for name in node.attributes if name != "name" and not name.startswith("_")]
    # In format 3, a plain SubTree names a key without braces.
    if node.source.format == 3 and node.source.element.tag != "SubTreePlus" and "_autoremap" not in sharing:
        node.attributes |= {
            port: f"{{{node.attributes[port]}}}" for port in ports if not is_pointer(node.attributes[port])
        }
    return sharing, ports


def _autoremap_call(node: InlinedNode, tree: Tree | None) -> None:
    """Connect each input and output of `tree` that `node` does not remap to the key of the same name."""
    if tree is None:
        node.raise_error("shares its keys with a tree that was not found. Add an <include>, or pass --library.")
    names = [name for name in (*tree.inputs, *tree.outputs) if name not in node.attributes and not name.startswith("_")]
    inputs = [name for name in names if name in tree.inputs]
    node.optional_ports = {name for name in inputs if not tree.inputs[name].is_required}
    node.attributes |= {name: f"{{{name}}}" for name in inputs}
    if outputs := {name: name for name in names if name in tree.outputs}:
        node.attributes.setdefault("_as", json.dumps(outputs))
