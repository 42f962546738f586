"""The `pods` command."""

from collections import Counter, defaultdict
from typing import Annotated

import typer

from eksid.api import Installation
from eksid.api.connection import DEFAULT_STACK
from eksid.api.pods.report import PodRow, Pods
from eksid.api.pods.restart import DEFAULT_RESTART_TIMEOUT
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
from eksid.cli.output import say
from eksid.cli.restarts import say_restart
from eksid_core.model.commands import for_this_stack
from eksid_core.model.names import count, short, some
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
    """Show whether running pods have their credentials. It uses your kubeconfig."""
    eksid = Installation(stack)
    if restart:
        confirmation = Confirmation(yes=yes, json=json, dry_run=dry_run)
        plan = eksid.plan_restart(
            cluster=cluster, namespace=namespace, principal=principal, context=context
        )
        if not plan.planned:
            end(plan, say_restart, json)
        confirmation.ask(plan, say_restart, f"Replace {count(len(plan.planned), 'pod')}?")
        end(
            eksid.restart(plan, timeout=timeout),
            say_restart,
            json,
            failed="The restart is incomplete.",
        )
    if dry_run or yes:
        raise Invalid("--dry-run and --yes are for --restart. Add that, or leave them out.")
    result = eksid.pods(
        cluster=cluster,
        namespace=namespace,
        principal=principal,
        context=context,
        attention=attention,
    )
    end(result, say_pods, json)


def say_pods(result: Pods) -> None:
    """Prints the pods by workload, then the service accounts and the totals."""
    groups: dict[tuple[str | None, ...], list[PodRow]] = defaultdict(list)
    for row in result.pods:
        groups[row.cluster, row.namespace, row.workload, row.role, row.reason, row.fix].append(row)
    for rows in groups.values():
        row = rows[0]
        names = count(len(rows), "pod") if row.code == "ok" else some([r.name for r in rows], "pod")
        title = f"{row.cluster}  {row.namespace}  {row.workload}  {short(row.role)}"
        _say_item(row.code, title, f"{names}: {row.reason}", row.fix)
    for each in result.service_accounts:
        title = f"{each.cluster}  {each.namespace}  ServiceAccount/{each.name}  {short(each.role)}"
        _say_item(each.code, title, each.reason, each.fix)
    codes = Counter(row.code for row in result.pods).most_common()
    totals = ", ".join(f"{number} {code}" for code, number in codes)
    say(count(len(result.pods), "pod") + (f": {totals}." if totals else "."), bold=True)


def _say_item(code: str, title: str, reason: str, fix: str | None) -> None:
    say(f"{code:<18}{title}".rstrip(), "green" if code == "ok" else "red")
    say(f"{'':<18}{reason} {for_this_stack(fix or '')}".rstrip())
