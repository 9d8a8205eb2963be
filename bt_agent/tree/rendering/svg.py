"""Render a tree as SVG, with parents on the left and children from top to bottom in execution order."""

import textwrap
import unicodedata
from collections.abc import Mapping
from html import escape

from bt_agent.text import to_printable
from bt_agent.tree.nodes import Node
from bt_agent.tree.rendering.diagram import DiagramItem, build_diagram
from bt_agent.tree.rendering.labels import format_signature
from bt_agent.tree.tree import Tree
from bt_agent.tree.visitor import NodeVisitor

# Lengths are in pixels.
_MARGIN, _HORIZONTAL_GAP, _VERTICAL_GAP, _PADDING, _LINE_HEIGHT = 20, 28, 8, 10, 17
_LABEL_CHARACTER_WIDTH, _WHY_CHARACTER_WIDTH = 7.85, 6.65
_MAX_LINE_LENGTH = 72
_STYLESHEET = """
text{font:13px ui-monospace,Menlo,Consolas,'DejaVu Sans Mono',monospace;fill:#1c2430;white-space:pre}
.why{font-size:11px;fill:#566070}.title{font-weight:bold}path{fill:none;stroke:#8a94a3;stroke-width:1.4}
.call{fill:#fff;stroke:#39424f}.test{fill:#e4f6e7;stroke:#2e7d43}.all{fill:#e2edfd;stroke:#2b62b8}
.any{fill:#fdeed8;stroke:#b8690f}.wrap{fill:#efe8fb;stroke:#6f4bb5}.reactive{stroke-dasharray:5 3}
.machine{fill:#d3f0f0;stroke:#14737a}.state{fill:#eefafa;stroke:#14737a}.run{fill:#fff;stroke:#6f4bb5;stroke-width:2}
"""


def to_svg(tree: Tree, library: Mapping[str, Tree] | None = None) -> str:
    """Return the image. A tree in `library` is expanded at its first call."""
    canvas = _SvgCanvas()
    top: float = _MARGIN
    if tree.name:
        _, title_height = canvas.draw_text(format_signature(tree), tree.description, _MARGIN, top, "title")
        top += title_height + _VERTICAL_GAP
    bottom = canvas.draw_subtree(build_diagram(tree, library), _MARGIN, top)
    width, height = round(canvas.right + _MARGIN), round(bottom + _MARGIN)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}">\n'
        f'<style>{_STYLESHEET}</style>\n<rect width="100%" height="100%" fill="#fbfcfd"/>\n'
        + "\n".join((*canvas.shapes, *canvas.texts))
        + "\n</svg>\n"
    )


class _CssClassSelector(NodeVisitor[str, []]):
    """Selects the classes in `_STYLESHEET` for the box of a node."""

    def visit_call(self, node: Node) -> str:
        return "call"

    def visit_check(self, node: Node) -> str:
        return "test"

    def visit_sequence(self, node: Node) -> str:
        return "all reactive" if node.repeats_children else "all"

    def visit_fallback(self, node: Node) -> str:
        return "any reactive" if node.repeats_children else "any"

    def visit_retry(self, node: Node) -> str:
        return "wrap"

    def visit_state_machine(self, node: Node) -> str:
        return "machine"

    def visit_run(self, node: Node) -> str:
        return "run"

    visit_wait = visit_achieve = visit_call
    visit_if = visit_guard = visit_wait_until = visit_check
    visit_reactive_sequence = visit_parallel = visit_sequence
    visit_reactive_fallback = visit_race = visit_fallback
    visit_repeat = visit_timeout = visit_for_each = visit_while = visit_ensure = visit_retry
    visit_optional = visit_invert = visit_let = visit_retry


class _SvgCanvas:
    """Accumulates SVG elements. `right` is the largest x coordinate drawn."""

    def __init__(self) -> None:
        self.shapes: list[str] = []
        self.texts: list[str] = []
        self.right = 0.0

    def draw_subtree(self, item: DiagramItem, left: float, top: float) -> float:
        """Draw `item` and its descendants, and return the y coordinate of their bottom edge."""
        width, height = self.draw_text(item.prefixed_label, item.why, left + _PADDING, top + _PADDING / 2, "label")
        width, height = width + 2 * _PADDING, height + _PADDING
        box = f'x="{left:.0f}" y="{top:.0f}" width="{width:.0f}" height="{height:.0f}"'
        radius = 13 if item.kind in {"check", "wait_until"} else 4
        css_class = _CssClassSelector().visit(item.node) if item.node else "state"
        self.shapes.append(f'<rect class="{css_class}" {box} rx="{radius}"/>')
        self.right = max(self.right, left + width)
        # Children are drawn beside a narrow node and below a wide one, which limits the image to a page width.
        is_narrow = width < 200
        edge_offset = (_LINE_HEIGHT + _PADDING) / 2
        edge_start = (
            f"M{left + width:.0f} {top + edge_offset:.0f}h{_HORIZONTAL_GAP // 2}"
            if is_narrow
            else f"M{left + 16:.0f} {top + height:.0f}"
        )
        child_left = left + (width if is_narrow else 8) + _HORIZONTAL_GAP
        bottom = top - _VERTICAL_GAP if is_narrow else top + height
        for child in item.children:
            child_top = bottom + _VERTICAL_GAP
            self.shapes.append(f'<path d="{edge_start}V{child_top + edge_offset:.0f}H{child_left:.0f}"/>')
            bottom = self.draw_subtree(child, child_left, child_top)
        return max(bottom, top + height)

    def draw_text(self, label: str, caption: str, left: float, top: float, css_class: str) -> tuple[float, float]:
        """Draw `label` with `caption` below it, and return their width and height."""
        rows = [(css_class, _LABEL_CHARACTER_WIDTH, line) for line in _wrap_text(label)]
        rows += [("why", _WHY_CHARACTER_WIDTH, line) for line in _wrap_text(caption)]
        for index, (row_class, _, line) in enumerate(rows):
            position = f'x="{left:.0f}" y="{top + index * _LINE_HEIGHT + 13:.0f}"'
            self.texts.append(f'<text class="{row_class}" {position}>{escape(line, quote=False)}</text>')
        width = max((character_width * _count_columns(line) for _, character_width, line in rows), default=0)
        self.right = max(self.right, left + width)
        return width, len(rows) * _LINE_HEIGHT


def _wrap_text(text: str) -> list[str]:
    text = to_printable(text[: _MAX_LINE_LENGTH * 8]).translate({0xFFFE: None, 0xFFFF: None})
    if 0 < len(text) <= _MAX_LINE_LENGTH:
        return [text]
    return textwrap.wrap(text, _MAX_LINE_LENGTH, max_lines=6, placeholder=" …")


def _count_columns(line: str) -> int:
    return len(line) if line.isascii() else sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in line)
