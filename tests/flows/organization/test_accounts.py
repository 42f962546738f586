"""One stack serves three accounts in two regions."""

import json
from contextlib import contextmanager
from copy import deepcopy
from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from botocore.exceptions import ClientError

from eksid.sandbox import ACCOUNT, ORGANIZATION
from eksid_core.adapters.iam import Iam
from tests.flows.organization.support import NEW, PAY, VIEW, WEB, Organization
from tests.support.fleet import OPEN_GUARDRAIL, arn
from tests.unit.handlers.test_reporting import breached


def test_events_alone_converge_every_account_and_our_own_cause_no_work(org):
    places = [(org.account(id), region) for id in (ACCOUNT, PAY, WEB) for region in org.regions]
    for account, region in places:
        account.cluster("prod", region)
        asks = {"pod_identity": f"n{account.account}/api", "access": "view"}
        account.role(region, clusters=f"region:{region}", **asks)
    org.hub.settle()
    for account, region in places:
        assert account.associations("prod") == {f"n{account.account}/api": region}
        assert account.entries("prod") == {region: {"View"}}
        assert account.entry_works("prod", account.arn(region))
    assert len(org.hub.rows(state="active")) == len(org.hub.rows()) == 12

    org.pay.untag("eu-west-1", "access")
    org.hub.settle()
    bare = [(account.account, region) for account, region in places if not account.entries("prod")]
    assert bare == [(PAY, "eu-west-1")]
    org.hub.writes()
    org.hub.sweep(deep=True)
    assert org.hub.writes() == {}

    org.hub.store(accounts=[PAY], clusterSettings=[{"clusters": "all", "oidcProvider": True}])
    ours = [each for each in org.sandbox.events if "eksid-writer" in json.dumps(each)]
    assert {each["source"] for each in ours} == {"aws.eks", "aws.iam"}
    org.sandbox.calls()
    for event in ours:
        org.sandbox.deliver(event)
    org.hub.settle()
    assert org.sandbox.calls() == {}


def test_a_broken_account_is_blocked_loses_nothing_stops_no_other_and_heals(org):
    org.populate(org.hub, org.pay, org.web)
    org.deploy(PAY, WriterRoleArn=arn("another-hub"))
    with time_machine.travel(datetime.now(UTC) + timedelta(hours=1)):  # the session has ended
        for each in (org.hub, org.pay, org.web):
            each.tag("api", access="edit@pay")
        org.hub.sweep(deep=True)
        assert org.pay.entries("prod") == VIEW
        assert org.hub.entries("prod") == org.web.entries("prod") == {"api": {"Edit@pay"}}
        row = org.hub.row(state="blocked")
        assert (row["account"], "eksid-writer" in row["reason"]) == (PAY, True)

        org.deploy(PAY)
        org.hub.sweep()
        assert org.pay.entries("prod") == {"api": {"Edit@pay"}}
        assert org.hub.rows(state="blocked") == []


def test_a_role_deleted_under_a_live_session_loses_nothing_and_heals(org):
    org.populate(org.pay)
    org.deploy(PAY, WriterRoleArn="")
    org.pay.tag("api", access="edit@pay")
    org.hub.settle()
    assert org.pay.entries("prod") == VIEW
    assert org.hub.row(kind="account", state="blocked")["account"] == PAY
    assert org.complaints(PAY)[:2] == [("account", "problem"), ("roles", "problem")]
    org.deploy(PAY)
    org.hub.sweep()
    assert org.pay.entries("prod") == {"api": {"Edit@pay"}}
    assert org.hub.rows(state="blocked") == []


def test_a_strangers_event_is_refused_by_the_bus_and_dropped_by_the_functions(org):
    org.deploy(NEW)
    stranger = org.account(NEW)
    org.sandbox.calls()
    org.populate(stranger)
    assert org.sandbox.calls() == {}
    assert {each.queue for each in org.sandbox.dead_letters()} == {"SpokeDeadLetters"}

    for event in [each for each in org.sandbox.events if each["account"] == NEW]:
        org.sandbox.deliver(event)
    org.hub.settle()
    assert set(org.sandbox.calls()) == {"dynamodb:Query"}
    assert (stranger.entries("prod"), org.hub.rows()) == ({}, [])
    for region in org.regions:
        org.sandbox.delete_spoke(NEW, region)


