"""Python skills: functions and py_trees behaviours, beside the skills of any back end.

They run in a worker process, because a thread that holds the GIL would block the control thread. The agent's side is
`robot`, `process` and `mapping`. The other modules run in the worker, which alone imports the user's code.
"""
