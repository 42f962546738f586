"""The fixes that a team is given when its request is refused."""

from datetime import UTC, datetime, timedelta

import time_machine

from eksid.api.team import requests
from tests.flows.advice.user import case, found
from tests.flows.commands.test_teams import PREVIEWS, Caller
from tests.support.fleet import Fleet


def ask(namespace="pay-pr-1"):
    asked = ("--role", "api", "--clusters", "prod", "--pod-identity", f"{namespace}/api")
    return ("grant", *asked, "--for", "1h", "--reason", "PR", "--yes")


def join_a_team(user):
    """From now on, the user runs `grant` as the team's pipeline."""
    user.store(guardrails=[PREVIEWS | {"clusters": "all"}])
    user.role("apps/pay/api")
    user.settle()
    administrator = Fleet(user.sandbox, user.folder, user.capsys)
    team = Caller(administrator, user.monkeypatch, user.sandbox.outputs["RequesterPolicyArn"])
    user.run = lambda *words: (team if words[0] == "grant" else administrator).run(*words)


def end_the_first(user, advice):
    listed = user.run(*found(r"`eksid (grant --list)`", advice).split(), "--json")
    assert user.run("grant", "--end", listed.json["grants"][0]["id"], "--yes").code == 0


@case("bad-signature")
def set_the_clock(user):
    join_a_team(user)
    slow = time_machine.travel(datetime.now(UTC) - timedelta(minutes=10))(requests._proof)
    with user.monkeypatch.context() as patch:
        patch.setattr(requests, "_proof", slow)
        found("this machine's clock", (yield ask()))


@case("unknown-caller")
def assume_the_role_again(user):
    join_a_team(user)
    with user.replies("GetCallerIdentity", "AROA", "AROX"):  # a session of an earlier role
        found("Assume a role", (yield ask()))


@case("too-many-requests")
def end_a_request_to_make_room(user):
    join_a_team(user)
    user.monkeypatch.setattr("eksid_core.model.requests.MOST_REQUESTS", 1)
    assert user.run(*ask()).code == 0
    end_the_first(user, (yield ask("pay-pr-2")))


@case("too-many-requests")
def end_a_request_before_the_limit(user):
    join_a_team(user)
    user.monkeypatch.setattr("eksid.api.operate.doctor.fleet._NEARLY_FULL", 1)
    assert user.run(*ask()).code == 0
    end_the_first(user, (yield ("doctor",)))


@case("ask-again")
def ask_again_for_what_an_apply_took(user):
    join_a_team(user)
    both = (*ask(), "--pod-identity", "pay-pr-2/api")
    assert user.run(*both).code == 0
    for namespace in ("{team}-pr-1", "{team}-pr-*"):
        guardrail = PREVIEWS | {"clusters": "all", "namespaces": [namespace]}
        user.run("apply", user.file(guardrails=[guardrail]), "--yes")
        user.settle()
    found("the same `eksid grant`", (yield ("status",)))
    assert user.run(*both).code == 0
