"""Rigid transforms and the tf tree. NumPy and SciPy are imported only when two frames differ."""
