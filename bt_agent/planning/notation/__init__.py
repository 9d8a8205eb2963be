"""The two notations for a model's plan: Python-like calls under a grammar, and JSON under a schema."""
