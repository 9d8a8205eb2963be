"""A robot with 200 skills, 1,000 trees and 2,000 names, and a small one that has a few of each."""

from itertools import product

from bt_agent.manifest.loader import parse_manifest
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.linker import link_library

VERBS = ["inspect", "clean", "lift", "weigh", "label", "paint", "stack", "count", "cool", "seal"]
OBJECTS = ["crate", "valve", "panel", "drum", "pallet", "filter", "pump", "rack", "door", "belt"]
AREAS = ["attic", "basement", "yard", "lobby", "depot", "garage", "kitchen", "roof", "tunnel", "workshop"]
ALIASES = {
    f"{area} {item} corner": f"bay_{index * 19:04}" for index, (area, item) in enumerate(product(AREAS, OBJECTS))
}
PART_NUMBERS = [f"part_{letter}{number}" for letter in "abc" for number in range(100)]


def build_skill(name, description, **fields):
    return {"name": name, "description": description, "interface": {"type": "action", "name": f"/{name}"}, **fields}


def build_robot(is_large=True):
    """Return a manifest and its library. The small robot has the last two verbs, objects and areas, and 20 names."""
    verbs, objects, areas = (words if is_large else words[-2:] for words in (VERBS, OBJECTS, AREAS))
    aliases = {name: [alias] for alias, name in ALIASES.items()}
    names = [f"bay_{number:04}" for number in range(0 if is_large else 1980, 2000)]
    bays = [{"name": name, "aliases": aliases.get(name, [])} for name in names]
    part_type = {"type": "string", "enum": PART_NUMBERS if is_large else PART_NUMBERS[-5:]}
    skills = [
        build_skill("drive", "Drive to a bay.", input_schema={"to": "bay"}, effects={"at": "$to"}),
        *(
            build_skill(f"{verb}_{size}_{item}", f"{verb.capitalize()} a {size} {item}.")
            for verb, item, size in product(verbs, objects, ("small", "large"))
        ),
        build_skill("order", "Order a spare.", input_schema={"part": part_type}),
    ]
    state = {"at": {"type": "bay", "initial": "bay_1999"}}
    library = {
        f"{area}_{verb}_{item}": parse_tree(
            {
                "description": f"{verb.capitalize()} every {item} in the {area}.",
                "root": {"sequence": [{f"{verb}_{size}_{item}": {}} for size in ("small", "large")]},
            }
        )
        for verb, item, area in product(verbs, objects, areas)
    }
    manifest = parse_manifest({"types": {"bay": bays}, "state": state, "skills": skills})
    return manifest, link_library(manifest, library)
