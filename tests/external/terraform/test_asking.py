"""`plan --terraform` reads the real Terraform's plans, and foretells what applying them does."""

import shutil
from pathlib import Path

from tests.external.terraform.support import initialise, terraform
from tests.support.fleet import OPEN_GUARDRAIL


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
