"""Trees as labels, text outlines and SVG images."""
