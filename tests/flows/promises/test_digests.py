"""A routine sweep skips a settled cluster's records, and still finds all that it would in them."""

import json
import subprocess
import sys
from contextlib import contextmanager
from itertools import chain

import pytest

from eksid.api.connection import connect
from eksid.sandbox import ACCOUNT, REGION
from eksid_core.model.clusters import ClusterId
from eksid_core.store.leases import Lease
from tests.support.fleet import OPEN_GUARDRAIL, arn, in_minutes, mapping

PROD = ClusterId(ACCOUNT, REGION, "prod")
LEASE_KEY = {"pk": {"S": f"leases#{ACCOUNT}#{REGION}#prod"}, "sk": {"S": "lease"}}


@pytest.fixture
def settled(fleet):
    fleet.cluster("prod", creator=True, env="prod")
    fleet.role("api", clusters="env=prod", pod_identity="pay/api", access="view")
    fleet.store(
        guardrails=[OPEN_GUARDRAIL],
        clusterSettings=[{"clusters": "all", "oidcProvider": True, "podIdentityAgent": True}],
    )
    settle_down(fleet)
    return fleet


@contextmanager
def intercepting(fleet, middleware):
    fleet.sandbox.aws.middleware.append(middleware)
    yield
    fleet.sandbox.aws.middleware.remove(middleware)


def reads_of_a_sweep(fleet):
    """The key of each item that it reads, but for its own notes."""
    keys = []

    def see(call, proceed):
        response = proceed()
        if call.operation in ("Query", "GetItem", "BatchGetItem"):
            reply = json.loads(response.get_data())
            items = [*reply.get("Items", ()), *chain(*reply.get("Responses", {}).values())]
            items += filter(None, [reply.get("Item")])
            keys.extend((item["pk"]["S"], item["sk"]["S"]) for item in items)
        return response

    with intercepting(fleet, see):
        fleet.sweep()
    return sorted(key for key in keys if not key[0].startswith("work#"))


def reads_records(fleet):
    return any(pk.startswith("resources#") for pk, _ in reads_of_a_sweep(fleet))


def settle_down(fleet):
    fleet.sweep()
    fleet.sweep()
    assert not reads_records(fleet)


def test_a_sweeps_reads_do_not_grow_with_the_grants(settled):
    few = reads_of_a_sweep(settled)
    settled.tag("api", pod_identity=" ".join(f"pay/s{number}" for number in range(20)))
    settled.settle()
    settle_down(settled)
    assert reads_of_a_sweep(settled) == few
    assert [sk for _, sk in few].count("role/api") == 1


def test_what_changes_in_aws_without_an_event_is_found(settled):
    fleet, eks, on = settled, settled.eks(), {"clusterName": "prod"}
    other = fleet.role("other")

    def delete_association():
        ref = fleet.association_details("prod")["pay/api"]["associationId"]
        eks.delete_pod_identity_association(**on, associationId=ref)

    def delete_provider():
        provider = arn(fleet.issuer("prod")[8:], "oidc-provider")
        fleet.iam.delete_open_id_connect_provider(OpenIDConnectProviderArn=provider)

    def foreign():
        history = connect("eksid").stack.store.history(ACCOUNT).values()
        return [line for line in history if line.principal == other]

    for change, is_dealt_with in (
        (delete_association, lambda: fleet.associations("prod")),
        (delete_provider, fleet.providers),
        (lambda: eks.create_access_entry(**on, principalArn=other), foreign),
        (lambda: fleet.untag("api", "access"), lambda: "api" not in fleet.entries("prod")),
        (lambda: fleet.retag("prod", env="dev"), lambda: not fleet.associations("prod")),
    ):
        with fleet.events_lost():
            change()
        assert not is_dealt_with()
        fleet.sweep()
        assert is_dealt_with()
        settle_down(fleet)