def test_a_member_cannot_cause_a_change_in_another(org):
    org.populate(org.web)
    with org.hub.events_lost():
        org.web.tag("api", access="cluster-admin")
        org.web.retag("prod", env="x")
    org.hub.writes()
    org.pay.role("api", clusters=f"account:{WEB} prod", access="cluster-admin")
    for event in deepcopy(org.sandbox.events):
        org.sandbox.deliver(event | {"account": PAY})  # its details still name the other account
    org.hub.settle()
    assert (org.hub.writes(), org.web.entries("prod")) == ({}, VIEW)

    entry = {"Source": "eksid", "DetailType": "Granted", "Detail": "{}"}
    with pytest.raises(ClientError, match="AccessDenied"):
        org.sandbox.client("events", account=PAY).put_events(
            Entries=[entry | {"EventBusName": org.sandbox.outputs["HubBusArn"]}]
        )
    with pytest.raises(ClientError, match="AccessDenied"):
        org.sandbox.client("sts", account=PAY).assume_role(
            RoleArn=org.web.arn("eksid-writer"), RoleSessionName="pay"
        )


def test_a_new_account_is_picked_up_by_the_sweep_and_one_that_leaves_is_left_alone(org):
    org.sandbox.members.update({f"1{n:011}": "SUSPENDED" for n in range(30)})  # a second page
    new = org.join(NEW)
    org.populate(new)
    org.hub.sweep()
    assert new.entries("prod") == VIEW
    assert {row["account"] for row in org.hub.rows()} == {NEW}

    del org.sandbox.members[NEW]
    entered = set()
    org.sandbox.aws.middleware.append(lambda call, proceed: entered.add(call.account) or proceed())
    org.hub.sweep(deep=True)
    assert entered == {ACCOUNT, PAY, WEB}
    assert (new.entries("prod"), org.hub.row(account=NEW)["state"]) == (VIEW, "active")
    assert "no longer manages" in org.hub.row(account=NEW)["stale"]


def test_an_account_without_a_spoke_alarms_until_it_is_excluded(fleet, monkeypatch):
    for excluded, alarms, code in (("", {"SweepFailingAlarm"}, 1), (NEW, set(), 0)):
        org = Organization(
            fleet, monkeypatch, OrganizationId=ORGANIZATION, ExcludedAccounts=excluded
        )
        org.sandbox.members[NEW] = "ACTIVE"
        org.hub.sweep()
        assert (breached(org.hub), org.hub.run("plan").code) == (alarms, code)
        assert org.hub.run("apply", org.hub.file(guardrails=[OPEN_GUARDRAIL]), "--yes").code == 0
        assert org.hub.run("plan", org.hub.file(guardrails=[OPEN_GUARDRAIL])).code == 0


def test_an_excluded_account_gets_nothing_though_it_has_a_spoke(fleet, monkeypatch):
    org = Organization(fleet, monkeypatch, OrganizationId=ORGANIZATION, ExcludedAccounts=PAY)
    org.populate(org.pay, org.web)
    org.hub.sweep()
    assert (org.pay.entries("prod"), org.web.entries("prod")) == ({}, VIEW)


@contextmanager
def two_roles_a_sweep(org, monkeypatch, account):
    """Each page of the account's listing has two roles, and takes all of its function's time."""

    def small_pages(call, proceed):
        if call.operation == "GetAccountAuthorizationDetails" and call.account == account:
            call.params["MaxItems"] = 2
        return proceed()

    def read_from(iam, marker, has_time):
        return plain(iam, marker, lambda: False)

    plain = Iam.read_from
    with monkeypatch.context() as patches:
        patches.setattr(Iam, "read_from", read_from)
        org.sandbox.aws.middleware.append(small_pages)
        yield
        org.sandbox.aws.middleware.remove(small_pages)


@pytest.mark.parametrize("which", ["hub", "pay"])
def test_a_listing_too_long_for_one_sweep_is_finished_by_the_next(org, monkeypatch, which):
    slow = getattr(org, which)
    org.populate(slow, org.web)
    for name in ("b", "c", "y"):
        slow.role(name)
    slow.role("z", clusters="all", pod_identity="pay/z")
    org.hub.settle()
    assert list(slow.associations("prod")) == ["pay/z"], (org.hub.rows(), org.sandbox.logs)
    with org.hub.events_lost():
        org.web.tag("api", access="edit@web")
        slow.tag("y", clusters="all", pod_identity="pay/y")
        slow.iam.delete_role(RoleName="z")

    with two_roles_a_sweep(org, monkeypatch, slow.account):
        org.hub.sweep()
        assert list(slow.associations("prod")) == ["pay/z"]
        assert org.web.entries("prod") == {"api": {"Edit@web"}}
        assert "more roles and users than one sweep" in org.hub.run("doctor", "--json").out
        for _ in range(2, len(slow.iam.list_roles()["Roles"]), 2):
            org.hub.sweep()
        assert list(slow.associations("prod")) == ["pay/y"]
    assert slow.entries("prod") == VIEW
    assert "than one sweep" not in org.hub.run("doctor", "--json").out
    assert "SweepFailingAlarm" not in breached(org.hub)


