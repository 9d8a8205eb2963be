"""Execute an approved mission: the coordinator, the robots' workers, leases and checkpoints."""
