"""Static validation before a run and authorisation of each call during it, on one shared set of checks."""
