"""Random subtrees that compute the amount of one relative call, each with what that amount is physically."""

from collections.abc import Callable
from typing import NamedTuple

from test.support.plant.manifests import MAX_SAMPLES, RELATIVE_SKILLS
from test.support.plant.nodes import Node
from test.support.plant.units import choose_unit, format_quantity, to_magnitude


class Observation(NamedTuple):
    """What the log says at a call: the outputs of its `measure`, the calls that have succeeded since, and the range."""

    outputs: dict
    iteration: int
    range: float


class Term(NamedTuple):
    """An expression as a tree writes it, and the plant's own computation of its value from an Observation."""

    text: str
    compute: Callable


class Amount(NamedTuple):
    """`source` is the `measure` that precedes the call. With `uses_memory`, earlier runs of `source` count too."""

    compute: Callable
    source: Node | None
    uses_memory: bool = False


class AmountGenerator:
    """Every amount is positive, and at most 1 in the plant's units unless the gate is to reject it."""

    def __init__(self, rng, specification, allocate_id):
        self._rng, self._units, self._allocate_id = rng, specification.units, allocate_id

    def generate_step(self, skill, can_measure):
        rng = self._rng
        self._skill, self._dimension = skill, RELATIVE_SKILLS[skill]
        self._source, self._uses_memory = None, False
        if can_measure and rng.random() < 0.55:
            return self._generate_measured_step()
        if self._dimension == "length" and rng.random() < 0.3:
            low, high = self._generate_constant([0.05]), self._generate_constant([0.3, 0.4])
            return self._build_call(
                Term(
                    f"max(min(range / 4, {high.text}), {low.text})",
                    lambda seen: max(min(seen.range / 4, high.compute(seen)), low.compute(seen)),
                )
            )
        constant = self._generate_constant([0.05, 0.15] if skill == "inject" else [0.1, 0.3, 0.7])
        if rng.random() < 0.4:
            return self._generate_flow(constant, depth=2)
        plain_number = to_magnitude(constant.compute(None), self._units[skill])
        return self._build_call(constant, rng.choice([constant.text, plain_number]))

    def _generate_measured_step(self):
        dimension, name = self._dimension, self._create_name()
        source = self._source = Node("call", value={"leaf": f"leaf_{self._allocate_id()}"}, name="measure", bind=name)
        text = self._rng.choice([f"{name}.{dimension}", f"${name}.{dimension}", f"last_{dimension}"])
        term, samples = Term(text, lambda seen: seen.outputs[dimension]), f"{name}.{dimension}s"
        match self._rng.choice(["scalar", "scalar", "sum", "index", "items", "counter", "memory"]):
            case "sum":
                term = Term(f"sum({samples})", lambda seen: sum(seen.outputs[f"{dimension}s"]))
            case "index":  # Beyond the end of a short list, no call may be sent.
                index = self._rng.choice([0, 1, -1])
                term = Term(f"{samples}[{index}]", lambda seen: seen.outputs[f"{dimension}s"][index])
            case "items":
                return Node("sequence", [source, self._generate_item_loop(samples)])
            case "counter":
                return Node("sequence", [source, *self._generate_counter_loop(term)])
            case "memory":
                return Node("sequence", [source, self._generate_memory_loop(term)])
        return Node("sequence", [source, self._generate_flow(term, depth=3)])

    def _generate_item_loop(self, samples):
        key, item, threshold = f"{self._dimension}s", self._create_name(), self._generate_constant([0.0, 0.075])
        term = Term(item, lambda seen: [x for x in seen.outputs[key] if x > threshold.compute(seen)][seen.iteration])
        fields = {"item": item, "in": f"${{[x for x in {samples} if x > {threshold.text}]}}"}
        return Node("for_each", [self._generate_flow(term, depth=1)], MAX_SAMPLES, fields=fields)

    def _generate_counter_loop(self, term):
        """Return a loop that ends at a count, by its condition or its `until`, unless its bound ends it first."""
        rng, counter = self._rng, self._create_name()
        count, bound = rng.choice([(2, 2), (2, 3), (3, 2), (1, 3)])
        scaled = Term(f"{term.text} * ({counter} + 1)", lambda seen: term.compute(seen) * (seen.iteration + 1))
        increment = Node("let", fields={counter: f"${{{counter} + 1}}"})
        body = Node("sequence", [self._generate_flow(scaled, depth=1), increment])
        kind, fields = rng.choice(
            [
                ("while", {"condition": f"{counter} < {count}", "max_iterations": bound}),
                ("for_each", {"in": list(range(bound)), "until": f"{counter} >= {count}"}),
            ]
        )
        return Node("let", fields={counter: 0}), Node(kind, [body], min(count, bound), fields=fields)

    def _generate_memory_loop(self, term):
        """Return two calls of a library tree that alternates between the amount and its double."""
        self._uses_memory, name = True, self._create_name()
        scaled = Term(f"{name} * (1 + calls % 2)", lambda seen: term.compute(seen) * (1 + seen.iteration % 2))
        root = Node("sequence", [self._build_call(scaled), Node("let", fields={"calls": "${calls + 1}"})])
        call = self._build_library_call(root, name, term, memory={"calls": {"type": "integer", "default": 0}})
        return Node("repeat", [call], 2)

    def _generate_flow(self, term, depth):
        """Return a subtree that passes `term` through up to `depth` operations, bindings and library trees."""
        rng = self._rng
        if depth == 0 or rng.random() < 0.2:
            return self._build_call(term)
        name, other = self._create_name(), self._generate_constant([0.2])
        match rng.choice(["operation", "operation", "let", "input", "output", "subtree"]):
            case "operation":
                return self._generate_flow(self._generate_operation(term), depth - 1)
            case "input":
                return self._build_library_call(self._generate_flow(term._replace(text=name), depth - 1), name, term)
            case "output":
                outputs = {"result": rng.choice(["$result", self._generate_type()])}
                binding = self._build_library_call(
                    Node("let", fields={"result": f"${name}"}), name, term, outputs=outputs
                )
                binding.bind, text = name, f"{name}.result"
            case "subtree":  # The wrapper has the same name in its memory, which the subtree must not see.
                inner = Node("sequence", [self._generate_flow(term._replace(text=name), depth - 1)])
                inner.wrapper, inner.header = (
                    f"wrapper_{self._allocate_id()}",
                    {"memory": {name: {"type": "number", "default": 0.5}}},
                )
                return Node("sequence", [Node("let", fields={name: f"${{{term.text}}}"}), inner])
            case _:
                value, text = rng.choice(
                    [
                        (f"${{{term.text}}}", name),
                        ([other.text, f"${{{term.text}}}"], f"{name}[1]"),
                        ({"first": f"${{{term.text}}}", "second": other.text}, f"${name}.first"),
                    ]
                )
                binding = Node("let", fields={name: value})
        return Node("sequence", [binding, self._generate_flow(term._replace(text=text), depth - 1)])

    def _generate_operation(self, term):
        # No operand can equal a threshold, so rounding never decides a comparison.
        other = self._generate_constant([0.0173, 0.1137])
        pattern, compute = self._rng.choice(
            [
                ("({0} + {1})", lambda a, b: a + b),
                ("({1} + {0})", lambda a, b: b + a),
                ("abs({0} - {1})", lambda a, b: abs(a - b)),
                ("({0} / 2)", lambda a, _: a / 2),
                ("({0} / {1} * {1})", lambda a, _: a),
                ("min({0}, {1})", min),
                ("sum([{1}, {0}])", lambda a, b: b + a),
                ("({0} if {0} > {1} else 2 * {1})", lambda a, b: a if a > b else 2 * b),
            ]
        )
        return Term(
            pattern.format(term.text, other.text), lambda seen: compute(term.compute(seen), other.compute(seen))
        )

    def _generate_constant(self, quantities):
        quantity = self._rng.choice(quantities)
        return Term(format_quantity(quantity, choose_unit(self._rng, self._dimension)), lambda _: quantity)

    def _generate_type(self):
        return {"type": "number"} | self._rng.choice([{}, *[{"units": choose_unit(self._rng, self._dimension)}] * 2])

    def _build_library_call(self, root, input_name, term, **header):
        header["inputs"] = {input_name: self._generate_type()}
        fields = {input_name: f"${{{term.text}}}"}
        return Node("library", [root], name=f"subtree_{self._allocate_id()}", fields=fields, header=header)

    def _build_call(self, term, argument=None):
        return Node(
            "call",
            value={"leaf": f"leaf_{self._allocate_id()}"},
            name=self._skill,
            fields={"amount": argument or f"${{{term.text}}}"},
            amount=Amount(term.compute, self._source, self._uses_memory),
        )

    def _create_name(self):
        return f"value_{self._allocate_id()}"
