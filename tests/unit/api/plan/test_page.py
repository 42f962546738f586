"""The commands of docs/tags.md."""

import re
import shlex

from tests.support.fleet import trusting
from tests.support.paths import ROOT
from tests.support.waiting import while_waiting
from tests.unit.api.plan.test_tags import new_role, terraform_plan


def test_the_commands_of_the_page_work(fleet, monkeypatch):
    page = (ROOT / "docs/tags.md").read_text().replace("\\\n", "")
    tags = dict(re.findall(r'"(eksid/[\w-]+)" += "(.+)"', page))
    (fleet.folder / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(fleet.folder)
    terraform_plan(fleet.folder, new_role("api", tags, trusting(), "/apps/payments/"))
    fleet.cluster("prod", env="prod")
    fleet.eks().create_addon(clusterName="prod", addonName="eks-pod-identity-agent")
    fleet.run("apply", "examples/guardrails.yaml", "--yes")
    fleet.settle()

    ((command, shown),) = re.findall(r"(?ms)^\$ eksid ([^\n]+)\n(.+?)```", page)
    ran = fleet.run(*shlex.split(command))
    assert (ran.code, shown in ran.out) == (3, True)

    *checks, wait, explain = map(shlex.split, re.findall(r"(?m)^eksid (.+)", page))
    assert [fleet.run(*each).code for each in checks] == [0, 0, 0]
    for late_or_denied in (
        new_role("api", tags, None, "/apps/payments/"),
        new_role("api", tags, trusting()),
    ):
        terraform_plan(fleet.folder, late_or_denied)
        assert fleet.run(*checks[-1]).code == 3
    fleet.role("apps/payments/api", **{k.removeprefix("eksid/"): v for k, v in tags.items()})
    while_waiting(monkeypatch, fleet.sandbox)
    assert fleet.run(*wait).code == 0
    assert fleet.run(*explain).code == 0
    assert fleet.associations("prod") == {"payments/api": "apps/payments/api"}
