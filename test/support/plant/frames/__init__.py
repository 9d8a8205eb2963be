"""The plant test for frames: a base that drives while its camera detects boxes, with tf that lags and falls silent.

| module | job |
| --- | --- |
| `cases` | Generate a world, a manifest, a tree and the operator's scripts from a seed |
| `model` | The plant and its log |
| `in_process` | Run a case on a virtual clock |
| `oracle` | Check the log. Neither it nor `model` computes with `bt_agent`. |
"""
