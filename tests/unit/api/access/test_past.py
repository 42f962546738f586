"""`who --at` and `history --until`. tests/simulation/test_past_access.py has random histories."""

import csv
import io
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from eksid.api import Installation, InvalidInput
from eksid_core.model.text import show_time
from tests.flows.organization.support import PAY, Organization
from tests.support.fleet import POLICY, arn, mapping
from tests.unit.api.access.test_who import by_hand, refusing, seen


@pytest.fixture
def moment(minutes_pass):
    """Returns a time that is a minute away from whatever happens before and after."""

    def take():
        minutes_pass(1)
        time = show_time(datetime.now(UTC))
        minutes_pass(1)
        return time

    return take


def at(fleet, time, *more):
    return fleet.run("who", "--at", time, "--json", *more)


def without(fleet, partition):
    fleet.restore([item for item in fleet.table() if not item["pk"]["S"].endswith(partition)])


def test_a_deleted_clusters_past_is_shown_in_every_format_with_its_limits(fleet, moment):
    fleet.allow_everything()
    fleet.cluster("prod")
    fleet.role("api", clusters="all", access="edit@pay", pod_identity="web/api")
    by_hand(fleet, fleet.role("ops"), "View")
    fleet.settle()
    then, live = moment(), fleet.run("who", "--json").json
    fleet.eks().delete_cluster(name="prod")
    fleet.settle()

    ran = at(fleet, then)
    assert (ran.code, ran.json["at"], ran.json["access"]) == (0, then, live["access"])
    assert ran.json["clusters"] == [each | {"aws_auth": None} for each in live["clusters"]]
    assert seen(at(fleet, then, "--namespace", "pay")) == {("api", "edit@pay"), ("ops", "view")}
    assert seen(at(fleet, then, "--principal", "ops", "--cluster", "prod")) == {("ops", "view")}
    assert "Nothing matches --principal" in at(fleet, then, "--principal", "opz").err
    assert at(fleet, then, "--cluster", "prd").code == 2
    assert seen(at(fleet, moment())) == set()

    codes = [each["code"] for each in ran.json["unknown"]]
    assert codes == ["unseen-changes", "aws-auth", "iam", "timing"]
    text, sheet = fleet.run("who", "--at", then), fleet.run("who", "--at", then, "--csv")
    assert f"At {then}, eksid knew of 3 ways in" in text.out
    assert all(each["text"] in text.err for each in ran.json["unknown"])
    rows = csv.DictReader(io.StringIO(sheet.out))
    assert {(row["at"], row["unknown"]) for row in rows} == {(then, " ".join(codes))}

    lines = fleet.run("history", "--until", then, "--json").json["history"]
    assert {line["action"] for line in lines} & {"granted", "revoked"} == {"granted"}
    shown = lines[-1]["time"]  # both ends include the second that is shown
    assert (
        lines[-1]
        in fleet.run("history", "--since", shown, "--until", shown, "--json").json["history"]
    )


def test_a_groups_grant_outlives_its_history_and_a_held_removal_says_so(fleet, moment):
    fleet.cluster("prod")
    fleet.iam.create_group(GroupName="admins")
    fleet.iam.create_user(UserName="dana")
    fleet.iam.add_user_to_group(GroupName="admins", UserName="dana")
    asked = {"name": "m", "iamGroup": "admins", "clusters": "all", "access": ["cluster-admin"]}
    fleet.store(mappings=[asked])
    without(fleet, "global#versions")
    without(fleet, f"history#{fleet.account}#global")
    member = moment()
    fleet.iam.remove_user_from_group(GroupName="admins", UserName="dana")
    fleet.settle()
    held = moment()
    fleet.run("approve", fleet.row(state="held")["hold"])
    fleet.settle()

    assert seen(at(fleet, member, "--principal", "group/admins"), "code") == {("dana", None)}
    assert seen(at(fleet, held), "code") == {("dana", "last-admin")}
    assert seen(at(fleet, moment())) == set()


def test_a_deletion_that_only_another_event_revealed_makes_the_past_uncertain(fleet, moment):
    ops = fleet.role("ops")
    for name in ("prod", "dev", "test"):
        fleet.cluster(name)
        by_hand(fleet, ops, "View", cluster=name)
    fleet.settle()
    then = moment()
    with fleet.events_lost():
        fleet.eks().delete_cluster(name="prod")
        fleet.eks().delete_access_entry(clusterName="dev", principalArn=ops)
    fleet.cluster("prod")
    fleet.retag("dev", env="dev")
    fleet.eks().delete_access_entry(clusterName="test", principalArn=ops)
    fleet.settle()

    codes = {way["cluster"]: way["code"] for way in at(fleet, then).json["access"]}
    assert codes == {"prod": "uncertain", "dev": "uncertain", "test": None}


@pytest.mark.parametrize("lost", [False, True])
def test_what_someone_added_to_eksids_entry_is_listed_until_the_repair(fleet, moment, lost):
    fleet.cluster("prod")
    dev = fleet.role("dev")
    fleet.store(mappings=[mapping("dev", access=["view"])])
    before = moment()
    with fleet.events_lost() if lost else nullcontext():
        fleet.eks().associate_access_policy(
            clusterName="prod",
            principalArn=dev,
            policyArn=POLICY.format("ClusterAdmin"),
            accessScope={"type": "cluster"},
        )
    during = moment()
    fleet.sweep(deep=True)

    def admin(time):
        ways = at(fleet, time).json["access"]
        assert [way["subject"] for way in ways].count("view") == 1
        return [way["code"] for way in ways if way["subject"] == "cluster-admin"]

    assert (admin(during), admin(moment())) == (["uncertain"], [])
    assert admin(before) == (["uncertain"] if lost else [])


