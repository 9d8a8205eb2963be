"""The lowering of `achieve` to core nodes, and of a setpoint change to a ramp."""
