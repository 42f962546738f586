"""A suggested command acts on the stack that was asked about, and users' text is left alone."""

import shlex

import pytest

from tests.support.fixes import commands_in
from tests.support.fleet import mapping
from tests.support.waiting import while_waiting

NAMED = ("--stack", "eksid")
WHY = "ran `eksid sync` twice: eksid apply"
NOTE = "Start any command in it with: eksid --stack eksid"


@pytest.fixture
def prod(fleet, monkeypatch):
    while_waiting(monkeypatch, fleet.sandbox)
    fleet.cluster("prod")
    fleet.role("api")
    fleet.apply(mappings=[mapping("api", access=["cluster-admin"])])
    monkeypatch.setenv("EKSID_STACK", "another")
    return fleet


def test_a_fix_can_be_followed_as_printed_and_the_reason_beside_it_is_unchanged(prod):
    prod.run("revoke", "role/api", "--reason", WHY, "--yes", *NAMED)
    (row,) = prod.run("status", "--json", *NAMED).json["grants"]
    assert WHY in row["reason"]
    assert row["reason"] in prod.run("status", *NAMED).out
    (answer,) = prod.run("explain", "api", "--json", *NAMED).json["answers"]
    assert answer["fix"] in prod.run("explain", "api", *NAMED).out
    (arguments,) = commands_in(answer["fix"])
    assert arguments == [*NAMED, "reinstate", "role/api"]
    assert prod.run(*arguments, "--yes").code == 0
    prod.settle()
    assert len(prod.entries("prod")) == 1


def test_a_revocation_that_is_not_finished_names_the_stack_to_check_again(prod):
    with prod.failing("eks:DeleteAccessEntry"):
        ran = prod.run("revoke", "api", "--reason", WHY, "--yes", "--timeout=0", "--json", *NAMED)
    left = {each["kind"]: each["command"] for each in ran.json["clusters"][0]["still_works"]}
    again = ["eksid", *NAMED, "revoke", ran.json["principal"], "--reason", WHY]
    assert shlex.split(left["unreached"]) == again
    prod.settle()


def test_the_history_is_shown_as_recorded_with_a_note(prod):
    prod.run("revoke", "role/api", "--reason", WHY, "--yes", *NAMED)
    ran = prod.run("history", *NAMED)
    assert (WHY in ran.out, NOTE in ran.err) == (True, True)


def test_the_commands_of_a_fix_are_read_as_a_shell_would():
    fix = "Run `eksid wait --role 'role/a`b/c'`, or `aws help`. It's `eksid sync`."
    assert commands_in(fix) == [["wait", "--role", "role/a`b/c"], ["sync"]]


def test_reports_and_errors_name_the_stack_in_each_command(prod):
    for line in (
        "doctor",
        "doctor --json",
        "review",
        "review --csv",
        "review --html",
        "sync",
        "approve nothing",
        "rollback nothing",
        "reinstate nobody",
        "grant --end nothing",
        "explain",
        "explain --cluster prod --service-account a/b --json",
        "status --cluster nowhere",
    ):
        ran = prod.run(*line.split(), *NAMED)
        assert "`eksid --stack eksid " in ran.out + ran.err, line
        assert NOTE not in ran.err, line
