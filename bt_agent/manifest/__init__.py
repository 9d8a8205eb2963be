"""The manifest, which declares what a robot may do: skills, state, zones, rules and limits."""
