"""`plan --terraform` reads the real Terraform's plans, and foretells what applying them does."""

import json
import shutil
from pathlib import Path

from tests.external.terraform.support import initialise, terraform
from tests.support.fleet import OPEN_GUARDRAIL, trusting


def test_a_plan_is_judged_before_it_is_applied(fleet, tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "asking", tmp_path / "asking")
    initialise(folder, provider="")
    fleet.cluster("prod", env="prod")
    fleet.apply(guardrails=[OPEN_GUARDRAIL | {"roles": ["apps/*"], "namespaces": ["payments"]}])

    def run(*arguments):
        return terraform(folder, *arguments, endpoint=fleet.sandbox.url)

    def judged(*shown):
        (tmp_path / "plan.json").write_text(run("show", "-json", *shown))
        return fleet.run("plan", "--terraform", tmp_path / "plan.json", "--json")

    def states(rows, cluster):
        return {row["subject"]: row["state"] for row in rows if row["cluster"] == cluster}

    run("plan", "-out=plan")
    first = judged("plan")
    known = {
        "payments/app-0": "active",
        "payments/app-1": "active",
        "search/app-0": "denied",
        "search/app-1": "denied",
        "payments/batch": "blocked",
    }
    assert first.code == 3
    for cluster in ("prod", "new"):
        assert states(first.json["grants"], cluster) == known | {"payments/trusting": "unknown"}
    assert [line.partition(":")[0] for line in first.json["unknown"]] == [
        f"aws_iam_role.late_{what}" for what in ("owner", "tag", "trust")
    ]

    run("apply", "plan")
    fleet.settle()
    assert states(fleet.rows(), "new").items() >= known.items()
    state = judged()
    assert (state.code, "is a Terraform state" in state.err + state.out) == (2, True)

    run("plan", "-out=plan", "-var=changed=true")
    second = judged("plan").json
    assert second["unknown"] == []
    assert {(s["action"], s["resource"]) for s in second["changes"] if s["cluster"] == "prod"} == {
        ("delete", "association#payments/app-0"),
        ("delete", "association#payments/app-1"),
        ("create", "association#payments/batch"),
    }
    run("apply", "plan")
    fleet.settle()
    assert states(second["grants"], "prod") == states(fleet.rows(), "prod")


IGNORING = """
variable "owner" {}
variable "prefixes" { default = ["eksid/"] }

provider "aws" {
  skip_metadata_api_check = true
  ignore_tags { key_prefixes = concat(var.prefixes, ["env"]) }
}

resource "aws_iam_role" "ledger" {
  name               = "ledger"
  assume_role_policy = TRUST
  tags               = { owner = var.owner, "eksid/clusters" = "all" }
}
"""


def test_ignored_tags_are_written_by_a_create_and_left_by_an_update(fleet, tmp_path):
    text = IGNORING.replace("TRUST", json.dumps(trusting()))
    folder = initialise(tmp_path / "root", text, provider="")
    fleet.cluster("prod")
    fleet.allow_everything()

    def foretold(owner):
        def run(*arguments):
            return terraform(folder, *arguments, endpoint=fleet.sandbox.url)

        run("plan", "-out=plan", f"-var=owner={owner}")
        (tmp_path / "plan.json").write_text(run("show", "-json", "plan"))
        plan = fleet.run("plan", "--terraform", tmp_path / "plan.json", "--json").json
        run("apply", "plan")
        fleet.settle()
        return plan

    foretold("ann")
    fleet.tag("ledger", pod_identity="pay/ledger")
    fleet.settle()
    assert fleet.associations("prod") == {"pay/ledger": "ledger"}
    plan = foretold("bob")
    assert (plan["changes"], plan["unknown"]) == ([], [])
    assert fleet.associations("prod") == {"pay/ledger": "ledger"}