def test_irsa_that_eksid_only_checks_is_listed_as_someone_elses(fleet, moment):
    fleet.cluster("prod")
    provider = arn(fleet.issuer("prod").removeprefix("https://"), "oidc-provider")
    statement = '"Effect": "Allow", "Action": "sts:AssumeRoleWithWebIdentity"'
    fleet.role(
        "api", f'{{"Statement": [{{{statement}, "Principal": {{"Federated": "{provider}"}}}}]}}'
    )
    before = moment()
    fleet.store(mappings=[mapping("api", irsa=["pay/api"])])
    then = moment()
    fleet.store(mappings=[])

    assert (seen(at(fleet, before)), seen(at(fleet, then), "owner")) == (set(), {("api", "other")})


def test_a_time_with_only_an_earlier_releases_lines_is_a_gap(fleet, moment):
    fleet.allow_everything()
    fleet.cluster("prod")
    for name in ("stays", "goes"):
        fleet.role(name, clusters="all", access="view")
    fleet.settle()
    without(fleet, f"history#{fleet.account}#global")  # both are older than the retention
    fleet.role("brief", clusters="all", pod_identity="pay/api")
    fleet.settle()
    then = moment()
    fleet.untag("goes", "access", "clusters")
    fleet.iam.delete_role(RoleName="brief")
    fleet.role("comes", clusters="all", access="view")
    fleet.settle()
    without(fleet, "global#versions")
    fleet.untag("stays", "access", "clusters")  # after the upgrade
    fleet.settle()

    ran = at(fleet, then)
    assert (ran.code, seen(ran)) == (1, set())
    assert [each["read"] for each in ran.json["clusters"]] == [False]
    assert "prod: a later change left no earlier version" in ran.err
    assert ran.json["unknown"][-1]["code"] == "earlier-release"


def test_what_cannot_be_read_fails_the_answer(fleet, moment):
    fleet.cluster("prod")
    fleet.role("api")
    fleet.store(mappings=[mapping("api", access=["view"])])
    then = moment()
    fleet.store(mappings=[])
    last = [item for item in fleet.table() if item["pk"]["S"].endswith("#versions")][-1]
    with refusing(fleet, "dynamodb:Query", lambda call: "#versions" in str(call.params)):
        refused = at(fleet, then)
    table = fleet.sandbox.outputs["TableName"]
    fleet.sandbox.client("dynamodb").put_item(TableName=table, Item=last | {"body": {"S": "{"}})
    damaged = at(fleet, then)

    assert (refused.code, damaged.code) == (1, 1)
    assert "the past of 123456789012" in refused.json["failures"][0]
    assert last["sk"]["S"] in damaged.json["failures"][0]


def test_an_operator_sees_the_past_of_member_accounts(fleet, monkeypatch, moment):
    org = Organization(fleet, monkeypatch)
    org.populate(org.pay)
    then = moment()
    org.pay.iam.delete_role(RoleName="api")
    fleet.settle()
    org.become(fleet.sandbox.credentials(fleet.sandbox.outputs["OperatorPolicyArn"]))

    ran = at(fleet, then)
    assert (ran.code, seen(ran, "account")) == (0, {("api", PAY)})
    assert ran.json["unknown"][-1]["code"] == "accounts"


def test_a_time_that_the_history_does_not_reach_is_refused(fleet, minutes_pass):
    early = fleet.run("who", "--at", "1h")
    minutes_pass(500 * 24 * 60)
    old = fleet.run("who", "--at", "401d")

    assert (early.code, early.out, old.code, old.out) == (2, "", 2, "")
    assert "eksid was installed at" in early.err
    assert "kept for 400 days" in old.err


@pytest.mark.parametrize(
    ("ask", "error"),
    [
        (lambda e: e.who_at("2027-01-31"), "--at: '2027-01-31' is not a time with a zone"),
        (lambda e: e.who_at("2027-01-31T18:00"), "is not a time with a zone"),
        (lambda e: e.who_at(""), "is not a time with a zone"),
        (lambda e: e.who_at(datetime.fromisoformat("2027-01-31")), "has no zone"),
        (lambda e: e.who_at("2027-02-01T00:01Z"), "--at: 2027-02-01T00:01:00Z is in the future"),
        (lambda e: e.history(until=datetime.now(UTC) + timedelta(1)), "--until: .* in the future"),
        (lambda e: e.history(until="tuesday"), "--until: 'tuesday' is not a time"),
        (lambda e: e.history(since="1h", until="2h"), "--until 2h is before --since 1h"),
    ],
)
def test_a_time_that_is_unclear_or_impossible_is_refused_before_any_call(ask, error):
    with (
        time_machine.travel(datetime(2027, 2, 1, tzinfo=UTC)),
        pytest.raises(InvalidInput, match=error),
    ):
        ask(Installation())
