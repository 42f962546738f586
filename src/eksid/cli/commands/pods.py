"""The `pods` command."""

from typing import Annotated

import typer

from eksid.api.choices import DEFAULT_RESTART_TIMEOUT, DEFAULT_STACK
from eksid.cli.ending import Confirmation, end
from eksid.cli.options import (
    ClusterFilter,
    DryRun,
    Json,
    KubeContext,
    PrincipalFilter,
    StackName,
    Yes,
)
from eksid_core.model.text import Invalid


def pods(
    cluster: ClusterFilter = None,
    namespace: Annotated[
        str | None, typer.Option("--namespace", metavar="NAME", help="Only this namespace.")
    ] = None,
    principal: PrincipalFilter = None,
    context: KubeContext = None,
    attention: Annotated[
        bool, typer.Option("--attention", help="Only pods that need attention.")
    ] = False,
    read_env_from: Annotated[
        bool,
        typer.Option("--read-env-from", help="Look for keys in the pods' Secrets and ConfigMaps."),
    ] = False,
    restart: Annotated[
        bool, typer.Option("--restart", help="Replace the pods that a restart would cure.")
    ] = False,
    timeout: Annotated[
        float, typer.Option(min=5, metavar="SECONDS", help="The longest of a restart's waits.")
    ] = DEFAULT_RESTART_TIMEOUT,
    dry_run: DryRun = False,
    yes: Yes = False,
    stack: StackName = DEFAULT_STACK,
    json: Json = False,
) -> None:
    """Show whether running pods have their credentials.

    It uses your kubeconfig.

    \b
    Example:
      eksid pods --cluster prod-eu --namespace payments
    """
    from eksid.api import Installation
    from eksid.cli.reports.pods import say_pods
    from eksid.cli.restarts import say_restart
    from eksid_core.model.names import count

    eksid = Installation(stack)
    if restart:
        confirmation = Confirmation(yes=yes, json=json, dry_run=dry_run)
        plan = eksid.plan_restart(
            cluster=cluster,
            namespace=namespace,
            principal=principal,
            context=context,
            read_env_from=read_env_from,
        )
        if not plan.planned:
            end(plan, say_restart, json)
        confirmation.ask(plan, say_restart, f"Replace {count(len(plan.planned), 'pod')}?")
        end(
            eksid.restart(plan, timeout=timeout),
            say_restart,
            json,
            failed="The restart is incomplete.",
            after=plan,
        )
    if dry_run or yes:
        raise Invalid("--dry-run and --yes are for --restart. Add that, or leave them out.")
    result = eksid.pods(
        cluster=cluster,
        namespace=namespace,
        principal=principal,
        context=context,
        attention=attention,
        read_env_from=read_env_from,
    )
    end(result, say_pods, json)
