"""The YAML and JSON formats of a tree: parsing, serialisation and JSON Schemas."""
