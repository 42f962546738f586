"""Lists the commands in their groups, which are the headings of docs/cli.md."""

from collections.abc import Callable
from inspect import getdoc
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from eksid.cli.commands import (
    apply,
    diff,
    doctor,
    explain,
    files,
    grant,
    history,
    imports,
    issuer,
    local,
    offline,
    ownership,
    pods,
    rbac,
    review,
    revoke,
    role,
    selftest,
    status,
    sync,
    wait,
    who,
)

GROUPS: dict[str, list[Any]] = {
    "Files": [offline.init, offline.validate, apply.plan, apply.apply, files.files, apply.rollback],
    "Inspect": [
        status.status,
        explain.explain,
        pods.pods,
        who.who,
        review.review,
        history.history,
        diff.diff,
        doctor.doctor,
        selftest.selftest,
    ],
    "Change": [sync.sync, wait.wait, sync.approve, ownership.adopt, ownership.release],
    "Contain": [revoke.revoke, revoke.reinstate, grant.grant],
    "Generate": [role.role, imports.import_, rbac.rbac, issuer.issuer],
    "Without AWS": [local.demo, local.sandbox],
}


def make_app() -> typer.Typer:
    """Returns the program. The first line of a command's docstring is its summary."""
    app = typer.Typer(
        cls=_Program, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
    )
    for functions in GROUPS.values():
        for function in functions:
            summary = str(getdoc(function)).partition("\n")[0]
            app.command(_name(function), cls=_Command, short_help=summary)(function)
    return app


def _name(function: Callable[..., None]) -> str:
    return function.__name__.removesuffix("_")  # `import` is a keyword


def _read_for_completion(command: TyperCommand | TyperGroup, context: Any, words: list[str]) -> Any:
    """Notes which options were typed, and returns the other words.

    A Tab needs no value converted, and typer would load pydantic for that, which doubles its time.
    """
    # A command without options sets the context up, and converts nothing.
    TyperCommand(command.name, add_help_option=False).parse_args(context, [])
    typed, context.args, _ = command.make_parser(context).parse_args(words)
    for option in command.params:
        context.params[option.name], source = option.consume_value(context, typed)
        context.set_parameter_source(option.name, source)
    return context.args


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> Any:
        if ctx.resilient_parsing:
            return _read_for_completion(self, ctx, args)
        return super().parse_args(ctx, args)


class _Program(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> Any:
        if ctx.resilient_parsing:
            return _read_for_completion(self, ctx, args)
        return super().parse_args(ctx, args)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for heading, functions in GROUPS.items():
            with formatter.section(heading):
                formatter.write_dl(
                    (name.ljust(width), self.commands[name].short_help)
                    for name in map(_name, functions)
                )
