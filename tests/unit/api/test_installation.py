"""The Python API, as a program uses it."""

import json
import re
import subprocess
import sys
from pathlib import Path

import boto3
import pytest
from botocore.exceptions import ClientError, EndpointConnectionError, NoCredentialsError

from eksid.api import (
    AccessDenied,
    BadCredentials,
    Failed,
    Installation,
    InvalidInput,
    StackNotFound,
    StalePlan,
    TimedOut,
)
from eksid.api.errors import public_errors
from tests.support.fleet import trusting
from tests.support.paths import ROOT
from tests.support.waiting import while_waiting

PAGE = ROOT / "docs/python.md"
VIEW = {"name": "m", "role": "api", "clusters": "all", "access": ["view"]}


@pytest.fixture
def prod(fleet, monkeypatch):
    while_waiting(monkeypatch, fleet.sandbox)
    fleet.cluster("prod")
    fleet.role("api")
    return fleet


def test_the_examples_on_the_page_grant_access(prod, monkeypatch, tmp_path, capsys):
    Path(prod.file(mappings=[VIEW])).rename(tmp_path / "platform.yaml")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.S)), {})
    out = capsys.readouterr().out
    assert prod.entries("prod") == {"api": {"View"}}
    for printed in ("prod create", "\nready\n", "Reading clusters 1 1", "InvalidInput Nothing is"):
        assert printed in out


def test_the_api_imports_no_terminal_library_and_its_constructor_calls_nothing():
    code = (
        "import sys; from eksid.api import Installation; Installation();"
        "sys.exit(bool({'typer', 'rich', 'click', 'eksid.cli'} & sys.modules.keys()))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_file_is_applied_and_deleted_in_silence(prod, capsys):
    eksid, path = Installation(session=boto3.Session()), prod.file(mappings=[VIEW])
    capsys.readouterr()
    plan = eksid.plan([path])
    assert (plan.needs_attention, eksid.files().files) == (True, [])
    revision = eksid.apply(plan).revision
    prod.settle()
    assert [grant.state for grant in eksid.status().grants] == ["active"]
    again = eksid.apply(eksid.plan(path))
    assert (again.applied, again.revision, again.needs_attention) == (False, revision, False)

    deletion = eksid.plan_delete("platform")
    for method, wrong in ((eksid.apply, eksid.plan()), (eksid.delete, plan)):
        with pytest.raises(InvalidInput):
            method(wrong)
    eksid.delete(deletion)
    prod.settle()
    assert prod.entries("prod") == {}
    assert eksid.history(limit=1).history[0].account == "123456789012"
    assert capsys.readouterr().err == ""


def test_a_plan_does_not_overwrite_a_later_change(prod):
    plan = Installation().plan(prod.file(mappings=[VIEW]))
    prod.apply(mappings=[VIEW | {"access": ["edit"]}])
    with pytest.raises(StalePlan):
        Installation().apply(plan)
    prod.settle()
    assert prod.entries("prod") == {"api": {"Edit"}}


@pytest.mark.parametrize("paths", [[], ["a.yaml", "b.yaml"], "no-such-file.yaml"])
def test_wrong_paths_are_refused_before_aws_is_called(paths):
    with pytest.raises(InvalidInput):
        Installation().plan(paths)


@pytest.mark.parametrize(
    ("error", "public"),
    [
        (NoCredentialsError(), BadCredentials),
        (ClientError({"Error": {"Code": "ExpiredToken"}}, "Query"), BadCredentials),
        (ClientError({"Error": {"Code": "AccessDeniedException"}}, "Query"), AccessDenied),
        (EndpointConnectionError(endpoint_url="http://127.0.0.1:9"), Failed),
    ],
)
def test_botocores_errors_are_translated(error, public):
    with pytest.raises(public), public_errors():
        raise error


def test_errors_have_types(prod):
    with pytest.raises(StackNotFound):
        Installation("other").status()
    with pytest.raises(TimedOut) as raised:
        Installation().wait(cluster="prod", timeout=0.001)
    assert raised.value.result.ready is False


def test_wait_prints_the_caveat_of_a_ready_grant(prod):
    prod.allow_everything()
    trust = json.loads(trusting())
    trust["Statement"][0]["Condition"] = {"StringEquals": {"aws:SomeNewKey": "x"}}
    prod.role("pod", trust=json.dumps(trust), clusters="all", pod_identity="pay/api")
    ran = prod.run("wait", "--role", "pod")
    reason = prod.row(state="active")["reason"]
    assert (ran.code, bool(reason), reason in ran.out) == (0, True, True)


def test_orphans_are_judged_by_aws_and_not_by_a_restored_table(prod):
    prod.allow_everything()
    prod.role("old", clusters="all", access="view")
    prod.settle()
    backup = prod.table()
    prod.cluster("later")
    prod.tag("api", clusters="all", access="view")
    prod.settle()
    prod.restore(backup)

    eksid = Installation()
    plan = eksid.plan_adoption(orphans=True)
    assert sorted(each.cluster for each in plan.resources) == ["later", "later", "prod"]
    assert eksid.adopt(plan).failures == []
    prod.settle()
    for cluster in ("prod", "later"):
        assert prod.entries(cluster) == {"api": {"View"}, "old": {"View"}}
    assert {row.state for row in eksid.status().grants} == {"active"}
