"""Parse the `KEY=VALUE` options of a model."""

import json
from collections.abc import Iterable
from typing import Any


def parse_model_options(texts: Iterable[str]) -> dict[str, Any]:
    """Return the values by key. A value is JSON, or else a string. Raises ValueError, which quotes no value."""
    options: dict[str, Any] = {}
    for position, text in enumerate(texts, 1):
        key, equals, value = text.partition("=")
        if not (equals and key.isidentifier()):
            raise ValueError(f"option {position} is not KEY=VALUE, such as temperature=0")
        if key in options:
            raise ValueError(f"{key} is given twice")
        try:
            options[key] = json.loads(value)
        except ValueError:
            options[key] = value
    return options
