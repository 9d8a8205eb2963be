"""Warn about text such as `Thanks, $reply.name`, which is sent as written but was probably meant as a formula."""

import re
from collections import ChainMap
from collections.abc import Iterator
from typing import Any

from bt_agent.diagnostics import Diagnostic
from bt_agent.expressions.syntax import Constant, Interpolation
from bt_agent.expressions.templates import Formula
from bt_agent.expressions.values import Template
from bt_agent.safety.analysis.collector import DiagnosticCollector
from bt_agent.safety.analysis.ir import IRNode
from bt_agent.safety.analysis.symbol_table import SymbolTable

_PATH = r"(?P<path>(?P<name>[^\W\d]\w*)(?:\.\w+)*)"
# A leading `$`, and one before `{`, come from an escape.
_NAMED_PATTERNS = (re.compile(rf"(?<=[^$])\${_PATH}"), re.compile(rf"(?<!\$)\{{\s*{_PATH}\s*\}}"))
_EMPTY_PATTERN = re.compile(r"(?<=\w )\{\}|^\{\}(?= \w)")


def check_text(node: IRNode, values: dict[str, Template], symbols: SymbolTable, warnings: DiagnosticCollector) -> None:
    for label, template in values.items():
        for text in _iter_texts(template):
            if ("$" in text or "{" in text) and (message := _explain_text(text, symbols)):
                warnings.add_diagnostic(
                    node, Diagnostic("literal_placeholder", message, path=label, severity="warning")
                )


def _explain_text(text: str, symbols: SymbolTable) -> str | None:
    names = ChainMap[str, Any](symbols.types, symbols.summary.definitions)
    for match in (match for pattern in _NAMED_PATTERNS for match in pattern.finditer(text)):
        if match["name"] in names:
            prefix = "$" if match["name"] in symbols.manifest.state else ""
            return f"{match[0]} in this text is not replaced by its value. Write ${{{prefix}{match['path']}}}."
    if names and _EMPTY_PATTERN.search(text):
        return f"{{}} in this text is not replaced by a value. Write a formula, such as ${{{min(names)}}}."
    return None


def _iter_texts(template: Template) -> Iterator[str]:
    if isinstance(template, str):
        yield template
    elif isinstance(template, (dict, list)):
        for item in template.values() if isinstance(template, dict) else template:
            yield from _iter_texts(item)
    elif isinstance(template, Formula) and isinstance(template.expression, Interpolation):
        yield "".join(str(part.value) if isinstance(part, Constant) else "_" for part in template.expression.parts)
