"""The node's settings, each a ROS parameter and a launch argument of the same name."""

import shlex
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator
from rcl_interfaces.msg import ParameterDescriptor

from bt_agent.diagnostics import AgentError
from bt_agent.frontends.model_options import parse_model_options


class NodeSettings(BaseModel):
    """Launch files pass every value as a string, which pydantic coerces to the declared type."""

    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)

    manifest: str = Field(description="A manifest file, or the name of a bundled one.")
    goal: str = Field("", description="A natural-language goal, to run at start-up.")
    tree: str = Field("", description="A tree file to run at start-up, instead of a goal.")
    keep_running: bool = Field(False, description="After that goal or tree, wait for more instead of exiting.")
    auto_approve: bool = Field(False, description="Run the model's plans without approval.")
    backend: Literal["ros", "sim"] = Field("ros", description="ros, or sim for a simulator inside the agent.")
    scenario: str = Field("", description="A scenario file that scripts the simulator.")
    robot_namespace: str = Field("", description="The prefix of every ROS name in the manifest.")
    fleet_name: str = Field("", description="Join a fleet under this name. If empty, join none.")
    library: str = Field("", description="Directories of trees, separated by colons.")
    model: str = Field("", description="local:HUB_ID_OR_DIR or PROVIDER:NAME.")
    model_options: str = Field("", description="KEY=VALUE pairs for the model, separated by spaces.")
    fallback_model: str = Field("", description="The model to ask when the first is unsure or unreachable.")
    model_timeout: float = Field(0.0, ge=0, le=86_400, description="Planning timeout in seconds; 0 is the default.")
    max_replans: int = Field(2, ge=0, description="The maximum number of replans per goal.")
    observe: float = Field(0.0, ge=0, description="The observer's period, in seconds; 0 is off.")

    @field_validator("model_options")
    @classmethod
    def _check_model_options(cls, text: str) -> str:
        parse_model_options(shlex.split(text))
        return text

    @property
    def model_options_by_key(self) -> dict[str, Any]:
        return parse_model_options(shlex.split(self.model_options))


def read_settings(node: Any) -> NodeSettings:
    """Declare the read-only parameters on `node`, and validate them. An empty string selects the default."""
    values = {}
    for name, field in NodeSettings.model_fields.items():
        descriptor = ParameterDescriptor(description=field.description, read_only=True, dynamic_typing=True)
        value = node.declare_parameter(name, "" if field.is_required() else field.default, descriptor).value
        if value != "":
            values[name] = value
    try:
        settings = NodeSettings.model_validate(values)
    except ValidationError as error:
        raise AgentError("\n".join(f"Parameter {item['loc'][0]}: {item['msg']}." for item in error.errors())) from None
    if settings.goal and settings.tree:
        raise AgentError("The parameters goal and tree are mutually exclusive; both are set.")
    if settings.scenario and settings.backend != "sim":
        raise AgentError(f"The parameter scenario needs backend:=sim; backend is {settings.backend}.")
    return settings
