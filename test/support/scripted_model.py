"""An embedded model that follows a script, for tests and benchmarks of the guided decoder."""

import re

from bt_agent.llm.client import LlmClient, LlmResponse, Token

_TOKEN = re.compile(r"\w+|\n *|.")


class ScriptedEmbeddedModel(LlmClient):
    """Writes the first of `programs` that starts with the text so far. The later ones are its less likely tokens."""

    def __init__(self, *programs, sign=None, label="order", rewrite=""):
        """`sign` answers each question about a direction. The default is the sign of the first program's numbers.

        `label` is the kind of every goal, and `rewrite` the complete form of every follow-up.
        """
        super().__init__("local:scripted")
        self.programs, self.prompts, self.sign, self.label = programs, [], sign, label
        self.rewrite, self.rewrite_requests = rewrite, []

    def prepare_model(self, prefix):
        pass

    def generate_response(self, prompt, context):
        if '"negative"' in prompt.grammar:
            return LlmResponse(f"it is {self.sign or ('negative' if '-' in self.programs[0] else 'positive')}.")
        if '"followup"' in prompt.grammar:
            return LlmResponse(self.label, (Token(self.label, {self.label: 1}),))
        if "Rewrite the new request" in prompt.prefix[0][1]:
            self.rewrite_requests.append(prompt.turns[-1][1])
            return LlmResponse(self.rewrite)
        self.prompts.append(prompt)
        role, written = prompt.turns[-1]
        written, text, tokens = written if role == "assistant" else "", "", []
        while options := [each[len(written + text) :] for each in self.programs if each.startswith(written + text)]:
            texts = dict.fromkeys(match[0] if (match := _TOKEN.match(option)) else "" for option in options)
            candidates = {each: 0.1 if index else 1.1 - 0.1 * len(texts) for index, each in enumerate(texts)}
            tokens.append(Token(next(iter(texts)), candidates))
            text += tokens[-1].text
            if not tokens[-1].text:
                break
            if prompt.should_pause and prompt.should_pause(text):
                return LlmResponse(text, tuple(tokens), is_partial=True)
        return LlmResponse(text, tuple(tokens))
