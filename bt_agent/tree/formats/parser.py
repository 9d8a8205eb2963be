"""Parse a YAML or JSON document into a tree, and report all its errors at once."""

from collections.abc import Container
from functools import cache
from pathlib import Path
from typing import Any, cast

from pydantic import ValidationError

from bt_agent.diagnostics import MAX_DIAGNOSTICS, Diagnostic, InvalidError, format_list, suggest_name, to_sentence
from bt_agent.documents.model import parse_model, to_diagnostics
from bt_agent.documents.reader import find_line
from bt_agent.expressions.templates import parse_template
from bt_agent.expressions.values import Reference
from bt_agent.tree.formats.flat_plan import convert_flat_plan, is_flat_plan
from bt_agent.tree.nodes import (
    KINDS,
    Call,
    MachineState,
    Node,
    SourceDocument,
    get_condition_fields,
    get_file_key,
    get_own_fields,
)
from bt_agent.tree.tree import Tree, TreeFile, TreeOutput

MAX_NODES = 100_000
MAX_DEPTH = 100

_METADATA_KEYS = ("why", "name", "every_tick")


def parse_tree(document: Any, file: str | None = None) -> Tree:
    """Parse a bare node, a library tree or a flat plan. Raises InvalidError."""
    if document is None:
        raise InvalidError(Diagnostic("syntax", "The file is empty. Write a node, such as sequence.", file, 1))
    if is_flat_plan(document):
        document = convert_flat_plan(document, file)
    if not isinstance(document, dict) or not document.keys() & {"root", "inputs", "outputs", "examples"}:
        return Tree(_NodeParser(file).parse_root(document, find_line(document, ())), file=file)
    header = parse_model(TreeFile, document, file)
    outputs = {}
    for name, output_type in header.outputs.items():
        try:
            source = parse_template(output_type.type)
        except ValueError as error:
            line = find_line(document, ("outputs", name))
            raise InvalidError(Diagnostic("syntax", f"{error}.", file, line)) from None
        is_reference = isinstance(source, Reference)
        outputs[name] = TreeOutput(source) if is_reference else TreeOutput(Reference(name), output_type)
    root = _NodeParser(file).parse_root(header.root, find_line(document, ("root",)))
    name = header.name or (Path(file).stem if file else "")
    return Tree(
        root, name, header.description, header.inputs, outputs, header.examples, file, header.memory, header.phrase
    )


def parse_call(target: str, data: dict[str, Any], file: str | None, line: int | None) -> Call:
    """Parse the node `data` as a call of `target`, whatever its key would otherwise mean. Raises InvalidError."""
    return cast("Call", _NodeParser(file, {target}).parse_root(data, line or 1))


def parse_bodies(document: Any, file: str | None, line: int | None, path: str) -> Node | list[Node]:
    """Parse an argument of the type `node`, or a list of them. `$body` passes a subtree on. Raises InvalidError."""

    def parse_body(data: Any, body_path: str) -> Node:
        is_selector = isinstance(data, str) and data.startswith("$")
        return _NodeParser(file).parse_root({"run": data} if is_selector else data, line or 1, body_path)

    if isinstance(document, list):
        return [parse_body(item, f"{path}[{index}]") for index, item in enumerate(document)]
    return parse_body(document, path)


