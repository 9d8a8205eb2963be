"""Parse YAML or JSON into dicts and lists that carry line numbers.

Scalars follow YAML 1.2: `on` and `no` are strings, `1e-3` is a float and `010` is ten.
"""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NoReturn

import yaml

from bt_agent.diagnostics import Diagnostic, DiagnosticCode, InvalidError, UnreadableFileError

MAX_BYTES = 32 * 2**20
MAX_DEPTH = 220
MAX_VALUES = 2_000_000
_CHARACTERS_PER_VALUE = 32  # A long string counts as several values, since aliases multiply it too.
_VALUE_INDICATORS = (b",", b":", b"- ", b"[")  # Each precedes a value; counting is faster than parsing.

_SIZE_MESSAGE = f"There are over {MAX_VALUES:,} values, counting aliases. Split the file."
_TOTAL_SIZE_MESSAGE = f"With the files before it, this one has over {MAX_VALUES:,} values. Remove some."
_DEPTH_MESSAGE = f"The data is nested more than {MAX_DEPTH} deep. Flatten it."
_QUOTED = rb"""'[^'\n]*+'|"[^"\n]*+\""""
# A line on which `${` follows a bracket, both outside quotes.
_UNQUOTED_FORMULA = rb"""^(?:[^"'\n\[{]|%b)*+[\[{](?:[^"'\n$]|\$(?!\{)|%b)*+\$\{""" % (_QUOTED, _QUOTED)
# Fix hints by a pattern in the lines before a syntax error. The last pattern always matches.
_FIX_HINTS = {
    rb"^```": "Remove the Markdown fence (```) lines.",
    rb"\xc2\xa0": "There is a no-break space here, as in text copied from a web page. Type a plain space.",
    rb"^\s*/[/*]": "Remove the // comment, or start it with #.",
    rb"^ *\t": "Indent with spaces, not tabs.",
    _UNQUOTED_FORMULA: 'Inside { } or [ ], put a formula in double quotes, as in {value: "${count + 1}"}.',
    rb"": "Check the indentation, close each bracket and quote, and put text with [ ] { } : , # % in straight quotes.",
}
_KEYWORD_VALUES = {"": None, "~": None} | {
    spelling: value
    for keyword, value in {"null": None, "true": True, "false": False}.items()
    for spelling in (keyword, keyword.title(), keyword.upper())
}
_INTEGER = re.compile(r"[-+]?[0-9]{1,30}")
_HEX_OR_OCTAL = re.compile(r"0x[0-9a-fA-F]{1,30}|0o[0-7]{1,30}")
_FLOAT = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|nan)", re.IGNORECASE)
# JSON escapes a character beyond U+FFFF as a surrogate pair, which YAML does not accept.
_ESCAPED_SURROGATE_PAIR = re.compile(rb"\\\\|\\u(d[89ab][0-9a-f]{2})\\u(d[c-f][0-9a-f]{2})", re.IGNORECASE)


class LocatedDict(dict[str, Any]):
    """A mapping with the line number of each key, and the keys that have no value."""

    __slots__ = ("blank_keys", "known_keys", "line", "lines")

    def __init__(self, line: int) -> None:
        self.line = line
        self.lines: dict[str, int] = {}
        self.blank_keys: list[str] = []
        self.known_keys: Sequence[str] = ()  # Set by the validating model, for fix hints.


class LocatedList(list[Any]):
    """A list with the line number of each item."""

    __slots__ = ("lines",)

    def __init__(self) -> None:
        self.lines: list[int] = []


@dataclass(slots=True)
class ValueCounter:
    """The number of values read from several files that share `MAX_VALUES`."""

    count: int = 0


def is_file(path: Path) -> bool:
    """Like `Path.is_file`, which before Python 3.14 raises on a long name or an unreadable directory."""
    return os.path.isfile(path)  # noqa: PTH113


def read_bytes(path: Path) -> bytes:
    """Read the file at `path`, which may have at most `MAX_BYTES`."""
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:  # A NUL in `path` is a ValueError.
        message = f"Cannot read the file: {getattr(error, 'strerror', error)}. Check the path."
        raise UnreadableFileError(Diagnostic("syntax", message, str(path))) from None
    if len(content) > MAX_BYTES:
        raise InvalidError(Diagnostic("too_large", f"The file is over {MAX_BYTES >> 20} MiB. Split it.", str(path)))
    return content


def read_document(path: Path, counter: ValueCounter | None = None) -> Any:
    """Read and parse the YAML or JSON file at `path`."""
    return parse_document(to_yaml_bytes(read_bytes(path), path), str(path), counter)


def to_yaml_bytes(content: bytes, path: Path) -> bytes:
    """Return the `content` of `path` without the escapes that JSON has and YAML lacks."""
    return _ESCAPED_SURROGATE_PAIR.sub(_decode_surrogate_pair, content) if path.suffix.lower() == ".json" else content


def parse_document(content: bytes | str, file: str | None = None, counter: ValueCounter | None = None) -> Any:
    """Parse YAML or JSON text. Return None for an empty document."""
    content = content.encode(errors="replace") if isinstance(content, str) else content
    if any(content.count(indicator) > MAX_VALUES for indicator in _VALUE_INDICATORS):
        raise InvalidError(Diagnostic("too_large", _SIZE_MESSAGE, file))
    try:
        return _DocumentBuilder(yaml.parse(content, yaml.CSafeLoader), file, counter or ValueCounter()).build_document()
    except yaml.MarkedYAMLError as error:
        line = min(error.problem_mark.line + 1, len(content.splitlines())) if error.problem_mark else None
        if "nesting depth" in str(error.problem):  # libyaml looks ahead, so it may reach its own limit first.
            raise InvalidError(Diagnostic("too_large", _DEPTH_MESSAGE, file, line)) from None
        context = f" {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
        first_line = min(error.context_mark.line if error.context_mark else line or 1, (line or 1) - 3)
        excerpt = b"\n".join(content.splitlines()[max(first_line, 0) : line])
        fix_hint = next(hint for pattern, hint in _FIX_HINTS.items() if re.search(pattern, excerpt, re.MULTILINE))
        message = f"Not valid YAML or JSON: {error.problem}{context}. {fix_hint}"
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        message = f"Not readable as text: {error.reason}. Save the file as UTF-8."
    raise InvalidError(Diagnostic("syntax", message, file, line))


