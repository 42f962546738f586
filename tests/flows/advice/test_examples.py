"""The examples and the docs' roles work together, on the stack that the README deploys."""

import json
import re
import shlex

import yaml

from eksid.sandbox import ACCOUNT
from tests.flows.advice.user import policy
from tests.support.fleet import trusting
from tests.support.paths import ROOT
from tests.unit.api.generate.support import role as print_role


def deploy_as_the_readme_does(fleet, **more):
    passable = re.search(r"'PassableRoles=(\S+)'", (ROOT / "README.md").read_text())[1]
    fleet.sandbox.update_stack({"PassableRoles": passable.replace("111122223333", ACCOUNT), **more})
    fleet.cluster("prod", env="prod")
    fleet.settle()


def test_every_example_can_be_applied_beside_the_others(fleet):
    on = dict.fromkeys(("ManageTrustPolicies", "ManageNodePolicies", "SelfManagedClusters"), "true")
    deploy_as_the_readme_does(fleet, **on, AttachablePolicies=fleet.arn("nodes/*", "policy"))
    paths = sorted((ROOT / "examples").glob("*.yaml"))
    mappings = [m for path in paths for m in yaml.safe_load(path.read_text()).get("mappings", ())]
    roles = {mapping["role"] for mapping in mappings if "role" in mapping}
    for written in sorted(role for role in roles if not re.search(r"\d{12}", role)):
        fleet.role(
            written.rpartition(":role/")[2].format(cluster="prod"), trusting("ec2.amazonaws.com")
        )
    fleet.iam.create_user(UserName="dana")
    assert fleet.run("apply", *paths, "--yes").code == 0
    fleet.settle()

    assert [row for row in fleet.rows() if row["state"] not in ("active", "pending")] == []
    assert fleet.entry("prod", fleet.arn("apps/KarpenterNodeRole-prod"))["type"] == "EC2_LINUX"
    assert fleet.associations("prod").keys() == {"external-dns/external-dns", "bi/reports"}


def test_the_presets_page_gives_a_role_that_works_and_passes_review(fleet):
    deploy_as_the_readme_does(fleet)
    page = (ROOT / "docs/presets.md").read_text()
    template = print_role(*shlex.split(re.search(r"(?m)^eksid role (.+) >", page)[1])).out
    resources = yaml.load(template, yaml.BaseLoader)["Resources"].values()
    (role,) = (each["Properties"] for each in resources if each["Type"] == "AWS::IAM::Role")
    role["AssumeRolePolicyDocument"] = json.dumps(role["AssumeRolePolicyDocument"])
    needed = ("RoleName", "Path", "AssumeRolePolicyDocument", "Tags")
    fleet.iam.create_role(**{key: role[key] for key in needed})
    fleet.store(**yaml.safe_load(re.search(r"(?s)```yaml\n(.+?)```", page)[1]))

    assert fleet.associations("prod") == {"external-dns/external-dns": "apps/external-dns"}
    assert fleet.run("review", "--json").json["findings"] == []


def test_the_tags_pages_trust_statement_works_and_passes_review(fleet):
    deploy_as_the_readme_does(fleet)
    statement = re.search(r"(?s)```json\n(.+?)```", (ROOT / "docs/tags.md").read_text())[1]
    trust = policy(json.loads(statement))
    fleet.role("apps/payments/api", trust, clusters="env=prod", pod_identity="payments/api")
    fleet.store(**yaml.safe_load((ROOT / "examples/guardrails.yaml").read_text()))

    assert fleet.associations("prod") == {"payments/api": "apps/payments/api"}
    assert fleet.run("review", "--json").json["findings"] == []
