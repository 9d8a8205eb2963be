"""Turn a natural-language goal into a validated tree. This package cannot import a robot back end."""