class _NodeParser:
    """A recursive parser that continues after an error. An invalid node is parsed as None."""

    def __init__(self, file: str | None, shadowed_kinds: Container[str] = ()) -> None:
        self._file, self._shadowed_kinds = file, shadowed_kinds
        self._diagnostics: list[Diagnostic] = []
        self._node_count = 0

    def parse_root(self, data: Any, line: int, path: str = "") -> Node:
        node = self._parse_node(data, line, path, 1)
        if node is None or self._diagnostics:
            raise InvalidError(*self._diagnostics)
        return node

    def _parse_node(self, data: Any, line: int, parent_path: str, depth: int) -> Node | None:
        line = getattr(data, "line", line)
        self._node_count += 1
        if self._node_count > MAX_NODES or depth > MAX_DEPTH:
            raise InvalidError(Diagnostic("too_large", f"The tree {format_exceeded_limit(depth)}", self._file, line))
        if not isinstance(data, dict):
            fix_hint = f"To call it, write {data}: {{}}." if isinstance(data, str) else "Put several under sequence."
            self._add_error(f"A node is a mapping with one key that says what it is. {fix_hint}", line, parent_path)
            return None
        keys = [key for key in data if key != "as" and key not in _METADATA_KEYS]
        if len(keys) != 1:
            cause = f"A node has one key besides as, why and name; this has {format_list(keys) if keys else 'none'}."
            fix_hint = "Indent arguments under their skill, and start each step with a dash."
            self._add_error(f"{cause} {fix_hint}", line, parent_path)
            return None
        key = keys[0]
        path = f"{parent_path}.{key}" if parent_path else str(key)
        node_class = Call if key in self._shadowed_kinds else KINDS.get(key, Call)
        error_count = len(self._diagnostics)
        node = self._parse_as(node_class, key, data, line, path, depth)
        if not node_class.is_shadowable:
            return node
        if node or not _is_argument_mapping(node_class, data[key]):
            return node and node.model_copy(update={"source": SourceDocument(data)})
        errors = tuple(self._diagnostics[error_count:])
        if call := _NodeParser(self._file)._parse_as(Call, key, data, line, path, depth):
            del self._diagnostics[error_count:]
        return call and call.model_copy(update={"syntax_errors": errors})

    def _parse_as(
        self, node_class: type[Node], key: str, data: dict[str, Any], line: int, path: str, depth: int
    ) -> Node | None:
        try:
            if node_class is Call:
                fields = self._parse_call(key, data, line, path, depth)
            else:
                fields = self._parse_control(node_class, data, line, path, depth)
            metadata = {name: data[name] for name in _METADATA_KEYS if name in data}
            return node_class(line=line, **metadata, **fields) if fields else None
        except ValidationError as error:
            for details, diagnostic in zip(error.errors(), to_diagnostics(error, None, None), strict=False):
                location = [get_file_key(node_class, str(field)) for field in details["loc"][:1]]
                self._add_error(diagnostic.message, max(line, find_line(data, (key, *location))), path)
        except ValueError as error:
            self._add_error(to_sentence(str(error)), line, path)
        return None

    def _parse_control(
        self, node_class: type[Node], data: dict[str, Any], line: int, path: str, depth: int
    ) -> dict[str, Any] | None:
        """Return the field values of a control node, or None if a child is invalid."""
        if "as" in data:
            raise ValueError(f"{node_class.kind} has no outputs to name. Move as to the call that gives them")
        body = data[node_class.kind]
        if node_class.short_form_field == "children":
            if not isinstance(body, list) or not body:
                raise ValueError(f"{node_class.kind} takes a list of one or more nodes, each starting with a dash")
            lines = getattr(body, "lines", None) or [line] * len(body)
            children = [
                self._parse_node(item, lines[index], f"{path}[{index}]", depth + 1) for index, item in enumerate(body)
            ]
            return {"children": children} if all(children) else None
        fields: dict[str, Any] = {}
        for field, value in _parse_body(node_class, body).items():
            if field in node_class.child_fields:
                segment = "" if node_class.short_form_field else f".{get_file_key(node_class, field)}"
                fields[field] = self._parse_node(value, line, path + segment, depth + 1)
            elif field == "states":
                fields[field] = self._parse_states(value, line, path, depth)
                if fields[field] is None:
                    return None
            else:
                fields[field] = value if field in get_condition_fields(node_class) else parse_template(value)
        return None if any(fields.get(field, True) is None for field in node_class.child_fields) else fields

    def _parse_states(self, body: Any, line: int, path: str, depth: int) -> dict[str, MachineState] | None:
        if not isinstance(body, dict):
            raise ValueError("states takes a mapping from each state's name to {do, on_success, on_failure}")
        for name, state in body.items():
            if not isinstance(state, dict) or "do" not in state or state.keys() - MachineState._fields:
                raise ValueError(f"The state {name} takes a mapping with do, and optionally on_success and on_failure")
        nodes = {name: self._parse_node(state["do"], line, f"{path}.{name}", depth + 1) for name, state in body.items()}
        states = {name: MachineState(**body[name] | {"do": node}) for name, node in nodes.items()}
        return states if all(nodes.values()) else None

    def _parse_call(self, target: str, data: dict[str, Any], line: int, path: str, depth: int) -> dict[str, Any] | None:
        """Return the field values of a `Call`. Until it is linked, only the shape of an argument makes it a node."""
        arguments, bind = _check_call(target, data)
        documents = {name: value for name, value in arguments.items() if _is_node_shaped(value)}
        args: dict[str, Any] = {}
        bodies: dict[str, Any] = {}
        for name, value in arguments.items():
            try:
                args[name] = parse_template(value)
            except ValueError:
                if name not in documents:
                    raise
            if name in args and not (name in documents and _has_subtree(value)):
                continue
            error_count, items = len(self._diagnostics), value if isinstance(value, list) else [value]
            nodes = [self._parse_node(item, line, f"{path}.{name}", depth + 1) for item in items]
            if all(nodes):
                args.pop(name, None)
                bodies[name] = nodes if isinstance(value, list) else nodes[0]
            elif name in args:  # It is valid as a value. If the input takes a node, the linker reports the errors.
                del self._diagnostics[error_count:]
            else:
                return None
        fields = {"target": target, "args": args, "bind": bind, "arg_lines": getattr(arguments, "lines", {})}
        return fields | {"bodies": bodies, "documents": documents} if documents else fields

    def _add_error(self, message: str, line: int, path: str) -> None:
        self._diagnostics.append(Diagnostic("syntax", message, self._file, line, path or None))
        if len(self._diagnostics) >= MAX_DIAGNOSTICS:
            raise InvalidError(*self._diagnostics)


