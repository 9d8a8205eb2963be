"""A site that changes: reloading the manifest and the library, and recording waypoints."""
