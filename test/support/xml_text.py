"""Parse XML trees from text."""

from bt_agent.tree.xml.reader import XmlReader


def parse_xml(content, file=None, manifest=None):
    return XmlReader(manifest).read_tree(content, file)
