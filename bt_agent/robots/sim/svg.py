"""Render a world's top-down view as SVG."""

from collections.abc import Iterable
from dataclasses import dataclass
from html import escape
from typing import Any

WIDTH = 900
MARGIN = 40


@dataclass(frozen=True, slots=True)
class SvgShape:
    """A shapely polygon in metres, a label centred at `label_position`, or both."""

    outline: Any
    color: str
    label: str = ""
    label_position: tuple[float, float] = (0, 0)


def render_svg(shapes: Iterable[SvgShape], width: int = WIDTH) -> str:
    """Draw `shapes` in order, then their labels. x runs to the right and y upwards."""
    shapes = list(shapes)
    min_xs, min_ys, max_xs, max_ys = zip(*(shape.outline.bounds for shape in shapes if shape.outline), strict=True)
    min_x, max_y = min(min_xs), max(max_ys)
    scale = (width - 2 * MARGIN) / (max(max_xs) - min_x)
    height = (max_y - min(min_ys)) * scale + 2 * MARGIN

    def to_pixel(x: float, y: float) -> tuple[int, int]:
        return round(MARGIN + (x - min_x) * scale), round(MARGIN + (max_y - y) * scale)

    polygons, labels = [], []
    for shape in shapes:
        if shape.outline:
            points = " ".join("{},{}".format(*to_pixel(x, y)) for x, y, *_ in shape.outline.exterior.coords)
            polygons.append(f'<polygon points="{points}" fill="{shape.color}" stroke="#555"/>')
        if shape.label:
            x, y = to_pixel(*shape.label_position)
            labels.append(f'<text x="{x}" y="{y}">{escape(shape.label)}</text>')
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height:.0f}"'
    style = 'font-family="sans-serif" font-size="13" text-anchor="middle">'
    return "\n".join(
        [f"{head} {style}", '<rect width="100%" height="100%" fill="white"/>', *polygons, *labels, "</svg>\n"]
    )
