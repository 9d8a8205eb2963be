"""Link a parsed tree to a manifest and a library, which decide what its ambiguous parts mean.

- A bare name is a state variable, a bound name or a built-in variable.
- A skill or library tree that is named like a shadowable node kind takes precedence over that kind.
- An argument is a subtree if its input has the type `node`, and otherwise a value.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from bt_agent.diagnostics import Diagnostic, InvalidError
from bt_agent.expressions.syntax import Expression
from bt_agent.expressions.templates import has_formula, map_formulas, parse_template, serialise_template
from bt_agent.expressions.values import Template
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.names import resolve_names
from bt_agent.tree.formats.parser import parse_bodies, parse_call
from bt_agent.tree.formats.serialiser import serialise_bodies, serialise_node
from bt_agent.tree.nodes import Call, Node, get_condition_fields, get_template_fields
from bt_agent.tree.tree import Tree, find_node_inputs


def link_tree(tree: Tree, manifest: Manifest, library: Mapping[str, Tree]) -> Tree:
    """Return `tree` linked; `tree` itself if it is already linked to `manifest`. Raises InvalidError."""
    if tree.linked_manifest is manifest:
        return tree
    root = _Linker(tree, manifest, library).link_node(tree.root)
    return replace(tree, root=root, linked_manifest=manifest)


def link_library(manifest: Manifest, library: Mapping[str, Tree]) -> dict[str, Tree]:
    """Return `library` with each tree linked. Raises InvalidError."""
    return {name: link_tree(tree, manifest, library) for name, tree in library.items()}


class _Linker:
    def __init__(self, tree: Tree, manifest: Manifest, library: Mapping[str, Tree]) -> None:
        self._file, self._manifest, self._library = tree.file, manifest, library
        self._bound_names = {*tree.inputs, *tree.memory}

    def link_node(self, root: Node) -> Node:
        return self._resolve_names(self._resolve_structure(root))

    def _resolve_structure(self, node: Node) -> Node:
        """Decide which nodes are calls and which arguments are subtrees, and collect the bound names."""
        if node.is_shadowable and self._is_callable(node.key):
            data = node.source.data or serialise_node(node)
            node = parse_call(node.key, data, self._file, node.line) if isinstance(data[node.key], dict) else node
        if type(node) is Call:  # `isinstance` is slow on a pydantic model.
            node = self._link_call(node)
        self._bound_names |= node.bound_names
        return _map_changed_children(node, self._resolve_structure)

    def _link_call(self, call: Call) -> Call:
        is_callable = self._is_callable(call.target)
        if call.syntax_errors and not is_callable:
            raise InvalidError(*call.syntax_errors)
        callee = None if call.target in self._manifest.skills else self._library.get(call.target)
        node_inputs = find_node_inputs(callee, self._manifest) if callee else {}
        if not (is_callable and (call.documents or call.bodies or call.syntax_errors or node_inputs)):
            return call  # The validator reports an unknown target.
        args = {name: value for name, value in call.args.items() if name not in node_inputs}
        args |= {name: self._to_argument(call, name) for name in call.bodies if name not in node_inputs}
        bodies = {
            name: self._to_bodies(call, name, node_inputs[name])
            for name in (*call.args, *call.bodies)
            if name in node_inputs and (name in call.bodies or call.args[name] is not None)
        }
        return call.model_copy(update={"args": args, "bodies": bodies, "documents": {}, "syntax_errors": ()})

    def _to_argument(self, call: Call, name: str) -> Template:
        """Return the value of an argument that was parsed as a subtree."""
        try:
            return parse_template(call.documents.get(name) or serialise_bodies(call.bodies[name]))
        except ValueError as error:
            cause = f"{call.target} has no input {name} of the type node, and as a value it is invalid"
            raise self._build_error(call, name, f"{cause}: {error}.") from None

    def _to_bodies(self, call: Call, name: str, is_list: bool) -> Node | list[Node]:
        bodies = call.bodies.get(name)
        if bodies is None:
            value, line = call.args[name], call.arg_lines.get(name, call.line)
            document = call.documents.get(name) or serialise_template(value)
            bodies = parse_bodies(document, self._file, line, f"{call.target}.{name}")
        if isinstance(bodies, list) and not is_list:
            raise self._build_error(call, name, f"{name} takes one node, not a list. Put several under sequence.")
        return [bodies] if is_list and not isinstance(bodies, list) else bodies

    def _resolve_names(self, node: Node) -> Node:
        update: dict[str, Any] = {}
        for field in get_condition_fields(type(node)):
            if (condition := getattr(node, field)) is not None:
                update[field] = resolve_names(condition, self._manifest.state, self._bound_names)
        for field in get_template_fields(type(node)):
            if has_formula(template := getattr(node, field)):
                update[field] = map_formulas(template, self._resolve_formula)
        node = _map_changed_children(node, self._resolve_names)
        return node.model_copy(update=update) if update else node

    def _resolve_formula(self, expression: Expression) -> Expression:
        return self._manifest.resolve_aliases(resolve_names(expression, self._manifest.state, self._bound_names))

    def _is_callable(self, name: str) -> bool:
        return name in self._manifest.skills or name in self._library

    def _build_error(self, call: Call, name: str, message: str) -> InvalidError:
        return InvalidError(Diagnostic("wrong_type", message, self._file, call.arg_lines.get(name, call.line)))


def _map_changed_children(node: Node, transform: Callable[[Node], Node]) -> Node:
    """Apply `Node.map_children`, but copy `node` only if a child changes."""
    if not (children := node.get_children()):
        return node
    replacements = {id(child): result for child in children if (result := transform(child)) is not child}
    return node.map_children(lambda child: replacements.get(id(child), child)) if replacements else node