def test_a_marker_that_iam_refuses_costs_one_sweep(org, monkeypatch):
    org.populate(org.pay)
    for name in ("b", "c"):
        org.pay.role(name)
    with two_roles_a_sweep(org, monkeypatch, PAY):
        org.hub.sweep()
    with org.hub.events_lost():
        org.pay.tag("api", access="edit@pay")
    listing = "iam:GetAccountAuthorizationDetails"
    with org.hub.failing(listing, "ValidationError", 400, lambda call: "Marker" in call.params):
        org.hub.sweep()
        assert org.hub.row(account=PAY, state="blocked")["kind"] == "account"
        org.hub.sweep()
    assert org.pay.entries("prod") == {"api": {"Edit@pay"}}


def test_listed_accounts_join_without_an_organization(fleet, monkeypatch):
    org = Organization(fleet, monkeypatch, Accounts=f"{PAY},{WEB}", SpokeRolePrefix="acme")
    org.sandbox.members.clear()
    org.populate(org.pay)
    assert org.pay.entries("prod") == VIEW
    assert "organizations:ListAccounts" not in org.sandbox.calls()


def test_a_file_names_all_accounts_selects_by_account_and_fills_it_into_arns(org):
    everyone = (org.hub, org.pay, org.web)
    for each in everyone:
        each.cluster("prod")
        each.role("ci")
        each.role("ops")
    mappings = [
        {"name": "ci", "role": "arn:aws:iam::{account}:role/ci", "clusters": "all"},
        {"name": "ops", "role": "ops", "clusters": f"account:{PAY}"},
    ]
    mappings = [each | {"access": ["view"]} for each in mappings]
    org.hub.store(accounts="all", mappings=mappings)
    assert [set(each.entries("prod")) for each in everyone] == [{"ci"}, {"ci", "ops"}, {"ci"}]
    assert all(each.entry_works("prod", each.arn("ci")) for each in everyone)
    org.hub.store(accounts=[WEB], mappings=mappings)
    assert [set(each.entries("prod")) for each in everyone] == [set(), set(), {"ci"}]


def test_a_region_without_a_spoke_works_at_the_sweeps_pace_on_one_session_an_hour(org):
    org.sandbox.delete_spoke(PAY, "eu-west-1")
    org.populate(org.pay, org.web)
    assert org.pay.entries("prod") == {}
    org.hub.sweep()
    assert org.pay.entries("prod") == VIEW

    org.hub.calls()
    org.hub.sweep()
    assert org.hub.calls("sts") == {}
    with time_machine.travel(datetime.now(UTC) + timedelta(minutes=55)):
        org.hub.sweep()
        assert org.hub.calls("sts") == {"sts:AssumeRole": 2}


def test_a_quiet_account_is_served_while_a_noisy_one_still_has_a_backlog(org):
    org.populate(org.pay, org.web)
    noisy = [f"r{n}" for n in range(40)]
    for name in noisy:
        org.pay.role(name, clusters="all", access="view")
    org.web.tag("api", access="edit@web")
    while org.web.entries("prod") == VIEW:
        assert org.sandbox.step()
    assert len(org.pay.entries("prod")) < len(noisy) / 2


def test_a_revocation_overtakes_the_sweep_of_many_accounts(org):
    org.populate(org.web)
    others = [f"5{n:011}" for n in range(40)]
    org.sandbox.members.update(dict.fromkeys(others, "ACTIVE"))
    org.sandbox.fire("RoutineSweep")
    org.sandbox.step()
    org.sandbox.skip(60)  # all their jobs are due
    org.web.untag("api", "access")
    org.hub.calls()
    while org.web.entries("prod"):
        assert org.sandbox.step()
    assert org.hub.calls("sts")["sts:AssumeRole"] < len(others) / 2


@pytest.mark.parametrize("region", ["us-gov-west-1", "cn-northwest-1"])
def test_govcloud_and_china_work_end_to_end(fleet, monkeypatch, region):
    org = Organization(fleet, monkeypatch, region, OrganizationId=ORGANIZATION)
    settings = [{"clusters": "all", "oidcProvider": True, "podIdentityAgent": True}]
    org.hub.store(accounts=[PAY], clusterSettings=settings)
    org.populate(org.hub, org.pay)
    org.pay.tag("api", pod_identity="pay/api")
    org.hub.sweep()
    assert org.hub.entries("prod") == org.pay.entries("prod") == VIEW
    assert org.pay.associations("prod") == {"pay/api": "api"}
    assert org.pay.providers() == {org.pay.issuer("prod")}
    assert {row["state"] for row in org.hub.rows()} == {"active"}
    assert org.complaints(PAY) == []
