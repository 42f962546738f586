"""Every way of failing to read an account counts, alarms and shows, until a read succeeds."""

from datetime import UTC, datetime, timedelta

import time_machine

from eksid.sandbox import ACCOUNT
from tests.flows.organization.support import PAY, WEB
from tests.support.waiting import while_waiting
from tests.unit.handlers.test_reporting import breached

LISTING = "iam:GetAccountAuthorizationDetails"


def stale(org):
    return {row["account"] for row in org.hub.rows(state="active") if row["stale"]}


def entering(call):
    return PAY in call.params["RoleArn"]


def in_one_region(account):
    return lambda call: (call.account, call.region) == (account, "eu-west-1")


# Each is in another account than the one before, so its sweep also shows that one heal.
FAILURES = [
    ("sts:AssumeRole", "ServiceUnavailable", 503, entering, {PAY}),
    ("eks:ListClusters", "AccessDeniedException", 403, in_one_region(ACCOUNT), {ACCOUNT}),
    ("sts:AssumeRole", "Throttling", 400, entering, {PAY}),
    (LISTING, "ServiceFailure", 500, lambda call: call.account == ACCOUNT, {ACCOUNT}),
    ("eks:ListClusters", "ServerException", 500, in_one_region(PAY), {PAY}),
    ("organizations:ListAccounts", "AccessDeniedException", 400, bool, {ACCOUNT, PAY, WEB}),
]


def test_a_failed_read_alarms_and_makes_rows_stale(org, minutes_pass):
    org.populate(org.hub, org.pay, org.web)
    for action, code, status, when, accounts in FAILURES:
        minutes_pass(60)  # the sessions have ended
        with org.hub.failing(action, code, status, when):
            hooks = org.sandbox.aws.middleware
            hooks.insert(0, hooks.pop())  # ahead of the one that answers for Organizations
            org.hub.sweep()
        assert (breached(org.hub), stale(org)) == ({"SweepFailingAlarm"}, accounts), code
        ran = org.hub.run("status", "--principal", "api")
        assert (ran.code, "(tags, stale)" in ran.out, code in ran.out) == (3, True, True)
        findings = org.hub.run("doctor", "--json").json["findings"]
        assert any(code in each["message"] for each in findings if each["status"] == "problem")

    org.hub.sweep()
    assert (breached(org.hub), stale(org), org.hub.run("status").code) == (set(), set(), 0)


def test_a_cluster_that_cannot_be_described_alarms_and_makes_its_rows_stale(org):
    org.populate(org.pay, org.web)
    with org.hub.failing("eks:DescribeCluster", when=lambda call: call.account == PAY):
        for _ in range(2):
            org.hub.sweep()
            assert (breached(org.hub), stale(org)) == ({"SweepFailingAlarm"}, {PAY})
    org.hub.sweep()
    assert (breached(org.hub), stale(org)) == (set(), set())


def test_rows_go_stale_when_sweeps_stop_and_wait_warns_of_it(org, monkeypatch):
    while_waiting(monkeypatch, org.sandbox)
    org.populate(org.hub, org.pay)
    with time_machine.travel(datetime.now(UTC) + timedelta(minutes=46)):
        assert (stale(org), org.hub.run("status").code) == ({ACCOUNT, PAY}, 3)
        assert ("account", "problem") in org.complaints(PAY)
        waited = org.hub.run("wait", "--role", org.pay.arn("api"), "--json").json
        assert "No sweep has read" in waited["grants"][0]["stale"]
        assert "may be out of date" in waited["warnings"][0]
        org.hub.sweep()
        assert stale(org) == set()
