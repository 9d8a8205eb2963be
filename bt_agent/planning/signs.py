"""Have the embedded model derive the sign of each signed argument a second time, from the input's description.

In a program, a small model follows its prior, such as that left is negative, and does so with high confidence.
"""

from collections import defaultdict
from itertools import islice

from bt_agent.expressions.quantities import get_units
from bt_agent.expressions.values import is_number
from bt_agent.llm.client import GenerationContext, LlmClient, Prompt
from bt_agent.planning.functions import FunctionRegistry
from bt_agent.planning.prompt import to_turns
from bt_agent.planning.samples import to_words
from bt_agent.tree.nodes import Node

_MAX_QUESTIONS = 4  # Each takes about as long as a short goal.
_GRAMMAR = r'root ::= [^.\n]{1,30} " is " ("positive" | "negative") "."'
_EXAMPLES = {
    ("slew 45 deg", "Swing 45 degrees to the left", "Positive is left."): "left is positive.",
    ("tilt 10 deg", "wave, then look up a bit", "Tilt the head. Negative is up."): "up is negative.",
    ("hoist 3 m", "Hebe den Haken um drei Meter", "Negative lowers the hook."): "raising is positive.",
    ("slew 90 deg", "down 2 m, then a quarter turn right", "Positive is counterclockwise."): "right is negative.",
    ("chill 5 degC", "Set it to five below zero", "Set the temperature."): "below zero is negative.",
    ("set flow 2 l/s", "Make the flow 2", "The pump's flow."): "the plain number is positive.",
    ("steer 20 deg", "go right by 20", "Negative is left."): "right is positive.",
}


def _format_question(step: str, goal: str, description: str) -> str:
    return f"Request: {goal}\nStep: {step}\nManual: {description}"


_PREFIX = [
    ("system", "Name the direction that the request gives for the step, and its sign according to the manual."),
    *to_turns((_format_question(*question), answer) for question, answer in _EXAMPLES.items()),
]


def find_reversed_step(
    root: Node, goal: str, registry: FunctionRegistry, model: LlmClient, context: GenerationContext
) -> str | None:
    """Return a step for which the model now gives a sign that the plan does not have, or None."""
    signs = defaultdict[tuple[str, str], set[bool]](set)
    for call, function in registry.iter_calls(root):
        for name, declared in function.inputs.items():
            if (declared.min or 0) < 0 < (declared.max or 0) and is_number(value := call.args.get(name)) and value:
                step = f"{to_words(call.target)} {abs(value):g} {get_units(value) or declared.units}"
                signs[step.strip(), f"{function.description} {declared.description}".strip()].add(value < 0)
    for (step, description), plan_signs in islice(signs.items(), _MAX_QUESTIONS):
        prompt = Prompt(_PREFIX, [("user", _format_question(step, goal, description))], _GRAMMAR)
        if model.generate_response(prompt, context).text.endswith("negative.") not in plan_signs:
            return step
    return None
