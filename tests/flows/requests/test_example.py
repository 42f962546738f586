"""The preview workflow's own commands, with the rights that it asks for."""

import os
import shlex
import subprocess

import yaml

from tests.flows.requests.support import EXAMPLE, ROLE

WORKFLOW = yaml.safe_load((EXAMPLE / ".github/workflows/preview.yml").read_text())
(JOB,) = WORKFLOW["jobs"].values()


def test_no_expression_is_pasted_into_a_script_and_the_token_can_only_prove_who_it_is():
    assert [step for step in JOB["steps"] if "${{" in step.get("run", "")] == []
    assert (WORKFLOW["permissions"], JOB["permissions"]) == ({}, {"id-token": "write"})


def test_a_pull_request_has_its_role_from_opening_to_closing(teams, monkeypatch, minutes_pass):
    def eksid(words):
        ran = teams.run(teams.keys(), *words[1:])
        assert (words[0], ran.code) == ("eksid", 0), ran.out + ran.err
        return ran.out

    def happens(action, number):
        assert action in WORKFLOW[True]["pull_request"]["types"]  # YAML reads `on` as true
        for name, value in (WORKFLOW["env"] | {"GITHUB_REPOSITORY": "acme/payments"}).items():
            monkeypatch.setenv(
                name, value.replace("${{ github.event.pull_request.number }}", number)
            )
        condition = f"github.event.action {'==' if action == 'closed' else '!='} 'closed'"
        (step,) = [step for step in JOB["steps"] if step.get("if") == condition]
        if step.get("shell") == "python":
            exec(step["run"], {})
        else:
            eksid(shlex.split(os.path.expandvars(step["run"])))

    monkeypatch.setattr(
        subprocess, "run", lambda words, **_: subprocess.CompletedProcess(words, 0, eksid(words))
    )
    monkeypatch.setattr(subprocess, "check_call", eksid)
    happens("opened", "1"), happens("opened", "12")
    assert teams.access() == {"dev": {"payments-pr-1/api": ROLE, "payments-pr-12/api": ROLE}}
    before = {each["id"]: each["expires"] for each in teams.listed()}

    minutes_pass(10)
    happens("synchronize", "12")
    renewed = {
        each["pod_identity"][0]: each["expires"] > before[each["id"]] for each in teams.listed()
    }
    assert renewed == {"payments-pr-1/api": False, "payments-pr-12/api": True}

    happens("closed", "1"), happens("closed", "1")  # a run can be repeated
    assert teams.access() == {"dev": {"payments-pr-12/api": ROLE}}
