"""A seeded property test that checks the agent against the log of a simulated physical plant.

| module | job |
| --- | --- |
| `manifests`, `trees`, `amounts`, `cases` | Generate a case from a seed |
| `nodes`, `units` | The tree as the oracle reads it; the plant's own unit factors |
| `model` | The plant: physics, drivers, sensors and the log |
| `in_process`; `dds` and `ros_plant` | Run a case on a virtual clock; between processes |
| `history`, `inference`, `oracle` | Check the log. They import nothing from `bt_agent`. |
| `frames` | A second plant, for tf, poses and zones |
"""