def find_line(document: Any, location: Sequence[str | int]) -> int:
    """Return the line number of the longest prefix of `location` that exists in `document`."""
    line = document.line if isinstance(document, LocatedDict) else 1
    for segment in location:
        keys = (
            range(len(document))
            if isinstance(document, LocatedList)
            else document
            if isinstance(document, LocatedDict)
            else ()
        )
        if segment in keys:
            line, document = document.lines[segment], document[segment]
    return line


@lru_cache(maxsize=4096)
def parse_plain_scalar(text: str) -> Any:
    """Return the value of an unquoted YAML 1.2 scalar."""
    if text in _KEYWORD_VALUES:
        return _KEYWORD_VALUES[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    if _HEX_OR_OCTAL.fullmatch(text):
        return int(text, 0)
    if _FLOAT.fullmatch(text):
        return float(text)
    return float(text.replace(".", "")) if _NOT_FINITE.fullmatch(text) else text


def _get_line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _decode_surrogate_pair(match: re.Match[bytes]) -> bytes:
    return bytes.fromhex((match[1] + match[2]).decode()).decode("utf-16-be").encode() if match[1] else match[0]


class _DocumentBuilder:
    """Builds a document from libyaml's events. An alias counts as the full size and depth of its anchor."""

    def __init__(self, events: Iterator[Any], file: str | None, counter: ValueCounter) -> None:
        self._events = events
        self._file = file
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._counter, self._value_count = counter, counter.count
        self._max_depth = 0

    def build_document(self) -> Any:
        document = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent) and (value := self._build_value(event, 0)) is not None:
                if document is not None:
                    self._raise_error(event, "A second document starts here. Keep one to a file.")
                document = value
        self._counter.count = self._value_count
        return document

    def _build_value(self, event: Any, depth: int) -> Any:
        event_type = type(event)
        if event_type is yaml.AliasEvent:
            if event.anchor not in self._anchors:
                self._raise_error(event, f"The alias *{event.anchor} has no finished anchor &{event.anchor} above it.")
            value, size, height = self._anchors[event.anchor]
            self._count_values(event, size, depth + height)
            return value
        if event.tag and event.tag != "tag:yaml.org,2002:str":
            self._raise_error(event, f"The tag {event.tag} is not supported. Remove it, or put the text in quotes.")
        start_count, outer_max_depth, self._max_depth = self._value_count, self._max_depth, 0
        size = 1 + len(event.value) // _CHARACTERS_PER_VALUE if event_type is yaml.ScalarEvent else 1
        self._count_values(event, size, depth)
        if event_type is yaml.ScalarEvent:
            value = event.value if event.style or event.tag else parse_plain_scalar(event.value)
        elif event_type is yaml.MappingStartEvent:
            value = self._build_dict(event, depth + 1)
        else:
            value = self._build_list(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._value_count - start_count, self._max_depth - depth
        self._max_depth = max(self._max_depth, outer_max_depth)
        return value

    def _build_list(self, depth: int) -> LocatedList:
        items = LocatedList()
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            items.lines.append(_get_line(event))
            items.append(self._build_value(event, depth))
        return items

    def _build_dict(self, start: Any, depth: int) -> LocatedDict:
        mapping = LocatedDict(_get_line(start))
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            if type(event) is not yaml.ScalarEvent:
                self._raise_error(event, "A key must be plain text. Put it in quotes.")
            key = event.value
            if key in mapping:
                self._raise_error(
                    event, f"The key {key} is repeated; it is also on line {mapping.lines[key]}. Keep one."
                )
            mapping.lines[key] = _get_line(event)
            mapping[key] = self._build_value(value_event := next(self._events), depth)
            if mapping[key] is None and getattr(value_event, "value", None) == "":
                mapping.blank_keys.append(key)
                if start.flow_style and key.isdecimal():
                    self._raise_error(
                        event, f"A comma before {key} splits a number in two. Write decimals with a point."
                    )
        if "<<" in mapping:
            self._merge_keys(start, mapping, mapping.pop("<<"))
        return mapping

    def _merge_keys(self, start: Any, mapping: LocatedDict, sources: Any) -> None:
        for source in sources if isinstance(sources, list) else [sources]:
            if not isinstance(source, LocatedDict):
                self._raise_error(start, "<< merges mappings only. Give it an alias of a mapping.")
            mapping.blank_keys += [key for key in source.blank_keys if key not in mapping]
            for key, value in source.items():
                mapping.setdefault(key, value)
                mapping.lines.setdefault(key, source.lines[key])

    def _count_values(self, event: Any, value_count: int, depth: int) -> None:
        self._value_count += value_count
        self._max_depth = max(self._max_depth, depth)
        if depth > MAX_DEPTH:
            self._raise_error(event, _DEPTH_MESSAGE, "too_large")
        if self._value_count > MAX_VALUES:
            self._raise_error(event, _TOTAL_SIZE_MESSAGE if self._counter.count else _SIZE_MESSAGE, "too_large")

    def _raise_error(self, event: Any, message: str, code: DiagnosticCode = "syntax") -> NoReturn:
        raise InvalidError(Diagnostic(code, message, self._file, _get_line(event)))
