"""The `import` command."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from eksid.api.choices import DEFAULT_STACK
from eksid.cli.ending import end
from eksid.cli.options import ClusterFilter, Json, StackName
from eksid_core.model.text import Invalid


def import_(
    file: Annotated[
        Path | None, typer.Argument(metavar="FILE", help="What to import; - is standard input.")
    ] = None,
    live: Annotated[bool, typer.Option("--live", help="Read this account's clusters.")] = False,
    cluster: ClusterFilter = None,
    regions: Annotated[
        list[str] | None,
        typer.Option("--region", metavar="REGION", help="Where --live looks. Repeat it for more."),
    ] = None,
    by_tag: Annotated[
        str | None,
        typer.Option(
            "--by-tag", metavar="KEY", help="With --live, select clusters by this tag's values."
        ),
    ] = None,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="The mappings file's name.")
    ] = None,
    offline: Annotated[bool, typer.Option("--offline", help="Check nothing against IAM.")] = False,
    removed: Annotated[
        bool, typer.Option("--removed", help="Print only Terraform's removed blocks.")
    ] = False,
    check: Annotated[
        bool, typer.Option("--check", help="Say whether the cluster can drop this aws-auth.")
    ] = False,
    stack: StackName = DEFAULT_STACK,
    json: Json = False,
) -> None:
    """Print a mappings file for the access that you have today.

    It reads aws-auth, eksctl, Terraform, IRSA annotations or live clusters.
    FILE is the aws-auth ConfigMap, an eksctl ClusterConfig, or the output of `terraform show -json`
    or `kubectl get sa -A -o json`. It changes nothing, and only --check needs the stack.

    \b
    Examples:
      eksid import aws-auth.yaml --cluster prod-eu
      eksid import --live
    """
    from eksid.api import Installation
    from eksid.api.importing import import_file, import_live
    from eksid.cli.reports.imports import say_coverage, say_imported

    if by_tag is not None and not live:
        raise Invalid("--by-tag goes with --live, which reads the clusters' tags.")
    if check:
        if live or regions or name or offline or removed:
            raise Invalid("--check takes only FILE and --cluster. Leave out the other options.")
        if not (file and cluster):
            raise Invalid("--check needs the aws-auth ConfigMap as FILE, and --cluster.")
        end(Installation(stack).check_aws_auth(file, cluster=cluster), say_coverage, json)
    if live == (file is not None):
        raise Invalid("Say what to import: either a FILE or --live.")
    if live and offline:
        raise Invalid("--live reads AWS. Leave out --offline.")
    if regions and not live:
        raise Invalid("--region goes with --live. For a file, pass --cluster REGION/NAME.")
    if file:
        result = import_file(
            file, cluster=cluster, name=name, offline=offline, only_terraform=removed, stack=stack
        )
    elif removed:
        raise Invalid("--removed goes with the output of `terraform show -json`, not with --live.")
    else:
        result = import_live(regions or (), cluster=cluster, by_tag=by_tag, name=name, stack=stack)
    end(result, partial(say_imported, only_removed=removed), json)
