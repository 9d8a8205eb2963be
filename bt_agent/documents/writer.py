"""Serialise data as YAML that round-trips through both YAML 1.2 and YAML 1.1 parsers."""

from typing import Any

import yaml

from bt_agent.documents.reader import parse_plain_scalar


class _YamlDumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_string(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    style = None if isinstance(parse_plain_scalar(text), str) else "'"
    if "\x85" in text:  # A parser folds an unescaped U+0085 (next line) into a space.
        style = '"'
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_YamlDumper.add_representer(str, _represent_string)
_YamlDumper.add_multi_representer(float, yaml.SafeDumper.represent_float)
_YamlDumper.add_multi_representer(dict, yaml.SafeDumper.represent_dict)
_YamlDumper.add_multi_representer(list, yaml.SafeDumper.represent_list)


def to_yaml_line(data: Any, *, allow_unicode: bool = False) -> str:
    """Serialise `data` as one line of flow-style YAML."""
    return yaml.dump(
        data, Dumper=_YamlDumper, sort_keys=False, default_flow_style=True, width=2**30, allow_unicode=allow_unicode
    ).strip()


def to_yaml(data: Any) -> str:
    """Serialise `data` as YAML, preserving key order."""
    return yaml.dump(data, Dumper=_YamlDumper, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120)
