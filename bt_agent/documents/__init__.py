"""YAML and JSON parsing with line numbers, schema validation, and atomic writes."""
