"""Parse and sanitise JSON that is exchanged with other programs."""

import json
from collections import Counter
from dataclasses import asdict, is_dataclass
from typing import Any


class DuplicateKeyError(ValueError):
    """An object has a duplicate key. `json.loads` would keep the last, silently dropping a step or an argument."""


def parse_json(text: str | bytes | bytearray) -> Any:
    """Parse `text`, rejecting duplicate keys. Raises ValueError or RecursionError."""
    return json.loads(text, object_pairs_hook=_build_object)


def to_json_safe(data: Any) -> Any:
    """Convert `data` to values that UTF-8 JSON can represent. NaN and infinity become null."""
    text = json.dumps(data, ensure_ascii=False, default=_to_serialisable).encode(errors="replace")
    return json.loads(text, parse_constant=lambda _: None)


def _build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise DuplicateKeyError(f"The key {key[:100]!r} is given twice in one object. Keep one.")
    return mapping


def _to_serialisable(value: Any) -> Any:
    return asdict(value) if is_dataclass(value) and not isinstance(value, type) else str(value)
