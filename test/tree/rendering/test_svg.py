"""SVG rendering of trees."""

from itertools import combinations

from lxml import etree

from bt_agent.bundled import get_bundled_directory
from bt_agent.tree.files import load_tree
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.rendering.svg import to_svg


def test_to_svg_draws_one_disjoint_box_per_node_inside_the_image():
    tree = load_tree(get_bundled_directory("trees") / "tabletop/grasp.yaml")
    svg = etree.fromstring(to_svg(tree))
    rects = svg.findall("{*}rect[@class]")
    boxes = [[float(rect.get(key)) for key in ("x", "y", "width", "height")] for rect in rects]
    assert len(boxes) == len(list(tree.root.walk_subtree()))
    assert all(x + w < float(svg.get("width")) and y + h < float(svg.get("height")) for x, y, w, h in boxes)
    for a, b in combinations(boxes, 2):
        assert any(a[axis] + a[axis + 2] < b[axis] or b[axis] + b[axis + 2] < a[axis] for axis in (0, 1))


def test_to_svg_with_markup_and_control_characters_escapes_them():
    svg = etree.fromstring(to_svg(parse_tree({"say": {"words": "</text><b>&"}, "why": "\x1b[2J\uffff"})))
    assert [text.text for text in svg.iter("{*}text")] == ["say(words='</text><b>&')", "\\x1b[2J"]