def test_a_change_whose_stream_record_is_lost_is_found(settled):
    def lose_notes(call, proceed):
        response = proceed()
        if "OnMappingChange" in call.caller and call.operation == "BatchWriteItem":
            lost.extend(work.sort_keys())
            work.delete(*work.sort_keys())
        return response

    work, lost = connect("eksid").stack.store.work(PROD), []
    for change, is_done in (
        (lambda: settled.untag("api", "access"), lambda: "api" not in settled.entries("prod")),
        (settled.store, lambda: not settled.associations("prod")),
    ):
        lost.clear()
        with intercepting(settled, lose_notes):
            change()
            settled.settle()
        assert (bool(lost), is_done()) == (True, False)
        settled.sweep()
        assert is_done()
        settle_down(settled)


def test_an_expiry_and_a_retry_end_the_digest(settled, minutes_pass):
    settled.role("brief", clusters="all", access="view", expires=in_minutes(30))
    with settled.failing("eks:CreatePodIdentityAssociation"):
        settled.role("late", clusters="all", pod_identity="pay/late")
        settled.settle()
    settle_down(settled)
    minutes_pass(11)
    settled.sweep()
    assert settled.associations("prod")["pay/late"] == "late"
    settle_down(settled)
    minutes_pass(20)
    settled.sweep()
    assert "brief" not in settled.entries("prod")


@pytest.mark.parametrize("holder", ["a command", "a worker that dies", "release 0.1.0", "damage"])
def test_any_other_holder_of_the_lease_ends_the_digest(settled, minutes_pass, holder):
    table = connect("eksid").stack.store.table
    if holder == "a command":
        with Lease(table, PROD).held([None]):
            pass
    elif holder == "a worker that dies":
        assert Lease(table, PROD).take()
        minutes_pass(3)
    else:
        table.client.update_item(
            TableName=table.name,
            Key=LEASE_KEY,
            UpdateExpression=f"SET {'digest' if holder == 'damage' else 'holder'} = :other",
            ExpressionAttributeValues={":other": {"S": "{"}},
        )
    assert [reads_records(settled), reads_records(settled)] == [True, False]


def test_a_table_that_is_restored_with_its_digest_finds_what_was_made_since(settled):
    backup = settled.table()
    settled.role("later", clusters="all", pod_identity="pay/later")
    settled.settle()
    with settled.events_lost():
        settled.untag("later", "clusters", "pod_identity")
    settled.restore(backup)
    for _ in range(3):
        counted = len(settled.metric("Orphans"))
        settled.sweep()
        assert settled.metric("Orphans")[counted:] == [1]


def test_every_sweep_counts_holds_and_reported_foreign_access(fleet):
    fleet.cluster("held")
    fleet.cluster("prod", creator=True)
    fleet.role("api")
    fleet.store(
        mappings=[mapping("api", clusters="held", access=["view"])],
        clusterSettings=[{"clusters": "prod", "foreignAccess": "report"}],
    )
    fleet.iam.delete_role(RoleName="api")
    fleet.role("api")
    fleet.settle()
    before = len(fleet.metric("Held")), len(fleet.metric("ForeignAccess"))
    for _ in range(3):
        fleet.sweep()
    after = fleet.metric("Held")[before[0] :], fleet.metric("ForeignAccess")[before[1] :]
    assert after == ([1, 1, 1], [1, 1, 1])


def test_node_groups_are_listed_where_a_node_policy_applies(settled):
    settled.calls()
    settled.sweep()
    assert "eks:ListNodegroups" not in settled.calls()
    policy = {"policy": arn("dns", "policy")}
    settled.store("nodes", clusterSettings=[{"clusters": "all", "nodePolicies": [policy]}])
    settle_down(settled)
    settled.calls()
    settled.sweep()
    assert settled.calls()["eks:ListNodegroups"] == 1


def test_a_fingerprint_is_the_same_in_every_process():
    code = "from eksid_core.planning.digests import *\n"
    code += "print(fingerprint({'a': frozenset('abcdefgh')}))"
    printed = {subprocess.check_output([sys.executable, "-c", code]) for _ in range(2)}
    assert len(printed) == 1
