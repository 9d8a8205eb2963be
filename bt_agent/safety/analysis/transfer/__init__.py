"""The transfer functions: for each node kind, the abstract states at its exits, given those at its entry."""
