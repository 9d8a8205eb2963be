"""Read the header of an XML tree: its name, description, inputs and outputs."""

from dataclasses import replace

from bt_agent.diagnostics import Diagnostic, InvalidError
from bt_agent.documents.reader import parse_document
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import Reference
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.tree import Tree, TreeOutput
from bt_agent.tree.xml.document import XmlDocument, XmlPort
from bt_agent.tree.xml.values import JSON_PREFIX, is_pointer, parse_attribute, parse_cpp_type

# The IDs that editors assign by default. A library tree with such an ID is named after its file instead.
DEFAULT_TREE_IDS = ("MainTree", "BehaviorTree", "Untitled")


def parse_header(document: XmlDocument, tree_id: str) -> Tree:
    """Return a tree with a placeholder root, from the `_header` attribute and the ports of its SubTree model."""
    source = document.trees[tree_id]
    try:
        if not isinstance(data := parse_document(source.element.get("_header", "{}")), dict):
            raise InvalidError(Diagnostic("syntax", "It is not a mapping. Remove it."))
        tree = parse_tree(data | {"root": {"check": True}})
    except InvalidError as error:
        source.raise_error(f"The _header of {tree_id} is invalid: {error.diagnostics[0].message}")
    inputs, outputs = dict(tree.inputs), dict(tree.outputs)
    for name, port in document.ports.get(tree_id, {}).items():
        if port.direction != "out" and name not in inputs:
            inputs[name] = _to_input_type(port)
        if port.direction != "in":
            outputs.setdefault(name, TreeOutput(Reference(name)))
    description = tree.description or source.element.get("_description", "")
    tree_name = tree.name or ("" if tree_id in DEFAULT_TREE_IDS else tree_id)
    return replace(tree, name=tree_name, description=description, inputs=inputs, outputs=outputs, file=source.file)


def _to_input_type(port: XmlPort) -> ValueType:
    """Return the type of `port`. An empty default is empty text for a string, and makes any other type optional."""
    port_type, text = parse_cpp_type(port.cpp_type) or ValueType(type="string"), port.default
    update: dict[str, object] = {"description": port.description} if port.description else {}
    if text is not None and not is_pointer(text) and not text.startswith(JSON_PREFIX):
        default = parse_attribute(text, port_type)
        update |= {"optional": True} if default is None else {"default": default}
    return port_type.model_copy(update=update)
