"""The `wait` command."""

from typing import Annotated

import typer

from eksid.api.choices import DEFAULT_STACK
from eksid.cli.ending import end, show
from eksid.cli.options import ClusterFilter, Json, KubeContext, PrincipalFilter, StackName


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
    """Wait until a cluster or a role has its grants.

    It forces a fresh pass, and succeeds only when every grant is active or external.

    \b
    Example:
      eksid wait --cluster prod-eu --role payments-api --timeout 300
    """
    from eksid.api import Installation
    from eksid.api.operate.wait import TimedOut
    from eksid.cli.reports.wait import say_readiness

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
            show(error.result, say_readiness, json)
        raise
    end(result, say_readiness, json)
