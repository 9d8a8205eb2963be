"""Options that several commands share, and their parsers."""

from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from bt_agent.diagnostics import AgentError, InvalidError, suggest_name
from bt_agent.frontends import assignments
from bt_agent.frontends.model_options import parse_model_options

if TYPE_CHECKING:
    from bt_agent.expressions.types import ValueType
    from bt_agent.manifest.manifest import Manifest

CommandFunction = Callable[..., None]

_ROBOT_PANEL, _SIM_PANEL, _MODEL_PANEL = "Robot", "Simulator", "Model"

ManifestName = Annotated[
    str,
    typer.Option("--manifest", "-m", metavar="FILE|NAME", help="A manifest file, or the name of a bundled one."),
]
LibraryDirectories = Annotated[
    list[Path] | None, typer.Option("--library", metavar="DIR", help="Add a directory of trees.")
]
TreeInputs = Annotated[
    list[str] | None, typer.Option("--input", metavar="NAME=VALUE", help="Set an input of the tree.")
]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
AutoApprove = Annotated[bool, typer.Option("--yes", "-y", help="Approve the model's plans without review.")]
BackendName = Annotated[
    Literal["sim", "ros", "rosbridge"],
    typer.Option(help="The back end that connects to the robot.", rich_help_panel=_ROBOT_PANEL),
]
Namespace = Annotated[str, typer.Option(help="The robot's ROS namespace.", rich_help_panel=_ROBOT_PANEL)]
Url = Annotated[str | None, typer.Option(help="The rosbridge server, as ws://HOST:9090.", rich_help_panel=_ROBOT_PANEL)]
Failures = Annotated[
    list[str] | None,
    typer.Option(
        "--fail", metavar="SKILL[:TIMES]", help="Fail always, or the first TIMES.", rich_help_panel=_SIM_PANEL
    ),
]
StateOverrides = Annotated[
    list[str] | None,
    typer.Option("--state", metavar="NAME=VALUE", help="Set an initial state value.", rich_help_panel=_SIM_PANEL),
]
ScenarioPath = Annotated[
    Path | None,
    typer.Option("--scenario", metavar="FILE", help="Script the results and the sensors.", rich_help_panel=_SIM_PANEL),
]
RealTime = Annotated[bool, typer.Option("--real-time", help="Simulate in real time.", rich_help_panel=_SIM_PANEL)]
ModelName = Annotated[
    str | None,
    typer.Option(
        help="local:HUB_ID_OR_DIR or PROVIDER:NAME. Default: BT_AGENT_MODEL, else the embedded model.",
        rich_help_panel=_MODEL_PANEL,
    ),
]
ModelOptions = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=VALUE", help="Pass this to --model, as in temperature=0.", rich_help_panel=_MODEL_PANEL),
]
FallbackModel = Annotated[
    str | None,
    typer.Option(
        help="Ask this model when --model is unsure or unreachable. Default: BT_AGENT_FALLBACK_MODEL, else none.",
        rich_help_panel=_MODEL_PANEL,
    ),
]
ModelTimeout = Annotated[
    float | None,
    typer.Option(
        metavar="SECONDS",
        min=0.001,
        max=86_400,
        help="The timeout of one planning round.",
        rich_help_panel=_MODEL_PANEL,
    ),
]
ObservePeriod = Annotated[
    float | None,
    typer.Option(metavar="SECONDS", min=0.1, help="Run the observer, with this period.", rich_help_panel=_MODEL_PANEL),
]


def add_options(command: CommandFunction, options: Mapping[str, tuple[Any, Any]]) -> CommandFunction:
    """Extend the signature of `command` with `options`, each an annotation and a default by parameter name.

    `command` does not receive them as arguments; they are in `typer.Context.params`.
    """
    original = signature(command)
    added = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
        for name, (annotation, default) in options.items()
    ]

    @wraps(command)
    def invoke_command(**arguments: Any) -> None:
        command(**{name: arguments[name] for name in original.parameters})

    vars(invoke_command)["__signature__"] = original.replace(parameters=[*original.parameters.values(), *added])
    return invoke_command


def parse_assignments(option: str, texts: Sequence[str] | None, types: "dict[str, ValueType]") -> dict[str, Any]:
    """Parse each `NAME=VALUE` of `option`."""
    try:
        return assignments.parse_assignments(texts or (), types)
    except AgentError as error:
        raise typer.BadParameter(str(error), param_hint=option) from None


def parse_model_option(texts: Sequence[str] | None) -> dict[str, Any]:
    """Parse each `--model-option`."""
    try:
        return parse_model_options(texts or ())
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--model-option") from None


def parse_state_overrides(manifest: "Manifest", texts: Sequence[str] | None, option: str = "--state") -> dict[str, Any]:
    """Parse and validate `NAME=VALUE` options, and return the values by state key."""
    try:
        return manifest.validate_state(parse_assignments(option, texts, dict(manifest.state)))
    except InvalidError as error:
        raise typer.BadParameter(error.diagnostics[0].message, param_hint=option) from None


def parse_failures(manifest: "Manifest", texts: Sequence[str] | None) -> dict[str, int | None]:
    """Parse `--fail` options into a failure count per skill; None means every call."""
    counts: dict[str, int | None] = {}
    for text in texts or ():
        skill, colon, times = text.partition(":")
        check_skill_name(manifest, skill, "--fail")
        if colon and not times.isdecimal():
            raise typer.BadParameter(f"expected SKILL or SKILL:TIMES; got {text!r}", param_hint="--fail")
        counts[skill] = int(times) if colon else None
    return counts


def check_skill_name(manifest: "Manifest", name: str, option: str) -> None:
    """Raise `typer.BadParameter` for `option` unless `manifest` declares the skill `name`."""
    if name not in manifest.skills:
        raise typer.BadParameter(f"unknown skill {name!r}; {suggest_name(name, manifest.skills)}", param_hint=option)
