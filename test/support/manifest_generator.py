"""Seeded manifests, with random preconditions, effects and rules."""

LOCATIONS = ["dock", "hall", "yard"]
RANDOM_SKILL_COUNT = 6
POLL_PERIOD = 2


def generate_atom(rng, location=None):
    location = location or repr(rng.choice(LOCATIONS))
    believed = [
        "a",
        "not a",
        "b",
        "not b",
        f"at == {location}",
        f"at != {location}",
        f"shut[{location}]",
        "not shut[at]",
    ]
    return rng.choice(
        [*believed, "a", "not b", "speed <= 0.3", "speed > 0", "a == b", "at in ['dock', 'hall']", "known(b)"]
    )


def generate_condition(rng, location=None, symbolic_atoms=("battery > 20", "lamp", "spotted")):
    def generate_operand():
        return rng.choice(symbolic_atoms) if symbolic_atoms and rng.random() < 0.2 else generate_atom(rng, location)

    return (
        generate_operand()
        if rng.random() < 0.7
        else f"{generate_operand()} {rng.choice(['and', 'or', 'or'])} {generate_operand()}"
    )


def generate_skill(rng, name):
    has_location = rng.random() < 0.4
    location = "$place" if has_location else repr(rng.choice(LOCATIONS))
    choose_boolean, choose_location = (lambda: rng.random() < 0.5), (lambda: rng.choice(LOCATIONS))
    targets = {"a": choose_boolean, "b": choose_boolean, "at": choose_location, f"shut[{location}]": choose_boolean}
    if rng.random() < 0.2:
        targets |= {"shut[at]": choose_boolean, "lamp": choose_boolean}
    effects = {target: targets[target]() for target in rng.sample(sorted(targets), rng.choice([0, 1, 1, 2]))}
    if has_location and "at" in effects:
        effects["at"] = "$place"
    on_failure = {
        target: rng.choice(["unchanged", "unchanged", targets[target]()]) for target in effects if choose_boolean()
    }
    return {
        "name": name,
        "interface": {"type": "action", "name": f"/{name}"},
        "input_schema": {"place": "place"} if has_location else {},
        "preconditions": [
            generate_condition(rng, location if has_location else None) for _ in range(rng.choice([0, 0, 1, 1]))
        ],
        "invariants": [generate_condition(rng, location if has_location else None)] if rng.random() < 0.15 else [],
        "effects": effects,
        "on_failure": on_failure,
        "resources": ["arm"] if rng.random() < 0.15 else [],
        "timeout": 10,
        "safety_limits": {"min_interval": 2} if rng.random() < 0.1 else {},
    }


def build_avoid_skill(setpoint):
    """Return a skill that the gate rejects at one value of `setpoint`, to test the validator's prediction of it."""
    return {
        "name": f"avoid_{setpoint}",
        "interface": {"type": "action", "name": f"/avoid_{setpoint}"},
        "input_schema": {"value": "number"},
        "preconditions": f"{setpoint} != $value",
        "timeout": 10,
    }


def generate_formula_skills(rng):
    """Return the skills that take or give numbers, lists and text, and the condition skills."""

    def build_skill(name, interface_type="action", **keys):
        return {"name": name, "interface": {"type": interface_type, "name": f"/{name}"}, "timeout": 10} | keys

    count = {"type": "integer", "min": 0, "max": 3}
    width = {"type": "number", "units": "cm", "min": 10, "max": 150}
    length = {"type": "number", "units": "m", "min": 0, "max": 1}
    return [
        build_skill(
            "fill",
            input_schema={"amount": count},
            preconditions=rng.choice([[], "level + $amount <= 4", "$amount * 2 < 7 - level", "min(level, 2) < 2"]),
            effects={"level": rng.choice(["${level + $amount}", "${max(level, $amount)}", "${$amount // 2}"])},
            on_failure=rng.choice([{"level": "unchanged"}] * 3 + [{"level": "${level + 1}"}, {}]),
        ),
        build_skill("drain", effects={"level": 0}, preconditions=rng.choice([[], [], "level > 0", "time.hour < 8"])),
        build_skill(
            "move",
            input_schema={"distance": length},
            preconditions=rng.choice([[], "travelled + $distance <= 120 cm", "$distance < 900 mm"]),
            effects={"travelled": rng.choice(["${travelled + $distance}", "$distance"])},
            on_failure={"travelled": "unchanged"},
        ),
        build_skill("beep", input_schema={"count": count}),
        build_skill("say", input_schema={"text": "string"}),
        build_skill(
            "survey",
            output_schema={"count": count, "width": width, "widths": {"type": "list", "items": width, "max_items": 2}},
        ),
        build_skill("probe", "service", output_schema={"found": "boolean"}, poll_period=POLL_PERIOD),
        build_skill(
            "inspect",
            preconditions=[generate_condition(rng) for _ in range(rng.choice([0, 1]))],
            poll_period=POLL_PERIOD,
        ),
    ]


def generate_manifest_document(rng):
    interface = {"type": "action", "name": "/other"}
    look = {"output_schema": {"found": "boolean", "tag": "string"}, "effects": {"spotted": "$found"}, "timeout": 10}
    rules = ["not (a and speed > 0.3)", "not (a and b)", "at != 'yard' or not b", "not b or shut['hall']"]
    rules.append("level * 2 <= 6")
    return {
        "types": {"place": {location: [f"the {location}"] for location in LOCATIONS}},
        "state": {
            "a": {"type": "boolean", "initial": rng.random() < 0.5},
            "b": {"type": "boolean"} | ({"initial": False} if rng.random() < 0.9 else {}),
            "at": {"type": "place", "initial": rng.choice(LOCATIONS)},
            "shut": {"type": "boolean", "per": "place", "initial": rng.random() < 0.5},
            "spotted": {"type": "boolean", "initial": False},
            "level": {"type": "integer", "initial": rng.choice([0, 0, 1])},
            "travelled": {"type": "number", "units": rng.choice(["m", "mm"]), "initial": 0},
            "gap": {"type": "number", "units": "mm", "topic": "/gap"},
            "battery": {"type": "number", "topic": "/battery"},
            "lamp": {"type": "boolean", "topic": "/lamp"},
        },
        "capabilities": [
            {"id": "speed", "type": "number", "max_delta": 0.3, "initial": 0, "topic": "/speed"},
            {"id": "brake", "type": "integer", "initial": 0, "on_stop": rng.choice([2, 2, "keep"]), "topic": "/brake"},
        ],
        "skills": [
            *(generate_skill(rng, f"s{index}") for index in range(RANDOM_SKILL_COUNT)),
            {"name": "look", "interface": interface, **look},
            {"name": "use", "interface": interface, "input_schema": {"tag": "string"}, "timeout": 10},
            *(build_avoid_skill(setpoint) for setpoint in ("speed", "brake")),
            *generate_formula_skills(rng),
        ],
        "rules": [{"always": rule} for rule in rules if rng.random() < 0.2],
    }
