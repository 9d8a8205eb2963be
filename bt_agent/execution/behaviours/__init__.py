"""A py_trees behaviour for each kind of node."""
