"""terraform/ready, with the real provider, against a stack that runs by itself."""

import json

import pytest

from tests.external.deployed.support import ROOT
from tests.external.terraform.support import PROGRAMS, initialise, terraform
from tests.support.fleet import trusting

MODULE = ROOT / "terraform/ready"
CONFIGURATION = f"""
variable "function" {{}}
variable "account" {{}}

resource "aws_iam_role" "api" {{
  name               = "api"
  assume_role_policy = {json.dumps(trusting())}
  tags               = {{ "eksid/clusters" = "all", "eksid/pod-identity" = var.account }}
}}

module "ready" {{
  source   = "{MODULE}"
  function = var.function
  role     = aws_iam_role.api.arn
  triggers = aws_iam_role.api.tags
}}

resource "aws_iam_user" "release" {{
  name       = "release"
  depends_on = [module.ready]
}}
"""


@pytest.mark.parametrize("tool", PROGRAMS)
def test_a_denial_stops_the_apply_a_grant_comes_first_and_destroy_asks_nothing(
    live, tmp_path, tool
):
    live.cluster("prod")
    rule = {"name": "pay", "roles": ["*"], "clusters": "all", "namespaces": ["pay"]}
    live.apply(guardrails=[rule | {"podIdentity": True}])
    folder, calls = initialise(tmp_path / "root", CONFIGURATION, tool=tool), []
    terraform(folder, "validate", tool=tool)
    live.sandbox.aws.middleware.insert(0, lambda call, on: calls.append(call.operation) or on())

    def run(command, account, code=0):
        variables = (
            f"-var=function={live.sandbox.outputs['ReadyFunctionArn']}",
            f"-var=account={account}",
        )
        arguments = (command, "-auto-approve", "-json", *variables)
        lines = terraform(folder, *arguments, endpoint=live.sandbox.url, codes=(code,), tool=tool)
        return " ".join(json.loads(line)["@message"] for line in lines.splitlines())

    said = run("apply", "web/api", code=1)
    assert "web/api for role/api on prod is denied" in said
    assert live.row(state="denied")["reason"][:40] in said
    assert "CreateUser" not in calls
    state = json.loads((folder / "terraform.tfstate").read_text())
    assert [each["type"] for each in state["resources"] if each["instances"]] == ["aws_iam_role"]

    live.sandbox.drop_events = 1.0  # so only the gate can bring the grant about
    run("apply", "pay/api")
    assert calls.index("CreatePodIdentityAssociation") < calls.index("CreateUser")
    assert live.associations("prod") == {"pay/api": "api"}

    live.sandbox.delete_stack()
    calls.clear()
    variables = ("-var=function=gone", "-var=account=pay/api")
    terraform(folder, "destroy", "-auto-approve", *variables, endpoint=live.sandbox.url, tool=tool)
    assert ("Invoke" in calls, live.iam.list_users()["Users"]) == (False, [])


def test_the_modules_are_formatted():
    assert terraform(MODULE.parent, "fmt", "-check", "-diff", "-recursive") == ""