def format_exceeded_limit(depth: int) -> str:
    """Return the end of the `too_large` message for a tree that exceeds `MAX_DEPTH` at `depth`, or else `MAX_NODES`."""
    limit = f"depth of {MAX_DEPTH}" if depth > MAX_DEPTH else f"of {MAX_NODES:,} nodes"
    return f"exceeds the maximum {limit}. Split it into several trees."


def _is_argument_mapping(node_class: type[Node], body: Any) -> bool:
    """Return whether the body of a shadowable node could be the arguments of a skill instead."""
    return body is None or (isinstance(body, dict) and not _has_children(node_class, body))


def _has_children(node_class: type[Node], body: Any) -> bool:
    """Return whether the mapping `body` has the `do`, `then` or `states` of `node_class`."""
    keys = _get_fields_by_key(node_class).keys() & {"do", "then", "states"}
    return isinstance(body, dict) and any(isinstance(body.get(key), dict) for key in keys)


def _is_node_shaped(value: Any) -> bool:
    items = value if isinstance(value, list) else [value]
    return bool(items) and all(
        isinstance(item, dict) and len(item.keys() - {"as", *_METADATA_KEYS}) == 1 for item in items
    )


def _has_subtree(value: Any) -> bool:
    """Return whether the node-shaped `value` has a composite or a node with children, as few values do."""
    return any(
        key in KINDS
        and (
            isinstance(body, list) and _is_node_shaped(body)
            if KINDS[key].short_form_field
            else _has_children(KINDS[key], body)
        )
        for item in (value if isinstance(value, list) else [value])
        for key, body in item.items()
    )


def _check_call(target: str, data: dict[str, Any]) -> tuple[dict[str, Any], Any]:
    """Return the unparsed arguments of a call, and its `as`."""
    args, bind = data[target], data.get("as")
    if args is not None and not isinstance(args, dict):
        fix_hint = f" If it is a node, {suggest_name(target, KINDS)}" if isinstance(args, list) else ""
        actual = f", not {args[:60]!r}" if isinstance(args, str) else ""  # repr shows a no-break space as \xa0.
        example = f"as in {target}: {{value: 1}}"
        raise ValueError(f"The arguments of {target} must be a mapping, {example}{actual}.{fix_hint}")
    for name in bind.values() if isinstance(bind, dict) else () if bind is None else (bind,):
        if not (isinstance(name, str) and name.isidentifier()):
            raise ValueError(f"as takes a name with no $, as in as: cup or as: {{object_id: cup}}, not {name!r}")
    return args or {}, bind


def _parse_body(node_class: type[Node], body: Any) -> dict[str, Any]:
    """Return the unparsed values in `body` by field name. Raises ValueError for an unknown or missing key."""
    if node_class.short_form_field:
        return {node_class.short_form_field: body}
    fields = _get_fields_by_key(node_class)
    if not isinstance(body, dict):
        raise ValueError(f"{node_class.kind} takes a mapping with {format_list(fields)}")
    for key in body:
        if key not in fields:
            raise ValueError(f"Unknown key {key} in {node_class.kind}; {suggest_name(key, fields)}")
    for key, field in fields.items():
        if key not in body and node_class.model_fields[field].is_required():
            raise ValueError(f"{node_class.kind} needs the key {key}. Add it")
    return {fields[key]: value for key, value in body.items()}


@cache
def _get_fields_by_key(node_class: type[Node]) -> dict[str, str]:
    return {get_file_key(node_class, field): field for field in get_own_fields(node_class)}
