"""The `role` command. It needs no AWS, and creates nothing."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from eksid.api.choices import Format, TrustMode
from eksid.cli import completion
from eksid.cli.ending import end
from eksid.cli.options import Json
from eksid.cli.output import say, say_document
from eksid_core.model.text import Invalid

One = str | None
Some = list[str] | None


def _option(metavar: str, says: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=says, show_default=False)


def role(
    preset: Annotated[
        One,
        typer.Argument(
            help="A preset's name, or a file of your own.", autocompletion=completion.presets
        ),
    ] = None,
    clusters: Annotated[Some, _option("SELECTOR", "Where it is for, or all. Required.")] = None,
    listing: Annotated[bool, Option("--list", help="List the presets.")] = False,
    output: Annotated[Format, Option("--format", help="What to print.")] = Format.CLOUDFORMATION,
    trust: Annotated[TrustMode, Option(help="How pods get the role.")] = TrustMode.POD_IDENTITY,
    issuer: Annotated[Some, _option("URL", "A cluster's OIDC issuer, for IRSA.")] = None,
    irsa_cluster: Annotated[One, _option("NAME", "Its name, for a per-cluster policy.")] = None,
    namespace: Annotated[One, _option("NAME", "Instead of the preset's.", "--namespace")] = None,
    service_account: Annotated[One, _option("NAME", "Instead of the preset's.")] = None,
    name: Annotated[One, _option("ROLE", "The role's name; by default, the preset's.")] = None,
    path: Annotated[str, _option("/PATH/", "The role's path.")] = "/",
    boundary: Annotated[One, _option("ARN", "A permissions boundary.")] = None,
    hosted_zone: Annotated[Some, _option("ID", "Only this Route 53 zone.")] = None,
    bucket: Annotated[Some, _option("NAME", "Only this S3 bucket.")] = None,
    secret: Annotated[Some, _option("NAME", "Only this Secrets Manager secret.")] = None,
    parameter: Annotated[Some, _option("NAME", "Only this SSM parameter.")] = None,
    key: Annotated[Some, _option("ID", "A KMS key that it may use.")] = None,
    queue: Annotated[Some, _option("NAME", "Only this SQS queue.")] = None,
    node_role: Annotated[Some, _option("ROLE", "A role that it may give to nodes.")] = None,
    policy: Annotated[Some, _option("ARN", "A managed policy to attach as well.")] = None,
    statements: Annotated[list[Path] | None, _option("FILE", "IAM statements to add.")] = None,
    no_preset_policy: Annotated[
        bool, Option("--no-preset-policy", help="Leave out the preset's own permissions.")
    ] = False,
    json: Json = False,
) -> None:
    """Print an add-on's IAM role, as CloudFormation or Terraform.

    The role has its eksid tags.
    Repeat an option to name several issuers, resources, policies or files.

    \b
    Example:
      eksid role ebs-csi --clusters env=prod --format terraform
    """
    from eksid.api import presets
    from eksid.api.generate.roles.reference import list_presets
    from eksid.api.generate.roles.role import Choices
    from eksid.cli.reports.role import say_presets

    if listing:
        end(list_presets(), say_presets, json)
    if json:
        raise Invalid("--json goes with --list. Choose a role's form with --format.")
    if preset is None:
        raise Invalid(
            "Name a preset, or a file of your own. `eksid role --list` shows the presets."
        )
    choices = Choices(
        clusters=" ".join(clusters or ()),
        trust=trust,
        issuers=issuer or (),
        irsa_cluster=irsa_cluster,
        namespace=namespace,
        service_account=service_account,
        name=name,
        path=path,
        boundary=boundary,
        resources={
            "hostedZone": hosted_zone or (),
            "bucket": bucket or (),
            "secret": secret or (),
            "parameter": parameter or (),
            "key": key or (),
            "queue": queue or (),
            "nodeRole": node_role or (),
        },
        policies=policy or (),
        statements=statements or (),
        preset_policy=not no_preset_policy,
    )
    made = presets.role(preset, choices, output)
    say_document(made.text)
    for warning in made.warnings:
        say(warning, "yellow", err=True)
