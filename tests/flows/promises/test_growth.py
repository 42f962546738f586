"""Work costs what it needs, however much else there is. The figures are in benchmarks/."""

from contextlib import contextmanager

import pytest

from eksid.api.connection import connect
from eksid.sandbox import ACCOUNT, REGION
from eksid.sandbox.stack.functions import Context
from eksid_core.model.causes import Cause
from eksid_core.model.clusters import ClusterId
from eksid_core.planning.work import Work
from tests.support.fleet import OPEN_GUARDRAIL, arn


def strangers(number, policy):
    roles = (arn(f"r{index}", account="999988887777") for index in range(number))
    return [
        {"name": f"m{index}", "role": role, "clusters": "all", "access": [policy]}
        for index, role in enumerate(roles)
    ]


@contextmanager
def watching(fleet, see):
    def middleware(call, proceed):
        see(call)
        return proceed()

    fleet.sandbox.aws.middleware.append(middleware)
    yield
    fleet.sandbox.aws.middleware.remove(middleware)


@pytest.mark.parametrize("ask", [{"access": "cluster-admin"}, {"irsa": "pay/api"}])
def test_one_roles_change_never_reads_all_of_a_clusters_records(fleet, ask):
    fleet.sandbox.update_stack({"ManageTrustPolicies": "true"})
    fleet.cluster("prod")
    fleet.role("other", clusters="all", access="cluster-admin", irsa="pay/other")
    fleet.store(guardrails=[OPEN_GUARDRAIL | {"irsa": True, "editTrust": True}])
    queries = []
    with watching(fleet, lambda call: queries.append(call.params.get("ExpressionAttributeValues"))):
        fleet.role("api", clusters="all", **ask)
        fleet.settle()
        fleet.untag("api", "clusters", *ask)
        fleet.settle()
    assert {":pk": {"S": f"resources#{ACCOUNT}#{REGION}#prod"}} not in queries
    assert {row["principal"] for row in fleet.rows()} <= {arn("other"), None}
    assert fleet.providers() == {fleet.issuer("prod")}


def test_a_sweep_in_the_middle_of_a_backlog_repeats_none_of_it(fleet, monkeypatch):
    fleet.store(mappings=strangers(35, "cluster-admin"))
    for module in ("planning.work", "controller.jobs", "controller.passes"):
        monkeypatch.setattr(f"eksid_core.{module}.PASS_SIZE", 10)
    stack, swept = connect("eksid").stack, []

    def sweep_once(call):
        if call.operation == "CreateAccessEntry" and not swept:
            swept.append(call)
            work = Work(Cause("routine sweep"), whole=True, depth="list")
            stack.request([(ClusterId(ACCOUNT, REGION, "prod"), work)])

    fleet.calls()
    with watching(fleet, sweep_once):
        fleet.cluster("prod")
        fleet.settle()
    assert 2 * 35 < sum(fleet.calls().values()) <= 2 * 35 + 15


def test_a_pass_that_runs_out_of_time_carries_on_in_another_invocation(fleet, monkeypatch):
    fleet.store(mappings=strangers(30, "view"))
    created, began = [], {}

    def time_for_twelve(context):
        made = len(created) - began.setdefault(context.aws_request_id, len(created))
        return 100_000 if made < 12 else 1_000

    monkeypatch.setattr(Context, "get_remaining_time_in_millis", time_for_twelve)
    with watching(fleet, lambda call: call.operation == "CreateAccessEntry" and created.append(1)):
        fleet.cluster("prod")
        fleet.settle()
    assert len(created) == 30
    assert any(0 < made < 30 for made in began.values())
    assert list(fleet.entries("prod").values()) == [{"View"}] * 30


def test_confirming_a_few_roles_does_not_list_a_large_account(fleet):
    def pages_of_two(call):
        if call.operation == "ListRoles":
            call.params["MaxItems"] = 2

    for index in range(30):
        fleet.role(f"r{index:02}")
    keys = {f"role/r{index}" for index in range(25, 30)}
    listed = []
    with watching(fleet, pages_of_two), watching(fleet, lambda call: listed.append(call.operation)):
        found = connect("eksid").stack.iam(ACCOUNT).identities(keys | {"role/gone"})
    assert found.keys() == keys
    assert listed.count("ListRoles") == 1


def test_a_burst_lists_roles_once_for_all_clusters_and_still_finds_an_impostor(fleet):
    names = [f"r{index}" for index in range(6)]
    for name in names:
        fleet.role(name)
    fleet.apply(
        mappings=[{"name": n, "role": n, "clusters": "all", "access": ["view"]} for n in names]
    )
    with fleet.events_lost():
        fleet.iam.delete_role(RoleName="r0")
        fleet.role("r0")
        for cluster in "abc":
            fleet.cluster(cluster)
    stack = connect("eksid").stack
    work = Work(Cause("routine sweep"), whole=True, depth="list")
    stack.request((ClusterId(ACCOUNT, REGION, cluster), work) for cluster in "abc")
    fleet.calls()
    fleet.settle()
    assert fleet.calls("iam")["iam:ListRoles"] == 1
    assert [sorted(fleet.entries(cluster)) for cluster in "abc"] == [names[1:]] * 3
