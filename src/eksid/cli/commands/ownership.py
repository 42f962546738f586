"""The `adopt` and `release` commands."""

from typing import Annotated

import typer

from eksid.api.choices import DEFAULT_STACK
from eksid.cli.ending import Confirmation
from eksid.cli.options import ClusterFilter, DryRun, Json, PrincipalFilter, StackName, Yes

Everything = Annotated[bool, typer.Option("--all", help="On every cluster, for every principal.")]


def adopt(
    cluster: ClusterFilter = None,
    principal: PrincipalFilter = None,
    everything: Everything = False,
    prune: Annotated[
        bool,
        typer.Option("--prune", help="Also adopt what gives more than is asked, and cut it back."),
    ] = False,
    orphans: Annotated[
        bool,
        typer.Option(
            "--orphans",
            help="Instead take back what has eksid's owner tag and no record, as after a restore.",
        ),
    ] = False,
    owner: Annotated[
        str | None,
        typer.Option(metavar="ID", help="With --orphans: the eksid/owner value of a lost table."),
    ] = None,
    dry_run: DryRun = False,
    yes: Yes = False,
    stack: StackName = DEFAULT_STACK,
    json: Json = False,
) -> None:
    """Take over existing resources that a mapping asks for.

    Without --cluster or --principal it takes them all, as with --all.

    \b
    Example:
      eksid adopt --cluster prod-eu --dry-run
    """
    from eksid.api import Installation
    from eksid.cli.reports.ownership import confirm_and_run

    confirmation = Confirmation(yes=yes, json=json, dry_run=dry_run)
    installation = Installation(stack)
    plan = installation.plan_adoption(
        cluster=cluster,
        principal=principal,
        prune=prune,
        orphans=orphans,
        owner=owner,
        dry_run=dry_run,
    )
    confirm_and_run(plan, installation.adopt, confirmation)


def release(
    cluster: ClusterFilter = None,
    principal: PrincipalFilter = None,
    everything: Everything = False,
    ending: Annotated[
        bool, typer.Option("--ending", help="Only access that has lost its reason.")
    ] = False,
    dry_run: DryRun = False,
    yes: Yes = False,
    stack: StackName = DEFAULT_STACK,
    json: Json = False,
) -> None:
    """Stop managing resources, and leave them as they are.

    eksid then no longer changes or revokes them.
    """
    from eksid.api import Installation
    from eksid.cli.reports.ownership import confirm_and_run

    confirmation = Confirmation(yes=yes, json=json, dry_run=dry_run)
    installation = Installation(stack)
    plan = installation.plan_release(
        cluster=cluster, principal=principal, everything=everything, ending=ending, dry_run=dry_run
    )
    confirm_and_run(plan, installation.release, confirmation)
