"""The `wait` command."""

from typing import Annotated

import typer

from eksid.api import Installation
from eksid.api.connection import DEFAULT_STACK
from eksid.api.operate.wait import TimedOut
from eksid.cli.ending import end, show
from eksid.cli.grants import say_rows
from eksid.cli.options import ClusterFilter, Json, KubeContext, PrincipalFilter, StackName
from eksid.cli.output import say, say_warnings
from eksid_core.readiness.verdict import Readiness


def wait(
    cluster: ClusterFilter = None,
    principal: PrincipalFilter = None,
    namespace: Annotated[
        str | None, typer.Option(metavar="NS", help="Judge only this namespace's grants.")
    ] = None,
    timeout: Annotated[float, typer.Option(min=0, metavar="SECONDS")] = 1200,
    probe: Annotated[
        bool, typer.Option("--probe", help="Go on until dry runs of a pod show its credentials.")
    ] = False,
    context: KubeContext = None,
    stack: StackName = DEFAULT_STACK,
    json: Json = False,
) -> None:
    """Force a fresh pass, and succeed only when every grant is active or external."""
    try:
        result = Installation(stack).wait(
            cluster=cluster,
            principal=principal,
            namespace=namespace,
            timeout=timeout,
            probe=probe,
            context=context,
        )
    except TimedOut as error:
        if error.result:
            show(error.result, _say_readiness, json)
        raise
    end(result, _say_readiness, json)


def _say_readiness(result: Readiness) -> None:
    rows = result.grants
    # A ready grant has a reason only if there is more to know, such as trust that is too wide.
    say_rows([row for row in rows if row.reason or not row.ready])
    say_warnings(result.warnings)
    say(result.summary, bold=True)
