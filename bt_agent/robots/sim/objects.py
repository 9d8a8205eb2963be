"""The objects of the tabletop world, and their spatial relations.

Poses are in base_link, with the base parked at the object's location: x is forward, y left and z up (REP 103).
"""

import math
import re
from dataclasses import dataclass

from bt_agent.expressions.values import Value

FRAME = "base_link"
SURFACE = ((0.2, 0.8), (-0.4, 0.4))
HEIGHT = 0.05  # The height of an object's centre above its support, in metres.
CLEARANCE = 0.06  # The minimum horizontal distance between two centres.
MAX_RELATION_DISTANCE = 0.16  # Objects further apart have no relation.
# From the robot's viewpoint: an object in front of another is between that one and the robot.
DIRECTIONS = {"left_of": (0, 1), "right_of": (0, -1), "in_front_of": (-1, 0), "behind": (1, 0)}


@dataclass
class SimObject:
    label: str
    color: str
    location: str | None  # None while it is held.
    x: float
    y: float
    z: float = HEIGHT
    synonyms: str = ""
    is_tall: bool = False

    @property
    def id(self) -> str:
        return f"{self.color}_{self.label}"

    @property
    def pose(self) -> dict[str, Value]:
        return {"x": round(self.x, 4), "y": round(self.y, 4), "z": round(self.z, 4), "yaw": 0.0, "frame": FRAME}

    def matches_description(self, description: str) -> bool:
        """Return whether every word of `description` is its colour, label or a synonym."""
        own_words = split_words(f"{self.color} {self.label} {self.synonyms} object item thing")
        query_words = split_words(description) - {"the", "a", "an", "my"}
        return bool(query_words) and all(
            word in own_words or word.removesuffix("s") in own_words for word in query_words
        )

    def compute_distance(self, x: float, y: float) -> float:
        return math.hypot(self.x - x, self.y - y)

    def find_relation(self, other: "SimObject") -> str | None:
        distance = self.compute_distance(other.x, other.y)
        if (
            self is other
            or self.location is None
            or self.location != other.location
            or distance > MAX_RELATION_DISTANCE
        ):
            return None
        if distance < CLEARANCE / 2:
            return "on" if self.z > other.z else None
        dx, dy = self.x - other.x, self.y - other.y
        return max(DIRECTIONS, key=lambda name: DIRECTIONS[name][0] * dx + DIRECTIONS[name][1] * dy)


def split_words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.casefold()))


def is_on_surface(x: float, y: float) -> bool:
    return all(low <= value <= high for value, (low, high) in zip((x, y), SURFACE, strict=True))


def create_objects() -> list[SimObject]:
    """Create the initial objects. No two have a relation, and each has clearance on every side."""
    return [
        SimObject("cup", "red", "table", 0.32, 0.27, synonyms="mug"),
        SimObject("cup", "blue", "table", 0.68, 0.27, synonyms="mug"),
        SimObject("laptop", "silver", "table", 0.50, -0.09, synonyms="computer grey gray"),
        SimObject("apple", "green", "table", 0.32, 0.09, synonyms="fruit"),
        SimObject("banana", "yellow", "table", 0.32, -0.27, synonyms="fruit"),
        SimObject("bowl", "white", "table", 0.50, 0.27),
        SimObject("plate", "white", "table", 0.50, 0.09, synonyms="dish"),
        SimObject("bottle", "green", "table", 0.68, 0.09, synonyms="water"),
        SimObject("book", "blue", "table", 0.68, -0.09),
        SimObject("phone", "black", "table", 0.32, -0.09, synonyms="smartphone mobile cell"),
        SimObject("vase", "purple", "table", 0.68, -0.27, is_tall=True),
        SimObject("box", "brown", "shelf", 0.50, 0.20, synonyms="cardboard"),
        SimObject("sponge", "yellow", "shelf", 0.40, -0.05),
        SimObject("can", "red", "shelf", 0.60, -0.20, synonyms="soda tin"),
    ]
