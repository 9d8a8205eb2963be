"""A cart's manifest and waypoint file in a directory, for the tests that edit them."""

MANIFEST = """\
robot: cart
types:
  waypoint: {file: waypoints.yaml}
zones:
  floor: {x: [-10, 10], y: [-10, 10]}
  stairs: {x: [3, 5], y: [3, 5], forbidden: true}
state:
  at: {type: optional_waypoint, initial: null}
  loaded: {type: boolean, initial: false}
  person: {type: boolean, initial: false, topic: /person}
capabilities:
  - {id: speed, type: number, min: 0, max: 1, initial: 0, units: m/s, topic: /speed}
skills:
  - name: go_to
    input_schema: {waypoint: waypoint}
    interface: {type: action, name: /go_to, encoding: json, request: {pose: $waypoint.pose}}
    motion: {to: $waypoint}
    effects: {at: $waypoint}
    timeout: 60
"""
WAYPOINTS = """\
# Ground floor
home: {pose: {x: 0, y: 0, yaw: 0}}  # by the charger
kitchen: {pose: {x: 2, y: 0.5, yaw: 0}, aliases: [galley]}
"""


class SiteFiles:
    def __init__(self, directory, manifest=MANIFEST, waypoints=WAYPOINTS):
        self.manifest, self.waypoints = directory / "cart.yaml", directory / "waypoints.yaml"
        self.manifest.write_text(manifest)
        self.waypoints.write_text(waypoints)


def replace_text(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def append_text(path, text):
    path.write_text(path.read_text() + text)
