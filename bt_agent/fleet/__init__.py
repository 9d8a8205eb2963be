"""Multi-robot missions. A `FleetWorker` runs beside each robot's agent, and a `Fleet` plans for and commands them."""
