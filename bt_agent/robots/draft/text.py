"""The names and the YAML text of a draft."""

import re
from collections.abc import Mapping, Sequence

from bt_agent.expressions.values import Value


def allocate_name(parts: Sequence[str], used_names: set[str], use_full_name: bool = False) -> str:
    """Reserve the shortest suffix of a ROS name that is not in `used_names`."""
    words = [re.sub(r"\W|^(?=\d)", "_", part) for part in parts if part]
    names = ["_".join(words[-count:]) for count in range(len(words) if use_full_name else 1, len(words) + 1)]
    names += [f"do_{names[0]}"] + [f"{names[0]}_{number}" for number in range(2, len(used_names) + 3)]
    name = next(name for name in names if name not in used_names)
    used_names.add(name)
    return name


def format_flow_yaml(value: Value) -> str:
    """Format `value` on one line, with None as a blank. Text is written as it is, so it brings its own quotes."""
    if isinstance(value, Mapping):
        short = value.keys() == {"type"} and isinstance(value["type"], str)
        return (
            value["type"]
            if short
            else "{" + ", ".join(f"{key}: {format_flow_yaml(part)}" for key, part in value.items()) + "}"
        )
    return "" if value is None else str(value)
