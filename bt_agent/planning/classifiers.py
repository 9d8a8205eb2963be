"""Ask the embedded model for one label: whether a reply accepts an offered plan, and what kind of text a goal is."""

import json
from collections.abc import Mapping

from bt_agent.llm.client import GenerationContext, LlmClient, Prompt
from bt_agent.planning.prompt import to_turns

_MIN_ACCEPTANCE_PROBABILITY = 0.9
_MIN_FOLLOWUP_PROBABILITY = 0.05  # A false positive only lengthens the prompt.
_REPLY_RULES = 'A robot asked "Shall I do this?". Say yes if the reply accepts it with no change, and otherwise no.'
_REPLY_EXAMPLES = {
    "yep": "yes",
    "no": "no",
    "yes, but slower": "no",
    "That's right, go ahead.": "yes",
    "the other one": "no",
    "oui": "yes",
    "not sure": "no",
}
_GOAL_RULES = (
    "Label what a person said to a robot. order: asks it to act. question: asks for information. "
    "followup: an order that repeats, changes or undoes an earlier one, or whose object is only a pronoun. "
    "remark: asks for nothing."
)
_GOAL_EXAMPLES = {
    "Could you fly to the moon?": "order",
    "is the radio working": "question",
    "Once more, but higher": "followup",
    "The beacon is really bright.": "remark",
    "Tell me what went wrong.": "question",
    "now undo that": "followup",
    "Lift the crate and then drop it.": "order",
    "What are you able to do?": "question",
    "Same with the blue one.": "followup",
    "hoist them onto the deck": "followup",
    "don't open the hatch": "remark",
}


def is_acceptance(reply: str, model: LlmClient, context: GenerationContext) -> bool:
    return _score_labels(_REPLY_RULES, _REPLY_EXAMPLES, reply, model, context)["yes"] >= _MIN_ACCEPTANCE_PROBABILITY


def classify_goal(goal: str, model: LlmClient, context: GenerationContext) -> set[str]:
    """Return the likeliest of order, question, followup and remark, and also followup if it is plausible."""
    probabilities = _score_labels(_GOAL_RULES, _GOAL_EXAMPLES, goal, model, context)
    labels = {max(probabilities, key=probabilities.__getitem__)}
    return labels | {"followup"} if probabilities["followup"] >= _MIN_FOLLOWUP_PROBABILITY else labels


def _score_labels(
    rules: str, examples: Mapping[str, str], text: str, model: LlmClient, context: GenerationContext
) -> dict[str, float]:
    """Return the probability of each label in `examples`, from the response's first token."""
    labels = dict.fromkeys(examples.values())
    prefix = [("system", rules), *to_turns((f"Text: {example}", label) for example, label in examples.items())]
    grammar = f"root ::= {' | '.join(map(json.dumps, labels))}"
    prompt = Prompt(prefix, [("user", f"Text: {text}")], grammar, should_pause=bool)
    candidates = model.generate_response(prompt, context).tokens[0].candidates
    return {
        label: sum(each for token, each in candidates.items() if token and label.startswith(token)) for label in labels
    }
