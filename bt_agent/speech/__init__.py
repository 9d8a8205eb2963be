"""English for operators, generated from the manifest with no model: steps, conditions and the causes of failures."""
