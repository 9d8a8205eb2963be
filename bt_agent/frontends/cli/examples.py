"""`bt-agent manifest examples`: draft the `examples` of a manifest's skills."""

from typing import Annotated

import typer

from bt_agent.diagnostics import AgentError
from bt_agent.frontends.cli import options
from bt_agent.frontends.cli.output import CommandOutput, ExitCode


def print_example_drafts(
    manifest_name: options.ManifestName,
    skills: Annotated[
        list[str] | None, typer.Option("--skill", metavar="NAME", help="Only this skill; repeat it. Default: all.")
    ] = None,
    count: Annotated[int, typer.Option(min=1, max=20, help="The number of examples for each skill.")] = 2,
    model: options.ModelName = None,
    model_option: options.ModelOptions = None,
    fallback_model: options.FallbackModel = None,
    model_timeout: options.ModelTimeout = None,
) -> None:
    """Have a model draft example goals for each skill, and print them as YAML. The manifest is not changed."""
    from bt_agent.documents.writer import to_yaml
    from bt_agent.manifest.loader import load_manifest
    from bt_agent.planning.example_drafts import ExampleDrafter
    from bt_agent.tasks.model_settings import ModelSettings

    output, draft_count = CommandOutput(), 0
    settings = ModelSettings(model, model_timeout, options.parse_model_option(model_option), fallback_model)
    with output.exit_on_error():
        manifest = load_manifest(manifest_name)
        names = list(dict.fromkeys(skills or (name for name in manifest.skills if name not in manifest.capabilities)))
        for name in names:
            options.check_skill_name(manifest, name, "--skill")
            if name in manifest.capabilities:
                raise typer.BadParameter(f"{name} is a capability, and only a skill has examples", param_hint="--skill")
        if not names:
            raise AgentError(f"{manifest.robot} has only capabilities, and only an entry under skills has examples.")
        drafter = ExampleDrafter(manifest, settings.create_client(), settings.create_fallback_client())
        output.print_warning("These are a model's drafts. Copy the right ones into each skill's examples.")
        for name in names:
            drafts = drafter.draft_examples(name, count)
            draft_count += len(drafts)
            if drafts:
                examples = [draft.model_dump(exclude_defaults=True) for draft in drafts]
                typer.echo(to_yaml([{"name": name, "examples": examples}]), nl=False)
            if len(drafts) < count:
                output.print_warning(f"{name}: {len(drafts)} of {count} drafts were usable; --verbose shows why.")
    raise typer.Exit(ExitCode.SUCCEEDED if draft_count else ExitCode.NO_ANSWER)
