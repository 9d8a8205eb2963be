"""Edit YAML or JSON text in place, so that its comments, order and layout stay."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from bt_agent.diagnostics import Diagnostic, InvalidError
from bt_agent.documents.reader import parse_document
from bt_agent.documents.writer import to_yaml_line

# The start index, the end index and the replacement of a span of text.
type _Edit = tuple[int, int, str]


def update_document(content: bytes, data: Any, path: Path) -> bytes:
    """Return `content`, from `path`, with the fewest changes that make it parse as `data`. Raises InvalidError."""
    with suppress(UnicodeError, yaml.YAMLError, InvalidError):
        text, is_json = content.decode("utf-8-sig"), path.suffix.lower() == ".json"
        editor = _TextEditor(text, partial(json.dumps, ensure_ascii=False) if is_json else _format_yaml)
        if (previous := parse_document(text)) is None:
            entries = [editor.format_value(data)] if is_json else editor.format_entries(data, is_flow=False)
            text = editor.newline.join([*text.splitlines(), *entries, ""])
        else:
            edits = editor.find_edits(yaml.compose(text, yaml.CSafeLoader), previous, data)
            for start, end, replacement in reversed(list(edits)):
                text = text[:start] + replacement + text[end:]
        if parse_document(text) == data:
            return text.encode()
    message = "The file cannot be edited in place. Save it as UTF-8, with no anchor or alias in the entry to change."
    raise InvalidError(Diagnostic("syntax", message, str(path)))


def _format_yaml(value: Any) -> str:
    return to_yaml_line([value], allow_unicode=True)[1:-1]


class _TextEditor:
    def __init__(self, text: str, format_value: Callable[[Any], str]) -> None:
        self._text, self.format_value = text, format_value
        self.newline = "\r\n" if "\r\n" in text else "\n"

    def find_edits(self, node: Any, old: Any, new: Any) -> Iterator[_Edit]:
        """Yield the edits, in order, that change the value of `node` from `old` to `new`."""
        if old == new:
            return
        if isinstance(old, dict) and isinstance(new, dict) and old and old.keys() <= new.keys():
            for key, child in node.value:
                yield from self.find_edits(child, old.get(key.value), new.get(key.value))
            yield from self._append_entries(node, {key: value for key, value in new.items() if key not in old})
        elif isinstance(old, list) and isinstance(new, list) and 0 < len(old) <= len(new):
            for child, old_item, new_item in zip(node.value, old, new, strict=False):
                yield from self.find_edits(child, old_item, new_item)
            yield from self._append_entries(node, new[len(old) :])
        else:
            start, end = node.start_mark.index, self._find_end(node)
            yield start, end, " " * (start == end) + self.format_value(new)

    def format_entries(self, entries: Any, *, is_flow: bool) -> list[str]:
        if isinstance(entries, dict):
            return [f"{self.format_value(key)}: {self.format_value(value)}" for key, value in entries.items()]
        return [("" if is_flow else "- ") + self.format_value(item) for item in entries]

    def _append_entries(self, node: Any, entries: Any) -> Iterator[_Edit]:
        first, last = node.value[0], node.value[-1]
        if isinstance(node, yaml.MappingNode):
            first, last = first[0], last[1]
        column = (first if node.flow_style or isinstance(node, yaml.MappingNode) else node).start_mark.column
        separator, end = self.newline + " " * column, self._find_end(last if node.flow_style else node)
        if node.flow_style:
            separator = "," + (" " if first.start_mark.line == node.start_mark.line else separator)
        yield end, end, "".join(separator + entry for entry in self.format_entries(entries, is_flow=node.flow_style))

    def _find_end(self, node: Any) -> int:
        """Return the index after `node`. The parser's mark of a block also covers the comment lines that follow it."""
        if isinstance(node, yaml.ScalarNode) or node.flow_style:
            return int(node.end_mark.index)
        lines = self._text[: node.end_mark.index].splitlines(keepends=True)
        while lines[-1].lstrip()[:1] in {"", "#"}:
            lines.pop()
        return len("".join(lines).rstrip("\r\n"))
