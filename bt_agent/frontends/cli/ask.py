"""`bt-agent ask`: answer a question about a robot."""

from typing import Annotated

import typer

from bt_agent.frontends.cli import options
from bt_agent.frontends.cli.connection import add_agent_options, get_given_options, open_agent
from bt_agent.frontends.cli.output import CommandOutput, ExitCode
from bt_agent.progress import report_progress


@add_agent_options(exclude=("library", "fail", "real_time", "observe"))
def ask_question(
    context: typer.Context,
    question: Annotated[str, typer.Argument(help="The question, in natural language.")],
    manifest: options.ManifestName,
    as_json: options.JsonFlag = False,
) -> None:
    """Answer from the state, the queue, past runs, the manifest and the ROS graph. Nothing is commanded."""
    from bt_agent.detached import answer_detached
    from bt_agent.manifest.loader import load_manifest
    from bt_agent.tasks.model_settings import ModelSettings

    output, params = CommandOutput(as_json), get_given_options(context)
    with output.exit_on_error(), report_progress("Answering"):
        if params["backend"] == "sim":
            with open_agent(context) as agent:
                result = agent.answer(question)
        else:
            model_options = options.parse_model_option(params.get("model_option"))
            models = ModelSettings(
                params.get("model"), params.get("model_timeout"), model_options, params.get("fallback_model")
            )
            reader_options = {name: params[name] for name in ("namespace", "url") if name in params}
            result = answer_detached(question, load_manifest(manifest), params["backend"], models, **reader_options)
    output.print_line(result.spoken_response, None if result.ok else "red", to_stderr=not result.ok)
    if result.sources:
        output.print_line(result.source_notice + " The robot is simulated." * (result.backend == "sim"), "blue")
    output.exit_command(ExitCode.from_result(result), result.to_dict())
