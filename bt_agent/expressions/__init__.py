"""The expression language: its syntax tree, parser and evaluation, and values with their types and units."""
