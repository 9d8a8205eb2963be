"""The plant's own unit factors. It computes in metres, radians and litres."""

import math

# By dimension, then by unit: the size of that unit.
UNITS = {
    "length": {"m": 1.0, "cm": 0.01, "mm": 0.001, "inch": 0.0254},
    "angle": {"rad": 1.0, "deg": math.pi / 180, "mrad": 0.001},
    "volume": {"L": 1.0, "mL": 0.001, "dL": 0.1},
}
SPEED_UNITS = {"cm/s": 0.01, "mm/s": 0.001}
FACTORS = {unit: factor for factors in (*UNITS.values(), SPEED_UNITS) for unit, factor in factors.items()}


def to_magnitude(quantity, unit):
    """Return the number that denotes `quantity` in `unit`, to 12 significant digits."""
    return float(f"{quantity / FACTORS[unit]:.12g}")


def format_quantity(quantity, unit):
    return f"{to_magnitude(quantity, unit)} {unit}"


def choose_unit(rng, dimension):
    return rng.choice(list(UNITS[dimension]))
