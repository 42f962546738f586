"""What every command has in common."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer.main

from eksid.cli.main import app
from eksid.sandbox.aws import AwsError
from tests.support.paths import ROOT

EKSID = Path(sys.executable).with_name("eksid")


def one_line(ran):
    assert (ran.code, ran.out, ran.err.count("\n")) == (1, "", 1)
    return ran.err


def test_missing_credentials_are_one_line(fleet, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert "No AWS credentials" in one_line(fleet.run("status"))


@pytest.mark.parametrize(
    ("variable", "value", "said"),
    [
        ("AWS_REGION", "eu-west-1", "no stack named eksid in eu-west-1"),
        ("AWS_REGION", "not a region", "not a region"),
        ("AWS_PROFILE", "absent", "absent"),
    ],
)
def test_a_wrong_environment_is_one_line(fleet, monkeypatch, variable, value, said):
    monkeypatch.setenv(variable, value)
    assert said in one_line(fleet.run("history"))


def test_access_denied_is_one_line(fleet):
    def deny(call, proceed):
        if call.service == "dynamodb":
            raise AwsError("AccessDeniedException", "not authorized to perform:\ndynamodb:Query")
        return proceed()

    fleet.sandbox.aws.middleware.append(deny)
    assert "dynamodb:Query" in one_line(fleet.run("plan"))


def test_one_mapping_on_many_clusters_is_a_few_plain_lines(fleet):
    fleet.sandbox.drop_events = 1.0
    fleet.role("api")
    for index in range(30):
        fleet.cluster(f"c{index:02}", mode="API" if index else "API_AND_CONFIG_MAP")
    mapping = {
        "name": "m",
        "role": "api",
        "clusters": "all",
        "podIdentity": ["a/b"],
        "groups": ["g"],
    }
    settings = [{"clusters": "all", "oidcProvider": True}]
    ran = fleet.run("plan", fleet.file(mappings=[mapping], clusterSettings=settings))
    names = ", ".join(f"c{number:02}" for number in range(30))
    assert (
        f"On 30 clusters ({names}):\n"
        "  + create association a/b: role/api\n"
        "  + create access entry role/api: groups g (possible administrator)\n"
        "  + create OIDC provider\n"
    ) in ran.out
    assert "aws-auth is also in force on c00." in ran.out
    assert ran.out.endswith("Plan: 90 to create, 0 to change, 0 to delete, on 30 clusters.\n")
    assert len(ran.out.splitlines()) < 25  # ten of them say what the file gives
    assert ran.err == ""


def test_the_shell_completes_commands():
    asked = {"_EKSID_COMPLETE": "complete_bash", "COMP_WORDS": "eksid sta", "COMP_CWORD": "1"}
    done = subprocess.run([EKSID], env=os.environ | asked, capture_output=True, text=True)
    assert done.stdout.split() == ["status"]


def test_the_reference_names_every_command_and_option():
    reference = ROOT.joinpath("docs/cli.md").read_text()
    words = set(re.findall(r"[\w-]+", reference))
    for name, command in typer.main.get_command(app).commands.items():
        assert f"`eksid {name}" in reference
        options = {each.opts[0] for each in command.params if each.opts[0].startswith("--")}
        assert options - words == set(), name
