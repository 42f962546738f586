"""Prints roles, and deploys the CloudFormation ones."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout

import pytest

from eksid.api.generate.roles.catalog import built_in
from eksid.cli.main import main
from eksid.sandbox import ACCOUNT
from eksid.sandbox.stack.template import Place, resolve
from tests.external.deployed.support import ROOT
from tests.support.fleet import Ran

OWN_PRESET = ROOT / "examples/presets/log-store.yaml"
ISSUER = "https://oidc.eks.us-east-1.amazonaws.com/id/0123456789ABCDEF0123456789ABCDEF"
CLUSTER_NAME = "${aws:PrincipalTag/eks-cluster-name}"
RESOURCES = {
    "hostedZone": ("--hosted-zone", "Z0123456789ABC"),
    "bucket": ("--bucket", "acme-data"),
    "secret": ("--secret", "prod/*"),
    "parameter": ("--parameter", "/prod/*"),
    "key": ("--key", "1234abcd-12ab-34cd-56ef-1234567890ab"),
    "queue": ("--queue", f"events-{CLUSTER_NAME}"),
    "nodeRole": ("--node-role", "nodes/*"),
}
# What YAML, Fn::Sub or HCL would take for its own.
AWKWARD = [
    *("${aws:username}", "${AWS::Region}", "${account}", "${!x}", "$${x}", "$$${x}", "${", "$"),
    *('${file("x")}', "%{ if true }", "%%{x}", "a\\b\\", '"', "'", "# x: y", "caf\xe9", "{{x}}"),
]


def role(*arguments):
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as stop:
        main(["role", *map(str, arguments)])
    return Ran(stop.value.code or 0, out.buffer.getvalue().decode(), err.getvalue())


def printed(*arguments, clusters="all"):
    ran = role(*arguments, "--clusters", clusters)
    assert ran.code == 0, ran.err
    return ran.out


def narrowed(name):
    """The preset, with every resource option that it takes."""
    return [name, *(word for kind in built_in(name).kinds for word in RESOURCES[kind])]


def least(name):
    return [name, *(word for kind in built_in(name).needs[:1] for word in RESOURCES[kind])]


def saved(folder, content):
    path = folder / f"file-{len(list(folder.iterdir()))}.yaml"
    path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
    return path


def awkward_statement(partition="{partition}", account="{account}"):
    values = [*AWKWARD, *(f"{account}{text}" for text in AWKWARD), "no", "007", "null", "1e3"]
    return {
        "Effect": "Allow",
        "Action": "s3:GetObject",
        "Resource": [f"arn:{partition}:s3:::data/{text} {account}" for text in AWKWARD],
        "Condition": {"StringEquals": {"aws:ResourceTag/${x}%{y}": values}},
    }


def many_statements(number, resources=30):
    return [
        {
            "Effect": "Allow",
            "Action": "s3:GetObject",
            "Resource": [f"arn:aws:s3:::{'b' * 50}/{n}/{m}" for m in range(resources)],
        }
        for n in range(number)
    ]


def resolved(folder, template):
    """The role's properties, with the template's functions evaluated."""
    place = Place("role", ACCOUNT, "us-east-1", endpoint="")
    return resolve(saved(folder, template), place, {}).resources["Role"].properties


def deploy(fleet, template):
    fleet.sandbox.client("cloudformation").create_stack(
        StackName=resolved(fleet.folder, template)["RoleName"],
        TemplateBody=template,
        Capabilities=["CAPABILITY_NAMED_IAM"],
    )
