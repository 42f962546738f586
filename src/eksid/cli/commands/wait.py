"""`wait`."""

from typing import Annotated

import typer

from eksid.api import Installation
from eksid.api.connection import DEFAULT_STACK
from eksid.api.operate.wait import TimedOut
from eksid.cli.grants import say_rows
from eksid.cli.options import ClusterFilter, Json, PrincipalFilter, StackName
from eksid.cli.output import finish, say, say_hints, say_json, say_labelled
from eksid_core.readiness.verdict import Readiness


def wait(
    cluster: ClusterFilter = None,
    principal: PrincipalFilter = None,
    namespace: Annotated[
        str | None, typer.Option(metavar="NS", help="Judge only this namespace's grants.")
    ] = None,
    timeout: Annotated[float, typer.Option(min=0, metavar="SECONDS")] = 1200,
    stack: StackName = DEFAULT_STACK,
    json: Json = False,
) -> None:
    """Force a fresh pass, and succeed only when every grant is active or external."""
    show = say_json if json else _say
    try:
        result = Installation(stack).wait(
            cluster=cluster, principal=principal, namespace=namespace, timeout=timeout
        )
    except TimedOut as error:
        if error.result:
            show(error.result)
        raise
    show(result)
    say_hints(result.hints)
    finish(attention=result.needs_attention)


def _say(result: Readiness) -> None:
    rows = result.grants
    # A ready grant has a reason only if there is more to know, such as trust that is too wide.
    say_rows([row for row in rows if row.reason or not row.ready])
    for warning in result.warnings:
        say_labelled("warning", warning, colour="yellow")
    say(result.summary, bold=True)
