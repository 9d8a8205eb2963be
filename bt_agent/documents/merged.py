"""Documents that are merged from several files, in which each value keeps its file, path and line."""

from dataclasses import dataclass
from typing import Any

from bt_agent.documents.reader import LocatedDict, LocatedList

_Location = tuple[str | int, ...]


@dataclass(frozen=True, slots=True)
class SourceValue:
    """A value with its position in `file`. `is_blank` is whether its key was written with no value."""

    value: Any
    file: str | None
    location: _Location = ()
    line: int = 1
    is_blank: bool = False

    def get_child(self, segment: Any) -> "SourceValue":
        """Return the item at the key or index `segment`."""
        container = self.value
        if isinstance(container, MergedDict | MergedList):
            source: SourceValue = container.sources[segment]
            return source
        is_blank = isinstance(container, LocatedDict) and segment in container.blank_keys
        line = container.lines[segment] if isinstance(container, LocatedDict | LocatedList) else self.line
        return SourceValue(container[segment], self.file, (*self.location, segment), line, is_blank)

    def get_children(self) -> dict[Any, "SourceValue"]:
        """Return the items by key or index. A scalar has none."""
        return {segment: self.get_child(segment) for segment in _list_segments(self.value)}


class MergedDict(LocatedDict):
    """A mapping of values from several files."""

    __slots__ = ("sources",)

    def __init__(self, sources: dict[str, SourceValue]) -> None:
        super().__init__(1)
        self.sources = sources
        self.update({key: source.value for key, source in sources.items()})
        self.lines = {key: source.line for key, source in sources.items()}
        self.blank_keys = [key for key, source in sources.items() if source.is_blank]


class MergedList(LocatedList):
    """A list of values from several files."""

    __slots__ = ("sources",)

    def __init__(self, sources: list[SourceValue]) -> None:
        super().__init__()
        self.sources = sources
        self.extend(source.value for source in sources)
        self.lines = [source.line for source in sources]


def find_origin(document: Any, location: _Location, file: str | None) -> tuple[str | None, _Location]:
    """Return the file that has the value at `location` in `document`, and its location there."""
    source = SourceValue(document, file)
    for index, segment in enumerate(location):
        if segment not in _list_segments(source.value):
            return source.file, source.location + location[index:]
        source = source.get_child(segment)
    return source.file, source.location


def _list_segments(value: Any) -> Any:
    return range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ()
