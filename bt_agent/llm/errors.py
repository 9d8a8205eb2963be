"""The exceptions of a model call. Importing this module loads no model library."""

from bt_agent.diagnostics import AgentError


class ModelError(AgentError):
    """The model is unreachable, or returned no usable response."""

    exit_code = 5


class TruncatedResponseError(ModelError):
    """The response reached the token limit, or a content filter cut it off."""


class PlanningCancelledError(AgentError):
    """A stop request or a new goal cancelled the model call."""

    exit_code = 130
