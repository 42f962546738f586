"""The example repository's workflow, with each job's own rights."""

import os
import re
import shlex
import shutil
from pathlib import Path

import yaml

from tests.support.paths import ROOT

EXAMPLE = ROOT / "examples/repository"
WORKFLOW = yaml.safe_load((EXAMPLE / ".github/workflows/access.yml").read_text())
JOBS = WORKFLOW["jobs"]


def test_no_expression_is_pasted_into_a_script_and_only_the_approved_job_administers():
    steps = [step for job in JOBS.values() for step in job["steps"]]
    assert [step for step in steps if "${{" in step.get("run", "")] == []
    assert WORKFLOW["permissions"] == {}
    administering = {name for name, job in JOBS.items() if "ADMINISTRATOR" in str(job)}
    assert (
        administering == {name for name, job in JOBS.items() if "environment" in job} == {"apply"}
    )


def test_a_change_is_commented_applied_and_rolled_back(fleet, become, monkeypatch):
    def run(job):
        for step in JOBS[job]["steps"]:
            if role := step.get("with", {}).get("role-to-assume"):
                become(re.search(r"EKSID_(\w+)_ROLE", role)[1].title())
            for line in re.findall(r"(?m)^eksid (.*)", step.get("run", "")):
                command, _, allowed = os.path.expandvars(line).partition(" || test $? -eq ")
                command, _, output = command.partition(" > ")
                ran = fleet.run(*shlex.split(command))
                assert ran.code in (0, int(allowed or 0)), ran.err
                if output:
                    Path(output).write_text(ran.out)
        fleet.settle()

    monkeypatch.chdir(shutil.copytree(EXAMPLE, fleet.folder / "checkout"))
    monkeypatch.setenv("SET", WORKFLOW["env"]["SET"])
    fleet.cluster("prod", env="prod")
    fleet.role("platform-admin")
    fleet.role("payments-deploy")
    fleet.role("apps/payments/api", clusters="env=prod", pod_identity="payments/api")
    fleet.settle()
    run("comment")
    assert "payments/api" in Path("plan.md").read_text()
    assert fleet.entries("prod") == {}
    run("plan"), run("apply")
    granted = {"platform-admin": {"ClusterAdmin"}, "payments-deploy": {"Edit@payments"}}
    assert fleet.entries("prod") == granted
    assert fleet.associations("prod") == {"payments/api": "apps/payments/api"}

    Path("mappings/teams/payments.yaml").unlink()
    run("plan"), run("apply")
    assert fleet.entries("prod").keys() == {"platform-admin"}
    assert fleet.run("rollback", "--yes").code == 0
    fleet.settle()
    assert fleet.entries("prod") == granted
