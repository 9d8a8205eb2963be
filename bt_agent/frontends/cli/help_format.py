"""Command classes whose help shows no type beside a flag, which takes no value."""

from typing import Any, override

from typer.core import TyperCommand, TyperGroup, TyperOption


class FlagAwareCommand(TyperCommand):
    @override
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _clear_flag_types(self.get_params(ctx))
        super().format_help(ctx, formatter)


class FlagAwareGroup(TyperGroup):
    @override
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _clear_flag_types(self.get_params(ctx))
        super().format_help(ctx, formatter)


def _clear_flag_types(parameters: list[Any]) -> None:
    for parameter in parameters:
        if isinstance(parameter, TyperOption) and parameter.is_flag:
            parameter.metavar = ""
