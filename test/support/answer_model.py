"""Scripted models for questions. Each chooses the tools that it is given, and by default repeats their result."""

import json

from langchain_core.language_models import SimpleChatModel
from pydantic import Field

from bt_agent.answers.prompt import parse_calls
from bt_agent.llm.client import LlmClient, LlmResponse


def respond_to_turn(text, calls, sentence=None):
    """Return an endpoint's response to the user turn `text`. `calls` is as in `topic /scan; log`."""
    if text.startswith("Result: "):
        return sentence or text.removeprefix("Result: ")
    return json.dumps({"calls": [call._asdict() for call in parse_calls(calls)]})


class AnswerEndpoint(SimpleChatModel):
    """`prompts` has the messages of each request."""

    calls: str = "state"
    sentence: str | None = None
    prompts: list = Field(default_factory=list)

    @property
    def _llm_type(self):
        return "scripted"

    def _call(self, messages, stop=None, run_manager=None, **options):
        self.prompts.append(messages)
        return respond_to_turn(messages[-1].text, self.calls, self.sentence)


class EmbeddedAnswerModel(LlmClient):
    """Returns `responses` in order: a choice of tools, a sentence, and so on."""

    def __init__(self, *responses):
        super().__init__("local:scripted")
        self.responses, self.prompts = iter(responses), []

    def generate_response(self, prompt, context):
        self.prompts.append(prompt)
        return LlmResponse(next(self.responses))
