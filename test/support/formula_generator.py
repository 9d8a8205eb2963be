"""Seeded expressions of a given type, over the state and skills of `manifest_generator`."""

import re

# By type: productions, in which `<type>` is a subexpression of that type.
PRODUCTIONS = {
    "integer": [
        *["(<integer> + <integer>)"] * 2,
        "(<integer> - <integer>)",
        "(<integer> * <integer>)",
        "(<integer> // <integer>)",
        "(<integer> % <integer>)",
        "min(<integer>, <integer>)",
        "max(<integer>, <integer>)",
        "abs(-<integer>)",
        "int(<length> / 30 cm)",
        "round(<integer> / 2)",
        "(<integer> if <boolean> else <integer>)",
        "len(<integers>)",
        "len(<lengths>)",
        "sum(<integers>)",
        "max(<integers>)",
        *["<integers>[<integer>]"] * 2,
    ],
    "length": [
        *["(<length> + <length>)"] * 2,
        "abs(<length> - <length>)",
        "(<length> * <integer>)",
        "(<length> / <integer>)",
        "(<integer> * 20 cm/s * 1 s)",
        "min(<length>, <length>)",
        "(<length> if <boolean> else <length>)",
        "sum(<lengths>)",
        "<lengths>[<integer>]",
    ],
    "integers": [
        "[<integer>, <integer>]",
        "(<integers> + [<integer>])",
        "[x for x in <integers> if x > <integer>]",
        "[x + 1 for x in <integers>]",
    ],
    "lengths": [
        "[<length>, <length>]",
        "[x for x in <lengths> if x < <length>]",
        "[x * 10 cm for x in <integers>]",
    ],
    "boolean": [
        "<integer> < <integer>",
        "<integer> <= <integer>",
        "<integer> == <integer>",
        "<integer> != <integer>",
        "<integer> in <integers>",
        "<length> > <length>",
        "<length> <= <length>",
        "len(<integers>) > 1",
    ],
}
CONSTANTS = {
    "integer": ["0", "1", "1", "1", "2", "2", "3"],
    "length": ["10 cm", "40 cm", "0.25 m", "0.5 m", "300 mm", "4 inch"],
    "integers": ["[1, 2]", "[2, 0, 1]", "[3]"],
    "lengths": ["[20 cm, 0.3 m]", "[700 mm]"],
    "boolean": ["a", "not a"],
}
# Terms whose values the validator cannot know.
SYMBOLIC_TERMS = {
    "integer": ["int(battery / 40)", "(time.hour // 6)"],
    "length": ["gap"],
    "integers": ["[1, int(battery / 40)]"],
    "lengths": ["[gap]"],
    "boolean": ["lamp", "time.hour < 8", "last_failure.code == 'timeout'", "last_failure.skill != null"],
}
INCOMPATIBLE_LENGTHS = ["2 s", "30 deg", "20 cm/s"]
VARIABLE_TYPES = {"n": "integer", "total": "length", "xs": "integers"}


class FormulaGenerator:
    """`names` has the state variables and bound names in scope, by type. `variables` are those that `let` updates."""

    def __init__(self, rng):
        self.rng = rng
        self.names = {value_type: [] for value_type in CONSTANTS} | {"integer": ["level"], "length": ["travelled"]}
        self.variables = {}

    def declare_variables(self):
        """Bring a counter, a sum and a list into scope, and return their first values."""
        self.variables = VARIABLE_TYPES
        for name, value_type in self.variables.items():
            self.names[value_type] += [name, name, f"${name}"]
        return {
            "n": self.rng.choice([0, 0, 1]),
            "total": self.rng.choice(["20 cm", "${0.1 m}"]),
            "xs": self.rng.choice([[], [1], [1, 2], [2, 0, 1]]),
        }

    def declare_outputs(self, name):
        """Bring the outputs of a `survey`, bound to `name`, into scope."""
        for value_type, field in (("integer", "count"), ("length", "width"), ("lengths", "widths")):
            self.names[value_type] += [f"{name}.{field}", f"${name}.{field}"]

    def generate_term(self, value_type, depth=0):
        rng = self.rng
        if depth > 0:
            return re.sub(
                r"<(\w+)>",
                lambda match: self.generate_term(match[1], depth - rng.choice([1, 2, 2])),
                rng.choice(PRODUCTIONS[value_type]),
            )
        if rng.random() < 0.08:
            return rng.choice(SYMBOLIC_TERMS[value_type])
        if value_type == "length" and rng.random() < 0.02:
            return rng.choice(INCOMPATIBLE_LENGTHS)
        return rng.choice((rng.random() < 0.55 and self.names[value_type]) or CONSTANTS[value_type])

    def generate_value(self, value_type):
        term = self.generate_term(value_type, self.rng.choice([0, 0, 1, 1, 2]))
        is_short_form_valid = re.fullmatch(r"\$[\w.]+|[\d.]+ \w+", term)
        return term if is_short_form_valid and self.rng.random() < 0.7 else f"${{{term}}}"

    def generate_condition(self):
        condition = self.generate_term("boolean", self.rng.choice([0, 1, 1, 1, 2]))
        if self.rng.random() < 0.8:
            return condition
        return f"{condition} {self.rng.choice(['and', 'or'])} {self.generate_term('boolean', 1)}"

    def generate_update(self):
        """Return the body of a `let`: most often an increment or an append."""
        name, value_type = self.rng.choice(list(self.variables.items()))
        increment = {"integer": "1", "length": self.generate_term("length"), "integers": "[n]"}[value_type]
        return {name: f"${{{name} + {increment}}}" if self.rng.random() < 0.7 else self.generate_value(value_type)}

    def generate_text(self):
        number, items = self.generate_term("integer", self.rng.choice([0, 1])), self.generate_term("integers")
        return self.rng.choice(
            [
                f"I see ${{{number}}} at ${{at}}",
                f"$${{literal}}: ${{join({items}, ' & ')}}",
                f"${{lower('N' + str({number}))}}",
                "${last_failure.skill} failed with ${last_failure.code}",
            ]
        )
